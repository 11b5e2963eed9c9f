//! Splits text into records below the header, and knows the line on which each starts.

use std::io::{self, Cursor, Read};

use anyhow::bail;
use csv::{ByteRecord, Reader, ReaderBuilder};

use super::{header::Header, problem::quoted};

/// How far into the file the header may lie.
const OPENING_BYTES: u64 = 64 * 1024;
const DELIMITERS: &[u8] = b",;\t|";
/// Follows the text. The csv crate ends an open quote at the end of its input without a word; a
/// cell that ends in this has run on that far.
const END: &[u8] = b"\n\x04\n";

pub struct Records<'a> {
    reader: Reader<Box<dyn Read + 'a>>,
    record: ByteRecord,
    pub delimiter: u8,
}

impl<'a> Records<'a> {
    /// Finds the header, and with it the delimiter: the one that yields the required columns.
    pub fn open(text: impl Read + 'a) -> anyhow::Result<(Self, Header)> {
        let mut text = LineFeeds { text, after_return: false };
        let mut opening = Vec::new();
        text.by_ref().take(OPENING_BYTES).read_to_end(&mut opening)?;
        for &delimiter in DELIMITERS {
            if Records::new(opening.as_slice(), delimiter).find_header()?.is_some() {
                let mut records = Self::new(Cursor::new(opening).chain(text), delimiter);
                let header = records.find_header()?;
                return header
                    .map(|header| (records, header))
                    .ok_or_else(|| anyhow::anyhow!("the header is too long"));
            }
        }
        let opening = String::from_utf8_lossy(&opening);
        let Some(first) = opening.lines().find(|line| !line.trim().is_empty()) else {
            bail!("the file is empty; it needs a header with the columns sku_id and quantity");
        };
        if opening.contains('\0') {
            bail!(
                "the file is not text: save a workbook as CSV, or pass --encoding utf-16le for UTF-16 without a byte-order mark"
            );
        }
        bail!(
            "no header names the columns sku_id and quantity; add or rename them. The file starts with {}",
            quoted(first)
        )
    }

    fn new(text: impl Read + 'a, delimiter: u8) -> Self {
        let text: Box<dyn Read> = Box::new(text.chain(END));
        let reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text);
        Self { reader, record: ByteRecord::new(), delimiter }
    }

    fn find_header(&mut self) -> anyhow::Result<Option<Header>> {
        while let Some(line) = self.advance()? {
            let names: Vec<_> = self.record.iter().map(String::from_utf8_lossy).collect();
            match Header::parse(&names) {
                Ok(None) => {}
                Ok(header) => return Ok(header),
                Err(fault) => bail!("line {line}: {fault}"),
            }
        }
        Ok(None)
    }

    /// Moves to the next record, and returns the line on which it starts.
    pub fn advance(&mut self) -> csv::Result<Option<u64>> {
        if !self.reader.read_byte_record(&mut self.record)?
            || self.record.as_slice() == END.trim_ascii()
        {
            return Ok(None);
        }
        // The record's own position is that of any blank lines before it, so count back from its end.
        let breaks = self.record.as_slice().split(|byte| *byte == b'\n').count() as u64;
        Ok(Some(self.reader.position().line() + u64::from(self.runs_on()) - breaks))
    }

    fn runs_on(&self) -> bool {
        self.record.as_slice().ends_with(END)
    }

    /// The record's cells without padding, up to the last that has something in it.
    pub fn cells(&self, width: usize) -> Result<Vec<&str>, String> {
        let mut cells = (self.record.iter().map(|cell| str::from_utf8(cell).map(unpad)))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| "is not UTF-8; name the file's encoding, as in --encoding gbk or --encoding windows-1252")?;
        let is_row = |line: &str| line.split(char::from(self.delimiter)).count() >= width;
        if self.runs_on() || cells.iter().any(|cell| cell.lines().skip(1).any(is_row)) {
            return Err("opens a quote that takes in the lines below; close or remove it".into());
        }
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        if cells.len() > width {
            return Err(format!(
                "has {} cells, but the header has {width}; put quotes around a value with {:?} in it, and write 1800 for 1,800",
                cells.len(),
                char::from(self.delimiter)
            ));
        }
        Ok(cells)
    }
}

/// Quotes that follow padding reach us as text, since to CSV they do not start the cell.
fn unpad(cell: &str) -> &str {
    let trimmed = cell.trim();
    let unquoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.filter(|_| !cell.starts_with('"')).map_or(trimmed, str::trim)
}

/// Turns CRLF and CR into LF, the only line end that the csv crate counts.
struct LineFeeds<R> {
    text: R,
    after_return: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (read, mut kept) = (self.text.read(buffer)?, 0);
            for index in 0..read {
                let byte = buffer[index];
                if !(self.after_return && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.after_return = byte == b'\r';
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
