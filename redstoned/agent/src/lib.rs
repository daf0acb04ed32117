//! The agent: a bounded loop between a model and a fixed set of tools.
