//! The CSV format of `import` and `export`: reads rows from files as people save them.

pub mod date;
pub mod guard;
mod header;
mod number;
mod problem;
mod records;
#[cfg(test)]
mod tests;

use std::{io::Read, str::FromStr};

use clap::Args;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use stockade_core::{IdError, Place, Quantity, SkuId, Time};

pub use self::{header::COLUMNS, problem::Problem};
use self::{
    header::{Column, Header},
    number::Numbers,
    problem::quoted,
    records::Records,
};

#[derive(Args, Default)]
#[command(next_help_heading = "Reading the file")]
pub struct Dialect {
    /// The encoding of a file without a byte-order mark, such as gbk or windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// The decimal mark, which settles whether 1,800 is 1800 or 1.8
    #[arg(long, value_name = "MARK")]
    decimal: Option<number::Mark>,
    /// Settles whether 03/04/2027 is in April or March
    #[arg(long, value_name = "ORDER")]
    date_order: Option<date::Order>,
    /// The zone of dates and times without an offset, such as Asia/Shanghai [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = TimeZone::get)]
    time_zone: Option<TimeZone>,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("try gbk, big5, shift_jis, euc-kr, windows-1252 or utf-16le")
}

/// A quantity at one position. Rows order by position, then by line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "RowFields", into = "RowFields")]
pub struct Row {
    pub sku: SkuId,
    pub place: Place,
    pub line: u64,
    pub quantity: Quantity,
    pub expiry: Option<Time>,
}

/// A row without its field names, which would double the size of the temporary files.
type RowFields = (SkuId, Place, u64, Quantity, Option<Time>);

impl From<RowFields> for Row {
    fn from((sku, place, line, quantity, expiry): RowFields) -> Self {
        Self { sku, place, line, quantity, expiry }
    }
}

impl From<Row> for RowFields {
    fn from(row: Row) -> Self {
        (row.sku, row.place, row.line, row.quantity, row.expiry)
    }
}

/// A file's rows, read one at a time.
pub struct Sheet<'a> {
    records: Records<'a>,
    header: Header,
    dialect: &'a Dialect,
    numbers: Numbers,
    owner: &'a str,
    warehouse: &'a str,
    /// Good and bad ones, but no empty ones.
    pub rows_read: u64,
}

impl<'a> Sheet<'a> {
    /// Reads up to the header. If the file names owners or warehouses, they must be these.
    pub fn open(
        file: impl Read + 'a,
        dialect: &'a Dialect,
        owner: &'a str,
        warehouse: &'a str,
    ) -> anyhow::Result<Self> {
        let text = DecodeReaderBytesBuilder::new()
            .encoding(dialect.encoding)
            .bom_override(true)
            .utf8_passthru(dialect.encoding.is_none())
            .strip_bom(true)
            .build(file);
        let (records, header) = Records::open(text)?;
        let numbers = Numbers::new(dialect.decimal, records.delimiter == b',');
        Ok(Self { records, header, dialect, numbers, owner, warehouse, rows_read: 0 })
    }

    /// The columns that play no part.
    pub fn ignored_columns(&self) -> &[String] {
        &self.header.ignored
    }

    /// The next row, or what is wrong with it. Only an error in reading the file ends it early.
    pub fn next_row(&mut self) -> anyhow::Result<Option<Result<Row, Problem>>> {
        while let Some(line) = self.records.advance()? {
            if let Some(row) = self.parse(line).transpose() {
                self.rows_read += 1;
                return Ok(Some(row.map_err(|message| Problem { line, message })));
            }
        }
        Ok(self.numbers.take_doubt().map(Err))
    }

    fn parse(&mut self, line: u64) -> Result<Option<Row>, String> {
        let cells = self.records.cells(self.header.width)?;
        if cells.is_empty() {
            return Ok(None);
        }
        if let Some(encoding) = self.dialect.encoding
            && cells.iter().any(|cell| cell.contains(char::REPLACEMENT_CHARACTER))
        {
            return Err(format!("is not valid {} text; check --encoding", encoding.name()));
        }
        let cell = |column| {
            self.header
                .index(column)
                .and_then(|index| cells.get(index).copied())
                .unwrap_or_default()
        };
        let mut faults = Faults::default();
        for (column, flag, expected) in [
            (Column::Owner, "--owner", self.owner),
            (Column::Warehouse, "--warehouse", self.warehouse),
        ] {
            faults.read(column, cell(column), |text| {
                let agrees = text.is_empty() || text == expected;
                agrees.then_some(()).ok_or_else(|| {
                    format!("is not the {flag} of this import; use one file for each")
                })
            });
        }
        let zone = self.dialect.time_zone.as_ref().unwrap_or(const { &TimeZone::UTC });
        let row = Row {
            sku: faults.read(Column::Sku, cell(Column::Sku), id),
            place: Place::new(
                faults.read(Column::Location, cell(Column::Location), id),
                faults.read(Column::Batch, cell(Column::Batch), id),
            ),
            line,
            quantity: faults.read(Column::Quantity, cell(Column::Quantity), |text| {
                self.numbers.parse(text, line)
            }),
            expiry: faults.read(Column::Expiry, cell(Column::Expiry), |text| {
                (!text.is_empty())
                    .then(|| date::parse(text, self.dialect.date_order, zone))
                    .transpose()
            }),
        };
        if faults.0.is_empty() { Ok(Some(row)) } else { Err(faults.0.join(". ")) }
    }
}

fn id<T: FromStr<Err = IdError>>(cell: &str) -> Result<T, String> {
    guard::read(cell)?.parse().map_err(|error: IdError| error.to_string())
}

/// What is wrong with a row's cells, so that one run names it all.
#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn read<T: Default>(
        &mut self,
        column: Column,
        cell: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> T {
        parse(cell).unwrap_or_else(|fault| {
            let value = if cell.is_empty() { String::new() } else { format!(" {}", quoted(cell)) };
            self.0.push(format!("{}{value} {fault}", column.name()));
            T::default()
        })
    }
}
