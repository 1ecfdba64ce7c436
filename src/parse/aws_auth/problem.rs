//! What does not load, or is probably a mistake, in the text of aws-auth.

use super::{Row, Span};

pub(super) const NO_USERNAME: &str = "no-username";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loss {
    /// The key holds rows, or what was meant as rows, but none loads.
    WholeKey,
    /// Some rows, or what was meant as rows, do not load.
    Rows,
    /// Some of the text is ignored, or may not mean what it seems to.
    Part,
}

/// The text in which a span counts its lines and columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Frame {
    DataKey,
    /// The manifest around the data.
    File,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Problem {
    pub loss: Loss,
    /// As written, so possibly misspelt.
    pub data_key: String,
    pub span: Span,
    pub frame: Frame,
    /// The loaded row that it concerns.
    pub arn: Option<String>,
    /// Distinguishes the problems of one row or key, whatever the layout: `unknown-field:group`.
    pub tag: String,
    /// What is wrong, and the likely cause.
    pub message: String,
    pub fix: String,
    /// What seem to be the rows that it keeps from loading.
    pub lost: Vec<Row>,
}

impl Problem {
    /// Whether a row is written and does not load, so that a repair would give someone access.
    pub(crate) fn hides_rows(&self) -> bool {
        self.loss != Loss::Part
    }

    pub(crate) fn is_missing_username(&self) -> bool {
        self.tag == NO_USERNAME
    }
}

/// A problem before it is known whether anything else in its key loads.
pub(super) struct Mistake {
    pub span: Span,
    pub arn: Option<String>,
    pub tag: String,
    pub message: String,
    pub fix: String,
    pub loses_rows: bool,
}

impl Mistake {
    pub(super) fn new(
        span: Span,
        tag: impl Into<String>,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        let (tag, message, fix) = (tag.into(), message.into(), fix.into());
        Self { span, arn: None, tag, message, fix, loses_rows: false }
    }

    pub(super) fn losing_rows(self) -> Self {
        Self { loses_rows: true, ..self }
    }

    pub(super) fn into_problem(self, loss: Loss, data_key: &str) -> Problem {
        let Self { span, arn, tag, message, fix, .. } = self;
        let (data_key, frame) = (data_key.to_owned(), Frame::DataKey);
        Problem { loss, data_key, span, frame, arn, tag, message, fix, lost: Vec::new() }
    }

    pub(super) fn into_file_problem(self, loss: Loss, data_key: &str) -> Problem {
        Problem { frame: Frame::File, ..self.into_problem(loss, data_key) }
    }
}
