//! End-to-end tests of the real binaries, with a module for each area.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod access;
mod accounts;
mod backups;
mod compatibility;
mod console;
mod console_isolation;
mod console_safety;
mod containment;
mod controls;
mod daemons;
mod eval;
mod fairness;
mod faults;
mod frameworks;
mod grpc;
mod history;
mod hot_reload;
mod http_api;
mod image_pull;
mod imports;
mod installed;
mod installs;
mod job_queue;
mod killed_helpers;
mod main_path;
mod make_run;
mod manual;
mod mcp;
mod monitoring;
mod own_disk;
mod packages;
mod postgres;
mod previews;
mod projects;
mod revocation;
mod secret_files;
mod settings;
mod setup;
mod task_safety;
mod task_secrets;
mod tasks;
mod tutorial;
mod visitors;
mod warm_pool;
