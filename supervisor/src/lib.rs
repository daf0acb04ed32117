//! Binds the listeners, starts each daemon under its own uid and restarts it.

pub fn main() -> std::process::ExitCode {
    eprintln!("this program is not built yet");
    std::process::ExitCode::FAILURE
}
