//! Backups: their checksums, and what a slow reader of one can hold up.
