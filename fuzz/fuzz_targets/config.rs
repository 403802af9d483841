//! Hands libFuzzer's inputs to the checks in `src/checks/config.rs`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| gateway_fuzz::checks::config::check(input));
