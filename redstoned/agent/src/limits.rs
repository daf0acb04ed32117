//! The bounds of a task (A4).

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Calls to the model.
    pub steps: u32,
    pub time: Duration,
    /// Output, and input that was not read from the provider's cache, over all steps.
    pub tokens: u64,
    /// How often a failure of Redstone's own checks goes back to the model.
    pub repair_rounds: u32,
    /// One file tool, or one hook.
    pub file_call: Duration,
    /// One check or package change, with the install that it may need.
    pub sandbox_call: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: 50,
            time: Duration::from_secs(15 * 60),
            tokens: 2_000_000,
            repair_rounds: 3,
            file_call: Duration::from_secs(60),
            sandbox_call: Duration::from_secs(11 * 60),
        }
    }
}
