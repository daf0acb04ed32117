//! The runtime manager: installs, checks and previews, each in a sandbox.
