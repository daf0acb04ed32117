//! The `redstone-shim` program.

fn main() -> std::process::ExitCode {
    redstone_shim::main()
}
