#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| redstone_ai::fuzzing::provider_streams(bytes));
