//! Decides and carries each outbound connection.

pub fn main() -> std::process::ExitCode {
    eprintln!("this program is not built yet");
    std::process::ExitCode::FAILURE
}
