#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| redstone_brokerd::fuzzing::substitution(bytes));
