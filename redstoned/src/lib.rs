//! redstoned: the API, projects, history, agent tasks and runtimes.

pub fn main() -> std::process::ExitCode {
    eprintln!("this program is not built yet");
    std::process::ExitCode::FAILURE
}
