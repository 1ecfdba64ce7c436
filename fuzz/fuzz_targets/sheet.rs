#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    eks_access_auditor::fuzz::sheet(bytes);
});
