//! Quantities as people write them: with a decimal point or comma, and with digits in groups.

use std::borrow::Cow;

use clap::ValueEnum;
use stockade_core::{Quantity, QuantityError};

use super::problem::{Problem, quoted};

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
    /// Something speaks for a decimal point: a row that can be read no other way, or commas between
    /// the cells, which come from places and programs that write one.
    point_is_likely: bool,
    first_decimal_comma: Option<u64>,
    /// The first cell such as `1.800`, which was read with a decimal point for now.
    first_presumed: Option<(u64, String)>,
}

impl Numbers {
    pub fn new(stated: Option<Mark>, point_is_likely: bool) -> Self {
        Self { stated, point_is_likely, first_decimal_comma: None, first_presumed: None }
    }

    pub fn parse(&mut self, text: &str, line: u64) -> Result<Quantity, String> {
        let text = narrow(text);
        let text = text.strip_prefix('+').unwrap_or(&text);
        if let Some(plain) = without_exponent(text)? {
            return plain.parse().map_err(|error: QuantityError| error.to_string());
        }
        if let Some(mark) = self.stated {
            return read(text, mark).map_err(|error| match error {
                QuantityError::Malformed => format!("{error}, given --decimal"),
                _ => error.to_string(),
            });
        }
        match (read(text, Mark::Point), read(text, Mark::Comma)) {
            (Ok(point), Ok(comma)) if point == comma => Ok(point),
            (Ok(point), Ok(_)) if text.contains('.') => {
                self.first_presumed.get_or_insert_with(|| (line, text.to_owned()));
                Ok(point)
            }
            (Ok(point), Ok(comma)) => Err(format!(
                "is ambiguous: pass --decimal point for {point}, or --decimal comma for {comma}"
            )),
            (Ok(point), Err(_)) => {
                self.point_is_likely = true;
                Ok(point)
            }
            (Err(_), Ok(comma)) => {
                self.first_decimal_comma.get_or_insert(line);
                Ok(comma)
            }
            (Err(QuantityError::Malformed), Err(error)) | (Err(error), Err(_)) => {
                Err(error.to_string())
            }
        }
    }

    /// At the end of the file: the first presumed decimal point, unless the rest bore it out.
    pub fn take_doubt(&mut self) -> Option<Problem> {
        let (line, text) = self.first_presumed.take()?;
        let since = match self.first_decimal_comma {
            Some(other) => format!(", since line {other} has a decimal comma"),
            None if self.point_is_likely => return None,
            None => String::new(),
        };
        let message = format!(
            "quantity {} is ambiguous{since}: pass --decimal point if it and those like it are fractions, or --decimal comma if points separate thousands",
            quoted(&text)
        );
        Some(Problem { line, message })
    }
}

/// Replaces the full-width digits and marks that East Asian keyboards type.
fn narrow(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let ascii = |wide: char| ('！'..='～').zip('!'..='~').find(|pair| pair.0 == wide);
    text.chars().map(|c| ascii(c).map_or(c, |pair| pair.1)).collect()
}

/// `1.25E+02` as `125`. A spreadsheet also shows 12,345 as `1.23E+04`, so no whole digit is made up.
fn without_exponent(text: &str) -> Result<Option<String>, String> {
    let Some((mantissa, exponent)) = text.split_once(['e', 'E']) else { return Ok(None) };
    let (whole, decimals) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let digits = format!("{whole}{decimals}");
    let is_number = whole.len() == 1 && digits.bytes().all(|byte| byte.is_ascii_digit());
    let Some(exponent) = exponent.parse::<i8>().ok().filter(|_| is_number) else { return Ok(None) };
    let shift = usize::from(exponent.unsigned_abs());
    if exponent < 0 {
        return Ok(Some(format!("0.{}{digits}", "0".repeat(shift - 1))));
    }
    let (whole, decimals) = digits
        .split_at_checked(shift + 1)
        .ok_or("may have been rounded by its exponent; write all its digits")?;
    Ok(Some(format!("{whole}.{decimals}0")))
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
