//! Writes what users and their programs read: reports, alert messages and the public JSON.

mod causes;
mod guardrails;
pub(crate) mod history;
pub(crate) mod json;
pub(crate) mod message;
pub(crate) mod migration;
mod ranking;
pub(crate) mod report;
pub(crate) mod review;
mod revocation;
mod roster;
pub(crate) mod summary;
pub(crate) mod table;
mod who;

pub(crate) use json::write_json;

use std::io::{self, Write};

use crate::model::Width;

/// Wraps the lines that `fill` writes to the terminal's width. `fill` must not write a shell
/// command, because wrapping would break it.
fn write_fitted(
    width: Width,
    out: &mut dyn Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut text = Vec::new();
    fill(&mut text)?;
    out.write_all(width.lines(&String::from_utf8_lossy(&text)).as_bytes())
}
