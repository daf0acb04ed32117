//! A probe is made as every other sandbox is, from settings with smaller limits.

use std::borrow::Cow;

use redstone_common::config::SandboxdSettings;
use redstone_frameworks::{Operation, probe};

pub fn settings_for(operation: Operation, usual: &SandboxdSettings) -> Cow<'_, SandboxdSettings> {
    let mut settings = Cow::Borrowed(usual);
    if probe::is_probe(operation) {
        let limits = &mut settings.to_mut().sandbox;
        limits.storage_mb = probe::STORAGE_MB;
        limits.memory_mb = probe::MEMORY_MB - probe::STORAGE_MB;
        limits.pids = probe::PIDS;
    }
    settings
}
