//! Writes shell and HCL, quoted so that a name read from a cluster can never run as code.

pub(crate) mod hcl;
pub(crate) mod shell;

use crate::model::Width;
use crate::model::text_safety::printable;

/// Wraps prose for a [`comment`] at a fixed width, whatever the width of the terminal.
pub(crate) fn paragraph(lead: &str, text: &str) -> String {
    Width::default().hang(98, lead, lead.len(), &printable(text))
}

/// Turns text into a comment that is valid in shell, HCL and YAML.
pub(crate) fn comment(text: &str) -> String {
    text.lines().map(|line| format!("# {}", printable(line)).trim_end().to_owned() + "\n").collect()
}
