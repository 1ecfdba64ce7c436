//! The limits on YAML input, and the errors of reading it.

use super::Span;

/// One input may hold this much text, both as written and with its aliases expanded.
pub(crate) const MAX_BYTES: usize = 8 << 20;
/// One input may hold this many scalars, lists and maps, with its aliases expanded.
pub(crate) const MAX_VALUES: usize = 250_000;
/// Lists and maps may be nested this deep.
pub(crate) const MAX_DEPTH: usize = 64;
/// Aliases may stand for this many values for each value written out. Go has the same limit.
pub(crate) const MAX_ALIAS_RATIO: usize = 99;

/// Reading stopped at a limit, so the content of the text is unknown.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum OverLimit {
    #[error("the {what} is larger than the limit of {} MiB; {fix}", limit >> 20)]
    Size { what: &'static str, limit: usize, fix: &'static str },
    #[error("the YAML holds more than the limit of {MAX_VALUES} values; remove what is not needed")]
    Values,
    #[error("the YAML is nested deeper than the limit of {MAX_DEPTH} levels; flatten it")]
    Depth,
    #[error(
        "YAML aliases expand past the limit ({MAX_ALIAS_RATIO} times what is written, \
         {MAX_VALUES} values or {} MiB); write the values out",
        MAX_BYTES >> 20
    )]
    Aliases,
    #[error("{0} is past the limit of what this program reads; quote the value or remove it")]
    Syntax(&'static str),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {}, column {}: {problem}", span.line, span.column)]
pub(crate) struct SyntaxError {
    pub span: Span,
    pub problem: String,
}

impl SyntaxError {
    pub(super) fn new(span: Span, problem: impl Into<String>) -> Self {
        Self { span, problem: problem.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("invalid YAML at {0}")]
    Syntax(#[from] SyntaxError),
    #[error(transparent)]
    OverLimit(#[from] OverLimit),
}
