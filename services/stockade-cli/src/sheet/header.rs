//! Which column is which.

use super::problem::quoted;

/// The columns that `export` writes.
pub const COLUMNS: [&str; 5] = ["sku_id", "quantity", "location_id", "batch_no", "expire_time"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Sku,
    Quantity,
    Location,
    Batch,
    Expiry,
    Owner,
    Warehouse,
}

/// Each column's names, in lower case and without punctuation.
const NAMES: [(Column, &[&str]); 7] = [
    (Column::Sku, &["skuid", "sku"]),
    (Column::Quantity, &["quantity", "qty"]),
    (Column::Location, &["locationid", "location", "bin"]),
    (Column::Batch, &["batchno", "batch", "batchnumber", "lot", "lotno", "lotnumber"]),
    (Column::Expiry, &["expiretime", "expiry", "expirydate", "expirationdate"]),
    (Column::Owner, &["ownerid"]),
    (Column::Warehouse, &["warehouseid"]),
];

/// How names start that were probably meant for an optional column. Ignoring one of those would
/// load the stock without its bins, batches or expiry.
const STEMS: [(Column, &[&str]); 3] = [
    (Column::Location, &["loc", "bin", "库位", "货位"]),
    (Column::Batch, &["bat", "lot", "批"]),
    (Column::Expiry, &["exp", "bestbefore", "useby", "有效期", "到期", "过期"]),
];

impl Column {
    pub fn name(self) -> &'static str {
        match self {
            Self::Owner => "owner_id",
            Self::Warehouse => "warehouse_id",
            _ => COLUMNS[self as usize],
        }
    }
}

pub struct Header {
    indexes: [Option<usize>; NAMES.len()],
    /// The number of cells up to the last that has a name.
    pub width: usize,
    pub ignored: Vec<String>,
}

impl Header {
    /// Reads a record as the header; `None` if it lacks a required column, as a title does.
    pub fn parse(names: &[impl AsRef<str>]) -> Result<Option<Self>, String> {
        let names: Vec<_> = names.iter().map(|name| name.as_ref().trim()).collect();
        let columns: Vec<_> = names.iter().map(|name| column(name)).collect();
        if !columns.contains(&Some(Column::Sku)) || !columns.contains(&Some(Column::Quantity)) {
            return Ok(None);
        }
        let width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let mut header = Self { indexes: [None; NAMES.len()], width, ignored: Vec::new() };
        for (index, (name, column)) in names.iter().zip(&columns).enumerate() {
            if let Some(column) = column {
                if let Some(first) = header.indexes[*column as usize].replace(index) {
                    return Err(format!(
                        "columns {} and {} are both {}; remove or rename one",
                        first + 1,
                        index + 1,
                        column.name()
                    ));
                }
            } else if let Some(meant) =
                resembled(name).filter(|meant| !columns.contains(&Some(*meant)))
            {
                return Err(format!(
                    "column {} may mean {}; give it that name, or remove it",
                    quoted(name),
                    meant.name()
                ));
            } else if !name.is_empty() {
                header.ignored.push(quoted(name));
            }
        }
        Ok(Some(header))
    }

    pub fn index(&self, column: Column) -> Option<usize> {
        self.indexes[column as usize]
    }
}

fn bare(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn column(name: &str) -> Option<Column> {
    let name = bare(name);
    NAMES.iter().find(|(_, names)| names.contains(&name.as_str())).map(|(column, _)| *column)
}

fn resembled(name: &str) -> Option<Column> {
    let name = bare(name);
    STEMS
        .iter()
        .find(|(_, stems)| stems.iter().any(|stem| name.starts_with(stem)))
        .map(|(column, _)| *column)
}
