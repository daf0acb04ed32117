//! Runs each fuzz target on its seeds, as an ordinary test. What a run finds becomes a seed.
//!
//! A target is a function in its crate's `fuzzing.rs`, beside the parsers that it calls.

#![cfg(test)]

use std::fs;
use std::path::Path;

macro_rules! on_their_seeds {
    ($($crate_name:ident::$target:ident,)*) => {$(
        #[test]
        fn $target() {
            on_each_seed(stringify!($target), $crate_name::fuzzing::$target);
        }
    )*};
}

on_their_seeds! {
    redstone_workspace::archives,
    redstone_egressd::connect,
    redstone_egressd::dns_replies,
    redstone_runtime::doors,
    redstone_previewd::gateway,
    redstone_runtime::manifests,
    redstone_workspace::masker,
    redstone_workspace::paths,
    redstone_ai::provider_streams,
    redstone_brokerd::substitution,
    redstone_agent::text_protocol,
}

fn on_each_seed(name: &str, target: fn(&[u8])) {
    for seed in fs::read_dir(Path::new("seeds").join(name)).unwrap() {
        let seed = seed.unwrap().path();
        println!("{}", seed.display());
        target(&fs::read(seed).unwrap());
    }
}
