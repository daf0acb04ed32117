//! What a task can overwrite, reveal, store and hold up.
