//! gRPC over Unix sockets: who may call what, and the one way to call and to serve.

pub mod callers;
mod client;
mod home;
mod server;
#[cfg(test)]
mod tests;

pub use client::{Channel, connect, connect_at, reply};
pub use server::{peer_uid, serve};
