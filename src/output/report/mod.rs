//! Writes the report of an audit. Each format has its own module.

mod csv;
mod excerpt;
mod grouping;
mod html;
mod markdown;
mod rule_doc;
mod sarif;
#[cfg(test)]
mod tests;
mod text;
mod wording;

pub(crate) use rule_doc::RuleDoc;

use std::io::{self, BufWriter, Write};

use super::json::{v1, write_json};
use crate::model::report::Report;
use crate::model::{Width, word_enum};

word_enum! { "lowercase",
    pub(crate) enum Format {
        Text,
        Json,
        Sarif,
        Csv,
        Markdown,
        Html,
    }
}

/// How the text report is laid out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layout {
    pub width: Width,
    /// Whether a report on several clusters lists every finding, and not only the leading causes.
    pub lists_all: bool,
}

/// Streams a sorted report to `out`. The text format always has colours, which the caller strips if
/// they are not wanted.
pub(crate) fn render(
    report: &Report,
    format: Format,
    rules: &[RuleDoc],
    layout: Layout,
    out: &mut dyn Write,
) -> io::Result<()> {
    let out = &mut BufWriter::new(out);
    match format {
        Format::Text => text::write(report, layout.width, layout.lists_all, out),
        Format::Json => write_json(&v1::Report::from(report), out),
        Format::Sarif => sarif::write(report, rules, out),
        Format::Csv => csv::write(report, out),
        Format::Markdown => markdown::write(report, out),
        Format::Html => html::write(report, rules, out),
    }?;
    out.flush()
}
