//! Mistyped and out-of-range settings, through the real commands.
