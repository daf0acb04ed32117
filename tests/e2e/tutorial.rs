//! Runs the tutorial's commands.
