//! Tables: aligned columns for the terminal, and CSV for a spreadsheet.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::iter;

use textwrap::core::display_width;

use crate::model::text_safety::{printable, spreadsheet_safe};

const GUTTER: usize = 2;

/// One line for the headers and one for each row, each ending in a newline.
pub(crate) fn render(headers: &[&str], rows: &[Vec<String>]) -> String {
    let lines: Vec<Vec<Cow<'_, str>>> =
        iter::once(headers.iter().map(|header| printable(header)).collect())
            .chain(rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()))
            .collect();
    let columns = lines.iter().map(Vec::len).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns)
        .map(|column| {
            let cells = lines.iter().filter_map(|line| line.get(column));
            cells.map(|cell| display_width(cell)).max().unwrap_or(0)
        })
        .collect();

    let mut table = String::new();
    for cells in &lines {
        let mut line = String::new();
        for (cell, width) in cells.iter().zip(&widths) {
            line.push_str(cell);
            line.extend(iter::repeat_n(' ', width - display_width(cell) + GUTTER));
        }
        table.push_str(line.trim_end());
        table.push('\n');
    }
    table
}

/// CSV in which no cell is a formula.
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

/// A cluster's tags as one cell.
pub(crate) fn tags(tags: &BTreeMap<String, String>) -> String {
    tags.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_what_is_shown() {
        let rows = [["運用", "a"], ["x\ny", ""]].map(|row| row.map(String::from).to_vec());
        assert_eq!(render(&["WHO", "HOW"], &rows), "WHO   HOW\n運用  a\nx\\ny\n");
    }
}
