//! Sets `cfg(madsim_supported)` if the target can run the simulator, and rejects `--cfg madsim` if it cannot.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if is_madsim_supported() {
        println!("cargo::rustc-cfg=madsim_supported");
    } else if env::var_os("CARGO_CFG_MADSIM").is_some() {
        // A static binary would link, and then every command would abort when it first read the clock.
        println!(
            "cargo::error=`--cfg madsim` needs macOS, or Linux with a dynamically linked glibc. Remove it from \
             RUSTFLAGS to build every command except `redeal sim`"
        );
    }
}

/// Evaluates the condition under which .cargo/config.toml sets `--cfg madsim`.
fn is_madsim_supported() -> bool {
    let has_value = |name, value| env::var(name).is_ok_and(|values| values.split(',').any(|item| item == value));
    let is_macos = has_value("CARGO_CFG_TARGET_OS", "macos");
    let is_glibc = has_value("CARGO_CFG_TARGET_OS", "linux") && has_value("CARGO_CFG_TARGET_ENV", "gnu");
    (is_macos || is_glibc) && !has_value("CARGO_CFG_TARGET_FEATURE", "crt-static")
}
