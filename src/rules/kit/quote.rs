//! Quotes the lines that a finding points at, from aws-auth or from the file that holds aws-auth.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::model::{ConfigMap, Evidence, Excerpt, Source};
use crate::parse::aws_auth::manifest::Manifest;
use crate::parse::aws_auth::{Frame, Problem, Span};

const MAX_LINES: usize = 8;
const MAX_WIDTH: usize = 200;

/// Lines are held as characters, so that taking part of a very long line is cheap.
type Lines = Vec<Vec<char>>;

pub(crate) struct Quoter<'a>(Text<'a>);

enum Text<'a> {
    Cluster { config_map: Option<&'a ConfigMap>, keys: OnceCell<BTreeMap<&'a str, Lines>> },
    File { path: &'a str, lines: Lines, manifest: &'a Manifest },
}

impl<'a> Quoter<'a> {
    pub(crate) fn new(config_map: Option<&'a ConfigMap>) -> Self {
        Self(Text::Cluster { config_map, keys: OnceCell::new() })
    }

    pub(crate) fn for_file(path: &'a str, text: &str, manifest: &'a Manifest) -> Self {
        Self(Text::File { path, lines: split(text), manifest })
    }

    pub(crate) fn file(&self) -> Option<&'a str> {
        match self.0 {
            Text::File { path, .. } => Some(path),
            Text::Cluster { .. } => None,
        }
    }

    pub(crate) fn manifest(&self) -> Option<&'a Manifest> {
        match self.0 {
            Text::File { manifest, .. } => Some(manifest),
            Text::Cluster { .. } => None,
        }
    }

    /// Builds evidence that points at `span` in the text of `key`, and shows the lines `around` it.
    pub(crate) fn quote(
        &self,
        key: &str,
        span: Span,
        around: Option<&RangeInclusive<usize>>,
        text: impl Into<String>,
    ) -> Evidence {
        let (first, last) =
            around.map_or((span.line, span.line), |lines| (*lines.start(), *lines.end()));
        let excerpt = self.excerpt(key, Frame::DataKey, span, first, last);
        Evidence { excerpt, ..Evidence::new(Source::AwsAuth, text) }
    }

    /// Builds evidence that points at a problem, and shows some lines before it.
    pub(crate) fn quote_problem(&self, problem: &Problem, lines_before: usize) -> Evidence {
        let Problem { data_key, frame, span, message, .. } = problem;
        let first = span.line.saturating_sub(lines_before).max(1);
        let excerpt = self.excerpt(data_key, *frame, *span, first, span.line);
        Evidence { excerpt, ..Evidence::new(Source::AwsAuth, message) }
    }

    fn excerpt(
        &self,
        key: &str,
        frame: Frame,
        span: Span,
        first: usize,
        last: usize,
    ) -> Option<Excerpt> {
        match &self.0 {
            Text::Cluster { config_map, keys } => {
                let data = config_map.iter().flat_map(|config_map| &config_map.data);
                let keys =
                    keys.get_or_init(|| data.map(|(name, text)| (&**name, split(text))).collect());
                keys.get(key).and_then(|lines| cut(lines, key, span, first, last))
            }
            Text::File { path, lines, manifest } => {
                let in_file = |span| match frame {
                    Frame::DataKey => manifest.locate(key, span),
                    Frame::File => span,
                };
                let line_in_file = |line| in_file(Span { line, column: 1, length: 0 }).line;
                cut(lines, key, in_file(span), line_in_file(first), line_in_file(last))
                    .map(|excerpt| Excerpt { file: Some((*path).to_owned()), ..excerpt })
            }
        }
    }
}

fn split(text: &str) -> Lines {
    text.lines().map(|line| line.chars().collect()).collect()
}

/// Takes the lines from `first` to `last`, cut down to `MAX_LINES` and `MAX_WIDTH` around `span`.
fn cut(lines: &Lines, key: &str, span: Span, first: usize, last: usize) -> Option<Excerpt> {
    // A syntax error can lie just past the last line.
    let line = span.line.max(1).min(lines.len());
    let width = lines.get(line.checked_sub(1)?)?.len();
    let column = if line < span.line { width + 1 } else { span.column.max(1) };
    let first_line = first.clamp(line.saturating_sub(MAX_LINES - 2).max(1), line);
    let count = (last.max(line) - first_line + 1).min(MAX_LINES);
    let skipped = if width > MAX_WIDTH { column.saturating_sub(20) } else { 0 };
    let window = |chars: &Vec<char>| chars.iter().skip(skipped).take(MAX_WIDTH).collect();
    Some(Excerpt {
        file: None,
        key: key.to_owned(),
        line,
        column,
        length: span.length,
        first_line,
        first_column: skipped + 1,
        lines: lines.iter().skip(first_line - 1).take(count).map(window).collect(),
    })
}
