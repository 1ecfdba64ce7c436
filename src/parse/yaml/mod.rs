//! YAML as Kubernetes reads it (`gopkg.in/yaml.v2`), with positions and within limits.
//!
//! That library and `libyaml-safer` are both ports of libyaml, so they agree on broken text too.

mod compose;
mod dialect;
mod json;
mod node;
mod position;
mod scalar;
#[cfg(test)]
mod tests;

pub(crate) use json::{check_convertible, to_json};
pub(crate) use node::{Entry, Node, Value};
pub(crate) use position::{Position, Span};
pub(crate) use scalar::{Scalar, Style, Type, is_plain_string};

use compose::Composer;
use dialect::Flavor;

/// The most text in one input, as written and with its aliases expanded.
pub(crate) const MAX_BYTES: usize = 8 << 20;
/// The most scalars, lists and maps in one input, with its aliases expanded.
pub(crate) const MAX_VALUES: usize = 250_000;
/// The deepest nesting of lists and maps.
pub(crate) const MAX_DEPTH: usize = 64;
/// The most values that aliases may stand for, for each value written out. Go has the same limit.
pub(crate) const MAX_ALIAS_RATIO: usize = 99;

/// We stopped reading, so we cannot say what the text holds.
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
    fn new(span: Span, problem: impl Into<String>) -> Self {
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

/// What Go's `yaml.Unmarshal` reads, which stops without complaint after one document.
#[derive(Debug)]
pub(crate) struct FirstDocument {
    pub root: Option<Node>,
    /// Where the text that it never reads begins.
    pub ignored: Option<Span>,
}

pub(crate) fn first_document(text: &str) -> Result<FirstDocument, Error> {
    dialect::read(text, Flavor::Yaml, |composer| {
        let root = composer.document()?;
        let ignored = if root.is_some() { composer.next_content() } else { None };
        Ok(FirstDocument { root, ignored })
    })
}

/// The documents of a YAML or JSON file, without the empty ones.
pub(crate) fn documents(text: &str) -> Result<Vec<Node>, Error> {
    dialect::read(text, Flavor::of_file(text), |composer: &mut Composer| {
        let mut documents = Vec::new();
        while let Some(root) = composer.document()? {
            if !root.is_null() {
                documents.push(root);
            }
        }
        Ok(documents)
    })
}

/// [`documents`], converted as Kubernetes tools convert them.
pub(crate) fn documents_as_json(text: &str) -> Result<Vec<serde_json::Value>, Error> {
    let convert = |root: &Node| check_convertible(root).map(|()| to_json(root));
    Ok(documents(text)?.iter().map(convert).collect::<Result<_, _>>()?)
}
