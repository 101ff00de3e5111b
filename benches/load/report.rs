//! Prints Markdown tables, one row at a time.

use std::time::Duration;

use anyhow::Result;
use indicatif::HumanCount;

pub fn print_machine_info() -> Result<()> {
    let cpus = std::fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    println!("Measured on {} cores ({}).", std::thread::available_parallelism()?, model.unwrap_or(("", "unnamed")).1);
    if cfg!(debug_assertions) {
        println!("This is not a release build, so these measurements are not representative.");
    }
    Ok(())
}

pub fn print_heading(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n|---|{}", columns.join(" | "), "---:|".repeat(columns.len() - 1));
}

pub fn print_row(name: &str, cells: &[String]) {
    println!("| {name} | {} |", cells.join(" | "));
}

pub fn format_count(count: f64) -> String {
    HumanCount(count.round() as u64).to_string()
}

pub fn format_duration(duration: Duration) -> String {
    if duration < Duration::from_millis(1) { format!("{duration:.0?}") } else { format!("{duration:.1?}") }
}

pub fn format_ratio(value: f64, baseline: f64) -> String {
    format!("{:.2}", value / baseline)
}

pub fn format_megabytes(bytes: u64) -> String {
    format!("{} MB", format_count(bytes as f64 / 1e6))
}
