//! The redstone command: first-run set-up, and otherwise a client of the public API.

pub fn main() -> std::process::ExitCode {
    eprintln!("this program is not built yet");
    std::process::ExitCode::FAILURE
}
