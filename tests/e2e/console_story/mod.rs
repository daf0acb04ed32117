//! The console as one product: the whole story of a new user, and what must hold on every screen.

mod everywhere;
mod hands;
mod screens;
mod story;
