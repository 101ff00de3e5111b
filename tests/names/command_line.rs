//! Every subcommand, option, value and environment variable that clap derives.

use std::fmt::Write;

use clap::Command;

fn write_command(text: &mut String, parent_path: &str, command: &Command) {
    let path = format!("{parent_path}{} ", command.get_name());
    writeln!(text, "{}", path.trim_end()).unwrap();
    for argument in command.get_arguments() {
        let Some(option) = argument.get_long() else { continue };
        write!(text, "{path}--{option}").unwrap();
        if let Some(variable) = argument.get_env() {
            write!(text, " ${}", variable.display()).unwrap();
        }
        for value in argument.get_possible_values() {
            write!(text, " {}", value.get_name()).unwrap();
        }
        text.push('\n');
    }
    command.get_subcommands().for_each(|subcommand| write_command(text, &path, subcommand));
}

#[test]
fn command_line_names_are_pinned() {
    let mut text = String::new();
    write_command(&mut text, "", &redeal::cli::build_command());
    insta::assert_snapshot!(text);
}
