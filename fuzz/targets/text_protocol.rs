#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| redstone_agent::fuzzing::text_protocol(bytes));
