//! The console loses no work, and a button acts once.
