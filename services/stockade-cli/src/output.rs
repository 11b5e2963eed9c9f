//! Prints answers: as tables for people, or as the API's own messages in JSON for scripts.

use std::{
    fmt::Display,
    io::{self, Write},
};

use clap::Args;
use futures_util::{Stream, TryStreamExt};
use prost::Name;
use prost_reflect::{DynamicMessage, SerializeOptions};

use crate::{api::CallError, printable::printable};

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print JSON, for scripts
    #[arg(long, global = true, help_heading = "Output")]
    pub json: bool,
}

/// Nobody reads standard output any more, as after `| head`.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct ReaderLeft;

/// A message that is one row of a table.
pub trait Tabular {
    const HEADER: &[&str];
    fn cells(&self) -> Vec<String>;
}

impl Output {
    /// Prints one message, or the non-empty paragraphs that `describe` makes of it.
    pub fn show<M: Name, const N: usize>(
        self,
        message: &M,
        describe: impl FnOnce(&M) -> [String; N],
    ) -> anyhow::Result<()> {
        if self.json {
            return print(to_json(message)?);
        }
        let paragraphs: Vec<_> =
            describe(message).into_iter().filter(|text| !text.is_empty()).collect();
        print(paragraphs.join("\n\n"))
    }

    /// Prints the first `limit` entries of a list page by page, as tables or as one JSON array.
    pub async fn list<M: Name + Tabular>(
        self,
        mut pages: impl Stream<Item = Result<Vec<M>, CallError>> + Unpin,
        limit: Option<usize>,
    ) -> anyhow::Result<()> {
        let (limit, mut shown) = (limit.unwrap_or(usize::MAX), 0);
        while shown < limit
            && let Some(mut page) = pages.try_next().await?
        {
            page.truncate(limit - shown);
            if self.json {
                for (index, entry) in (shown..).zip(&page) {
                    print(format_args!(
                        "{}{}",
                        if index == 0 { '[' } else { ',' },
                        to_json(entry)?
                    ))?;
                }
            } else if !page.is_empty() {
                print(table(&page))?;
            }
            shown += page.len();
        }
        match (self.json, shown) {
            (true, 0) => print("[]"),
            (true, _) => print("]"),
            (false, 0) => print("Nothing found."),
            (false, _) => Ok(()),
        }
    }
}

/// Writes a line to standard output.
pub fn print(line: impl Display) -> anyhow::Result<()> {
    writeln!(io::stdout(), "{line}").map_err(write_error)
}

/// Tells a reader that has had enough from a write that failed.
pub fn write_error(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => ReaderLeft.into(),
        _ => anyhow::Error::new(error).context("cannot write the output"),
    }
}

/// The message on one line, with the proto files' field names and with defaults spelled out.
pub fn to_json<M: Name>(message: &M) -> anyhow::Result<String> {
    let options = SerializeOptions::new().use_proto_field_name(true).skip_default_fields(false);
    let mut json = serde_json::Serializer::new(Vec::new());
    DynamicMessage::decode(stockade_api::descriptor::<M>(), message.encode_to_vec().as_slice())?
        .serialize_with_options(&mut json, &options)?;
    Ok(String::from_utf8(json.into_inner())?)
}

/// A table of messages; empty if there are none.
pub fn table<M: Tabular>(rows: &[M]) -> String {
    grid(M::HEADER, rows.iter().map(M::cells))
}

/// A table of cells; empty if there are no rows.
pub fn grid(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    for row in rows {
        table.add_row(
            row.iter().map(|cell| if cell.is_empty() { "-".into() } else { printable(cell) }),
        );
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    if table.is_empty() { String::new() } else { table.trim_fmt() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_cannot_steer_the_terminal() {
        let text = grid(&["REASON"], [vec!["坏\u{1b}[2J\nok\u{202e}".to_owned()]]);
        assert_eq!(text, "REASON\n坏\\u{1b}[2J\\nok\\u{202e}");
    }
}
