//! The harness for tests and benchmarks that drive the real binaries, engine and browser.
//!
//! Everything here blocks, and panics with what it saw when a step fails.

#![allow(clippy::unwrap_used, reason = "a harness fails its test by panicking")]

pub mod api;
pub mod api_server;
pub mod browser;
pub mod certificates;
pub mod diary;
pub mod engine;
pub mod eval;
pub mod git_server;
pub mod host;
pub mod http;
pub mod identity_provider;
pub mod instance;
pub mod ledger_app;
mod leftovers;
pub mod machine;
pub mod name_server;
pub mod namespace;
mod own_engine;
pub mod registry;
pub mod run;
pub mod script_app;
mod small_disk;
pub mod soak;
pub mod sql_app;
pub mod starter;
pub mod tls_proxy;
pub mod wait;

use std::sync::LazyLock;

pub use api::Api;
pub use browser::{Browser, Page};
pub use engine::Engine;
pub use instance::Redstone;
pub use own_engine::OwnEngine;
pub use registry::{Package, Registry};
pub use run::{Run, Running};
pub use serde_json::{Value, json};
pub use small_disk::SmallDisk;
pub use wait::{wait_for, wait_until};

/// Runs async work, such as a gRPC call, on a runtime that lasts as long as the process.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    RUNTIME.block_on(work)
}
