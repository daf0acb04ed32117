#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| redstone_previewd::fuzzing::gateway(bytes));
