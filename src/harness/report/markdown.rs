//! Markdown blocks in which untrusted text cannot become markup.

use super::SummaryTable;

/// Uses an indented block, which has no closing fence that `text` could inject.
pub fn format_code_block(text: &str) -> String {
    Vec::from_iter(text.split(['\n', '\r']).map(|line| format!("    {line}"))).join("\n")
}

pub fn format_table(table: &SummaryTable) -> String {
    let format_line =
        |line: Vec<&str>| format!("| {} |", Vec::from_iter(line.into_iter().map(escape_text)).join(" | "));
    let mut lines: Vec<_> = table.iter_lines().map(format_line).collect();
    lines.insert(1, format!("|{}", "---|".repeat(table.headings.len())));
    lines.join("\n")
}

/// Escapes `text` for use inside a heading, a paragraph or a table cell.
pub fn escape_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        escaped.extend(r"\`*_~[]<>|&$@:".contains(character).then_some('\\'));
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_cell_cannot_add_a_column_a_row_or_a_link() {
        let table = SummaryTable::new(["Tool"], [["a|b\n[c](d)<i>".to_owned()]]);
        assert_eq!(format_table(&table), "| Tool |\n|---|\n| a\\|b \\[c\\](d)\\<i\\> |");
    }
}
