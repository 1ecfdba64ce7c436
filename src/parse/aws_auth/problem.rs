//! Describes text in aws-auth that does not load, or that is probably a mistake.

use super::{Row, Span};

pub(super) const NO_USERNAME: &str = "no-username";

/// How much of a data key a problem keeps from loading.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loss {
    /// The key holds rows, or text that was meant as rows, but none of them loads.
    WholeKey,
    /// Some rows, or some text that was meant as rows, do not load.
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
    /// The data key as it is written, which may be misspelt.
    pub data_key: String,
    pub span: Span,
    pub frame: Frame,
    /// The ARN of the row that has the problem, if that row loads.
    pub arn: Option<String>,
    /// Tells apart the problems of one row or key, such as `unknown-field:group`. Finding IDs are
    /// hashed from the tag, so it must never change or depend on the text's layout.
    pub tag: String,
    /// What is wrong, and the likely cause.
    pub message: String,
    pub fix: String,
    /// A guess at the rows that this problem keeps from loading.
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

/// A [`Problem`] that has no [`Loss`] yet, because that depends on whether anything else in its key
/// loads.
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
        Self {
            span,
            arn: None,
            tag: tag.into(),
            message: message.into(),
            fix: fix.into(),
            loses_rows: false,
        }
    }

    pub(super) fn losing_rows(self) -> Self {
        Self { loses_rows: true, ..self }
    }

    pub(super) fn into_problem(self, loss: Loss, data_key: &str) -> Problem {
        let Self { span, arn, tag, message, fix, .. } = self;
        let data_key = data_key.to_owned();
        Problem {
            loss,
            data_key,
            span,
            frame: Frame::DataKey,
            arn,
            tag,
            message,
            fix,
            lost: Vec::new(),
        }
    }

    pub(super) fn into_file_problem(self, loss: Loss, data_key: &str) -> Problem {
        Problem { frame: Frame::File, ..self.into_problem(loss, data_key) }
    }
}
