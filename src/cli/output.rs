//! Prints a command's result to standard output, as text or as JSON.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use crate::terminal::{escape_controls, escape_controls_in_json};

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Print the result as one JSON value
    #[arg(long, global = true)]
    pub json: bool,
}

impl OutputArgs {
    pub fn print_result(&self, value: &impl Serialize, text: impl Display) -> Result<()> {
        if self.json {
            print_line(escape_controls_in_json(&crate::json::to_string(value)))
        } else {
            print_line(escape_controls(&text.to_string()))
        }
    }

    /// Prints the result of a command that succeeded, and returns its exit status.
    pub fn print_success(&self, value: &impl Serialize, text: impl Display) -> Result<ExitCode> {
        self.print_result(value, text).map(|()| ExitCode::SUCCESS)
    }
}

/// Prints `text` and a newline. A broken pipe, as when the reader is `head`, is not an error.
pub fn print_line(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
