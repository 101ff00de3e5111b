//! `redeal completions`

use std::process::ExitCode;

use anyhow::Result;

/// Print a completion script for a shell
#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run_command(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::build_command(), "redeal", &mut script);
        super::output::print_line(String::from_utf8(script)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
