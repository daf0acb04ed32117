//! The `redstone-supervisor` program.

fn main() -> std::process::ExitCode {
    redstone_supervisor::main()
}
