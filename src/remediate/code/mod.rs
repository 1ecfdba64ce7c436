//! Writes shell and HCL in which names from a cluster stay data.

pub(crate) mod hcl;
pub(crate) mod shell;

use crate::model::Width;
use crate::model::text_safety::printable;

/// Prose for a [`comment`], whatever the terminal.
pub(crate) fn paragraph(lead: &str, text: &str) -> String {
    Width::default().hang(98, lead, lead.len(), &printable(text))
}

/// A comment in shell, HCL and YAML alike.
pub(crate) fn comment(text: &str) -> String {
    text.lines().map(|line| format!("# {}", printable(line)).trim_end().to_owned() + "\n").collect()
}
