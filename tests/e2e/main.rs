//! End-to-end tests of the real binaries, with a module for each area.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod access;
mod accounts;
mod compatibility;
mod console;
mod console_isolation;
mod containment;
mod controls;
mod daemons;
mod eval;
mod faults;
mod frameworks;
mod grpc;
mod history;
mod http_api;
mod image_pull;
mod installed;
mod installs;
mod job_queue;
mod killed_helpers;
mod main_path;
mod make_run;
mod mcp;
mod monitoring;
mod own_disk;
mod previews;
mod projects;
mod setup;
mod task_secrets;
mod tasks;
mod warm_pool;
