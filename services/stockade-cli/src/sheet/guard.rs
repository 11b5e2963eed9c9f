//! Keeps an id text on its way through a spreadsheet: `write` puts an apostrophe before what would
//! run as a formula or look like a spreadsheet's doing, and `read` takes just that one off again.

use std::borrow::Cow;

/// The full-width signs start formulas in East Asian locales.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
const TOTALS: [&str; 6] = ["total", "totals", "subtotal", "grand total", "合计", "总计"];
const ERROR_VALUES: [&str; 6] = ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"];

/// The cell for an id. Where lists are separated by semicolons, a spreadsheet starts a new cell
/// after each, even between quotes, so every such part is guarded.
pub fn write(id: &str) -> Cow<'_, str> {
    edit_parts(id, |part| needs_guard(part).then(|| format!("'{part}")))
}

/// The id in a cell.
pub fn read(cell: &str) -> Result<Cow<'_, str>, String> {
    if let Some(doubt) = doubt(cell) {
        return Err(format!("{doubt}. If it is the id, write '{cell}"));
    }
    // Other systems keep leading zeros from a spreadsheet by exporting ="007".
    if let Some(text) = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')) {
        return Ok(text.into());
    }
    Ok(edit_parts(cell, |part| {
        part.strip_prefix('\'').filter(|rest| needs_guard(rest)).map(str::to_owned)
    }))
}

fn edit_parts(text: &str, edit: impl Fn(&str) -> Option<String>) -> Cow<'_, str> {
    if text.split(';').all(|part| edit(part).is_none()) {
        return text.into();
    }
    let parts: Vec<_> =
        text.split(';').map(|part| edit(part).unwrap_or_else(|| part.to_owned())).collect();
    parts.join(";").into()
}

/// Looks past apostrophes, so that an id which starts with its own keeps it.
fn needs_guard(part: &str) -> bool {
    let part = part.trim_start_matches(|c: char| c == '\'' || c == '"' || c.is_whitespace());
    part.starts_with(FORMULA_SIGNS) || doubt(part).is_some()
}

/// Why a cell is more likely a spreadsheet's work than an id.
fn doubt(cell: &str) -> Option<&'static str> {
    let is_number =
        |text: &str| !text.is_empty() && text.chars().all(|c| matches!(c, '0'..='9' | '.' | ','));
    if cell
        .split_once("E+")
        .is_some_and(|(digits, exponent)| is_number(digits) && is_number(exponent))
    {
        Some(
            "looks like a long number that a spreadsheet shortened; format the column as text and enter it again",
        )
    } else if TOTALS.iter().any(|word| cell.trim_end_matches(':').eq_ignore_ascii_case(word)) {
        Some("looks like a row of totals; remove it")
    } else if ERROR_VALUES.contains(&cell) {
        Some("looks like a formula that failed; correct it")
    } else {
        None
    }
}
