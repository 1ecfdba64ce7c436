//! Writes tables, as aligned columns for a terminal or as CSV for a spreadsheet.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::iter;

use itertools::Itertools;
use textwrap::core::display_width;

use crate::model::Width;
use crate::model::text_safety::{printable, spreadsheet_safe};

/// The number of spaces between two columns.
const GUTTER: usize = 2;
/// The last column is never wrapped to fewer characters than this.
const NARROWEST_COLUMN: usize = 24;

/// Renders one line for the headers and one for each row. If the terminal is too narrow for that,
/// the last column wraps. If it is narrower still, each row becomes a paragraph.
pub(crate) fn render(headers: &[&str], rows: &[Vec<String>], width: Width) -> String {
    let lines: Vec<Vec<Cow<'_, str>>> =
        iter::once(headers.iter().map(|header| printable(header)).collect())
            .chain(rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()))
            .collect();
    let widest = |column: usize| {
        let cells = lines.iter().filter_map(|line| line.get(column));
        cells.map(|cell| display_width(cell)).max().unwrap_or(0)
    };
    let last = headers.len().saturating_sub(1);
    let widths: Vec<usize> = (0..last).map(|column| widest(column) + GUTTER).collect();
    let margin: usize = widths.iter().sum();
    let columns = width.columns().unwrap_or(usize::MAX);
    let last_cells = lines.iter().filter_map(|line| line.get(last));
    let longest_word = last_cells.flat_map(|cell| cell.split(' ')).map(display_width).max();
    if margin + widest(last).min(NARROWEST_COLUMN).max(longest_word.unwrap_or(0)) > columns {
        return rows.iter().map(|row| record(headers, row, width)).collect();
    }
    let line = |cells: &Vec<Cow<'_, str>>| {
        let mut lead = String::new();
        for (cell, width) in cells.iter().zip(&widths) {
            lead.push_str(cell);
            lead.extend(iter::repeat_n(' ', width - display_width(cell)));
        }
        match cells.get(last).map_or("", |cell| cell) {
            long if margin + display_width(long) > columns => {
                width.hang(columns, &lead, margin, long)
            }
            cell => (lead + cell).trim_end().to_owned() + "\n",
        }
    };
    lines.iter().map(line).collect()
}

/// Renders one row as a paragraph of `header: value` pairs. Adjacent short pairs share a line.
fn record(headers: &[&str], row: &[String], width: Width) -> String {
    let Some((first, rest)) = row.split_first() else { return String::new() };
    let cells = headers.iter().skip(1).zip(rest).filter(|(_, cell)| !cell.is_empty());
    let cells = cells.map(|(header, cell)| format!("{}: {cell}", header.to_lowercase()));
    let cells: Vec<_> = cells.collect();
    let lines = cells.chunk_by(|left, right| left.len().max(right.len()) <= NARROWEST_COLUMN);
    let lines = lines.map(|short| format!("\n  {}", printable(&short.join("; "))));
    width.lines(&(printable(first).into_owned() + &lines.collect::<String>()))
}

/// A CSV writer that escapes any cell that a spreadsheet would run as a formula.
pub(crate) struct Sheet<'a, const COLUMNS: usize>(csv::Writer<&'a mut dyn Write>);

impl<'a, const COLUMNS: usize> Sheet<'a, COLUMNS> {
    pub(crate) fn new(out: &'a mut dyn Write, headers: [&str; COLUMNS]) -> io::Result<Self> {
        let mut sheet = Self(csv::Writer::from_writer(out));
        sheet.row(headers)?;
        Ok(sheet)
    }

    pub(crate) fn row(&mut self, cells: [&str; COLUMNS]) -> io::Result<()> {
        Ok(self.0.write_record(cells.map(|cell| spreadsheet_safe(cell).into_owned()))?)
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Joins a cluster's tags into one cell.
pub(crate) fn tags(tags: &BTreeMap<String, String>) -> String {
    tags.iter().map(|(key, value)| format!("{key}={value}")).join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_what_is_shown() {
        let rows = [["運用", "a"], ["x\ny", ""]].map(|row| row.map(String::from).to_vec());
        assert_eq!(render(&["WHO", "HOW"], &rows, Width::default()), "WHO   HOW\n運用  a\nx\\ny\n");
    }

    #[test]
    fn a_narrow_terminal_wraps_the_last_column_or_gets_paragraphs() {
        let narrow = |who: &str, how: &str| {
            render(&["WHO", "HOW"], &[vec![who.to_owned(), how.to_owned()]], Width::of_terminal(40))
        };
        let long = "a-name-that-leaves-no-room";
        let how = "by a row of aws-auth that an entry overrides";
        assert_eq!(
            narrow("ana", how),
            "WHO  HOW\nana  by a row of aws-auth that an entry\n     overrides\n"
        );
        assert_eq!(
            narrow(long, "by a row of aws-auth"),
            format!("{long}\n  how: by a row of aws-auth\n")
        );
    }
}
