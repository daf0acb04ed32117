//! The `redstoned` program.

fn main() -> std::process::ExitCode {
    redstone_service::main()
}
