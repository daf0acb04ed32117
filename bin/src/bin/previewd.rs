//! The `previewd` program.

fn main() -> std::process::ExitCode {
    redstone_previewd::main()
}
