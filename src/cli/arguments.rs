//! Parsing that is common to all subcommands.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::{PathBufValueParser, TypedValueParser};

/// Makes every option of `command` and its subcommands treat an empty environment variable as unset.
pub fn ignore_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |name| std::env::var_os(name).is_some_and(|value| value.is_empty());
    command
        .mut_args(
            |option| {
                if option.get_env().map(ToOwned::to_owned).is_some_and(is_empty) { option.env(None) } else { option }
            },
        )
        .mut_subcommands(ignore_empty_variables)
}

/// The `value_parser` of every path argument.
pub fn build_path_parser() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(expand_home)
}

/// Replaces a leading `~` with the home directory. A shell does not do so in `--option=~/path`, and
/// an MCP client starts `redeal stdio` without a shell.
pub fn expand_home(path: PathBuf) -> Result<PathBuf> {
    let Ok(relative_path) = path.strip_prefix("~") else { return Ok(path) };
    Ok(dirs::home_dir().context("cannot expand ~: there is no home directory")?.join(relative_path))
}

/// Parses a duration. A number without a unit is in seconds.
pub fn parse_duration(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}
