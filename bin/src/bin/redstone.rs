//! The `redstone` program.

fn main() -> std::process::ExitCode {
    redstone_cli::main()
}
