//! The `sandboxd` program.

fn main() -> std::process::ExitCode {
    redstone_sandboxd::main()
}
