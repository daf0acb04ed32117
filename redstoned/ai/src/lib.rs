//! The gateway to model providers.
