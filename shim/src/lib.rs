//! PID 1 in a sandbox: takes files in, runs the operation and bridges loopback to a door.

pub fn main() -> std::process::ExitCode {
    eprintln!("this program is not built yet");
    std::process::ExitCode::FAILURE
}
