//! What a released Redstone offered and stored must go on working in this one.
//!
//! Each release adds its description to `fixtures/released`, and a home and a backup to
//! `fixtures/stored`. None is ever made again. In the release's checkout:
//!
//! ```sh
//! RECORD_RELEASE=1.2.0 cargo test -p redstone-tests --test e2e compatibility
//! ```

mod apps;
mod facts;
mod interface;
mod outside;
mod recipe;
mod released;
mod releases;
mod stored;
mod team;
