//! Replaces a target in a build without `--cfg madsim`. `fuzz/cargo-runner` builds and runs the target instead.

libfuzzer_sys::fuzz_target!(init: exit_with_error(), |_bytes: &[u8]| {});

fn exit_with_error() {
    eprintln!(
        "error: this fuzz target was built without `--cfg madsim`, and was not started by fuzz/cargo-runner. Run \
         `cargo fuzz run` inside the repository, or set RUSTFLAGS=\"--cfg madsim\". Both need macOS, or Linux with \
         glibc."
    );
    std::process::exit(2);
}
