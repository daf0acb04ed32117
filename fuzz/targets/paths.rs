#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| redstone_workspace::fuzzing::paths(bytes));
