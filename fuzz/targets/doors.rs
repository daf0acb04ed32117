#![no_main]

libfuzzer_sys::fuzz_target!(|bytes| redstone_runtime::fuzzing::doors(bytes));
