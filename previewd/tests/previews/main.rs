//! previewd on real sockets, between a scripted redstoned, scripted sandboxes, and clients that write
//! their own bytes or are Chromium.
#![allow(clippy::unwrap_used)]

mod access;
mod browser;
mod harness;
mod hostile;
mod limits;
mod listener;
mod owner;
mod published;
mod requests;
mod responses;
mod sandbox;
mod sign_in;
mod sites;
mod states;
mod tls;
mod websockets;
mod wire;
