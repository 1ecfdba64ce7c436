//! Finds the width to wrap text at, for standard output and standard error.

use terminal_size::terminal_size_of;

use crate::model::Width;

pub(super) fn stdout_width() -> Width {
    width(terminal_size_of(std::io::stdout()))
}

pub(super) fn stderr_width() -> Width {
    width(terminal_size_of(std::io::stderr()))
}

/// The `COLUMNS` variable overrides the terminal's size. It also applies when the output is piped,
/// for example to a pager.
fn width(size: Option<(terminal_size::Width, terminal_size::Height)>) -> Width {
    let chosen = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let columns = chosen.filter(|columns| *columns > 0).or(size.map(|(width, _)| width.0.into()));
    columns.map_or_else(Width::default, Width::of_terminal)
}
