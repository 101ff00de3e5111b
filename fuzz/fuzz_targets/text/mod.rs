//! The macro shared by the targets whose inputs are text.

/// Defines a target that runs `$module::check_input` on inputs from `$module::mutate_input`. If
/// `$attempt_count` consecutive attempts produce no input, it falls back to libFuzzer's byte-level mutator.
macro_rules! define_target {
    ($module:ident, attempt_count = $attempt_count:literal) => {
        use redeal_fuzz::{mutation, $module};

        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| $module::check_input(bytes));

        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            let try_mutation = |index| {
                mutation::apply_mutator($module::mutate_input, &data[..size], max_size, seed.wrapping_add(index))
            };
            let Some(output) = (0..$attempt_count).find_map(try_mutation) else {
                return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
            };
            data[..output.len()].copy_from_slice(&output);
            output.len()
        });
    };
}
pub(crate) use define_target;
