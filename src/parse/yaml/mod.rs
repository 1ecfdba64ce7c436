//! Reads YAML as Kubernetes does (`gopkg.in/yaml.v2`), keeps positions, and enforces limits.
//!
//! That library and `libyaml-safer` are both ports of libyaml, so they agree on broken text too.

mod compose;
mod dialect;
mod error;
mod json;
mod node;
mod position;
mod read;
mod scalar;
#[cfg(test)]
mod tests;

pub(crate) use error::{Error, MAX_BYTES, OverLimit, SyntaxError};
pub(crate) use json::{check_convertible, to_json};
pub(crate) use node::{MapEntry, Node, Value};
pub(crate) use position::{Position, Span};
pub(crate) use read::{documents, documents_as_json, first_document};
pub(crate) use scalar::{Scalar, Style, Type, is_plain_string};
