//! How a command ends: its exit code, and its messages on standard error.

use std::io::Write;

use super::terminal;
use crate::app::failure::Failure;
use crate::model::text_safety::printable;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Exit {
    Clean = 0,
    Findings = 1,
    Failed = 2,
    Gaps = 3,
}

pub(super) fn complain(failure: &Failure) {
    tell(&format!("error: {failure}"));
}

/// Writes one message to standard error.
pub(super) fn tell(message: &str) {
    _ = write!(std::io::stderr(), "{}", terminal::stderr_width().lines(&printable(message)));
}
