//! A report as the user gets it.

use serde_json::Value;

use crate::model::report::Report;
use crate::output::report::{Format, render};

/// The text report, without its colours.
pub(crate) fn text(report: &Report) -> String {
    let coloured = rendered(report, Format::Text);
    let mut pieces = coloured.split("\u{1b}[");
    let start = pieces.next().unwrap();
    let rest = pieces.map(|piece| piece.split_once('m').unwrap().1);
    std::iter::once(start).chain(rest).collect()
}

pub(crate) fn json(report: &Report) -> Value {
    serde_json::from_str(&rendered(report, Format::Json)).unwrap()
}

fn rendered(report: &Report, format: Format) -> String {
    let mut out = Vec::new();
    render(report, format, &[], &mut out).unwrap();
    String::from_utf8(out).unwrap()
}
