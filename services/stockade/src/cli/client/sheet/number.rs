//! Quantities as people write them: with a decimal point or comma, and with digits in groups.

use clap::ValueEnum;
use stockade_core::{Quantity, QuantityError};

use super::{Problem, quoted};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mark {
    /// 1,234.5
    #[value(alias = ".")]
    Point,
    /// 1.234,5
    #[value(alias = ",")]
    Comma,
}

/// What separates groups of digits, besides the mark that is not the decimal one.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// Reads one file's quantities.
pub struct Numbers {
    stated: Option<Mark>,
    /// Commas between cells come from places, and programs, that write a decimal point.
    presume_point: bool,
    first_presumed: Option<(u64, String)>,
    first_decimal_comma: Option<u64>,
}

impl Numbers {
    pub fn new(stated: Option<Mark>, presume_point: bool) -> Self {
        Self { stated, presume_point, first_presumed: None, first_decimal_comma: None }
    }

    pub fn parse(&mut self, text: &str, line: u64) -> Result<Quantity, String> {
        let text = text.strip_prefix('+').unwrap_or(text);
        if let Some(mark) = self.stated {
            return read(text, mark).map_err(|error| match error {
                QuantityError::Malformed => format!("{error}, given --decimal"),
                _ => error.to_string(),
            });
        }
        match (read(text, Mark::Point), read(text, Mark::Comma)) {
            (Ok(point), Ok(comma)) if point == comma => Ok(point),
            (Ok(point), Ok(_)) if self.presume_point && text.contains('.') => {
                self.first_presumed.get_or_insert_with(|| (line, text.to_owned()));
                Ok(point)
            }
            (Ok(point), Ok(comma)) => Err(format!(
                "is ambiguous: pass --decimal point for {point}, or --decimal comma for {comma}"
            )),
            (Ok(point), Err(_)) => Ok(point),
            (Err(_), Ok(comma)) => {
                self.first_decimal_comma.get_or_insert(line);
                Ok(comma)
            }
            (Err(QuantityError::Malformed), Err(error)) | (Err(error), Err(_)) => {
                Err(error.to_string())
            }
        }
    }

    /// At the end of the file: whether another row showed a presumed decimal point to be doubtful.
    pub fn take_contradiction(&mut self) -> Option<Problem> {
        let ((line, text), other) = self.first_presumed.take().zip(self.first_decimal_comma)?;
        let message = format!(
            "quantity {} is ambiguous, since line {other} has a decimal comma: pass --decimal comma if points separate thousands",
            quoted(&text)
        );
        Some(Problem { line, message })
    }
}

fn read(text: &str, mark: Mark) -> Result<Quantity, QuantityError> {
    let (decimal, grouping) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
    let (whole, decimals) =
        text.split_once(decimal).map_or((text, None), |(whole, rest)| (whole, Some(rest)));
    let groups = whole.split(|c| c == grouping || SPACERS.contains(&c));
    if decimals.is_none() && groups.clone().nth(1).is_none() {
        return text.parse();
    }
    let groups: Vec<_> = groups.collect();
    if let [first, middle @ .., last] = groups.as_slice() {
        // Groups of two in the middle are the Indian way.
        let is_regular = (1..=3).contains(&first.trim_start_matches('-').len())
            && middle.iter().all(|group| matches!(group.len(), 2 | 3))
            && last.len() == 3;
        if !is_regular || first.starts_with('0') {
            return Err(QuantityError::Malformed);
        }
    }
    let whole = if whole.is_empty() { "0".to_owned() } else { groups.concat() };
    format!("{whole}.{}", decimals.unwrap_or("0")).parse()
}
