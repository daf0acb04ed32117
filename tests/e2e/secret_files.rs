//! Which files are secret, and what their owner can say about that.
