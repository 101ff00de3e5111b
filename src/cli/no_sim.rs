//! `redeal sim`, in a build that has no simulator.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, bail};

/// Run the arena under seeded faults (not in this build)
#[derive(clap::Args)]
pub struct Args {
    #[arg(allow_hyphen_values = true, hide = true)]
    ignored: Vec<OsString>,
}

const REASON: &str = if cfg!(madsim_supported) {
    "it was compiled without `--cfg madsim`. Build or install it again with RUSTFLAGS=\"--cfg madsim\""
} else if cfg!(any(target_os = "linux", target_os = "macos")) {
    "madsim, its runtime, must link dynamically to glibc or to macOS's libc. Use a build for such a target, \
     such as x86_64-unknown-linux-gnu"
} else if cfg!(windows) {
    "madsim, its runtime, does not compile for Windows. Use a Linux build under WSL"
} else {
    "madsim, its runtime, compiles only for Linux and macOS"
};

impl Args {
    pub fn run_command(self) -> Result<ExitCode> {
        bail!("this build has no simulator: {REASON}")
    }
}
