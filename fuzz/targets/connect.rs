#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| redstone_egressd::fuzzing::connect(bytes));
