//! The `egressd` program.

fn main() -> std::process::ExitCode {
    redstone_egressd::main()
}
