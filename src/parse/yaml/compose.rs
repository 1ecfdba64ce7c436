//! Builds trees from the parser's events, and stops as soon as a limit is passed.

use std::collections::HashMap;
use std::io::BufReader;
use std::rc::Rc;

use libyaml_safer::{Encoding, Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};

use super::dialect::{Flavor, ParserInput};
use super::error::{Error, MAX_ALIAS_RATIO, MAX_BYTES, MAX_DEPTH, MAX_VALUES, OverLimit};
use super::position::Cursor;
use super::{MapEntry, Node, Position, Scalar, Span, Style, SyntaxError, Value};

/// Go reads this far ahead. It does not notice a forbidden character that lies further than this
/// past the end of the first document.
const READ_AHEAD_BYTES: usize = 512;
/// Go applies the alias ratio only to documents with more values than this.
const SMALL_DOCUMENT_VALUES: usize = 1000;

/// Why the composer stopped: the parser failed, or the composer itself refused the text.
pub(super) enum Stop {
    Parser(libyaml_safer::Error),
    Refused(Error),
}

impl From<OverLimit> for Stop {
    fn from(limit: OverLimit) -> Self {
        Self::Refused(limit.into())
    }
}

fn invalid(at: Position, problem: impl Into<String>) -> Stop {
    Stop::Refused(SyntaxError::new(at.span(), problem).into())
}

/// A finished node that has an anchor, and what each alias of the node counts toward the limits.
struct Anchored {
    value: Rc<Value>,
    values: usize,
    bytes: usize,
    height: usize,
}

pub(super) struct Composer<'a> {
    source: &'a ParserInput<'a>,
    parser: Parser<BufReader<&'a [u8]>>,
    cursor: Cursor<'a>,
    /// An anchor maps to `None` until its node is complete.
    anchors: HashMap<String, Option<Anchored>>,
    /// The number of values that the text spells out.
    written_values: usize,
    /// The number of values so far, with aliases expanded.
    values: usize,
    /// The size of the scalars so far, with aliases expanded.
    bytes: usize,
    /// Whether to turn `!Name value` into a map from `!Name` to the value. Go ignores such tags.
    pub keeps_tags: bool,
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: usize,
    in_brackets: bool,
}

impl<'a> Composer<'a> {
    pub(super) fn new(source: &'a ParserInput<'a>, input: &'a str) -> Self {
        let mut parser = Parser::new();
        parser.set_encoding(Encoding::Utf8);
        parser.set_input(BufReader::with_capacity(READ_AHEAD_BYTES, input.as_bytes()));
        Self {
            source,
            parser,
            cursor: source.cursor(),
            anchors: HashMap::new(),
            written_values: 0,
            values: 0,
            bytes: 0,
            keeps_tags: false,
        }
    }

    fn event(&mut self) -> Result<Event, Stop> {
        self.parser.parse().map_err(Stop::Parser)
    }

    /// Returns the root of the next document, or `None` at the end of the text.
    pub(super) fn document(&mut self) -> Result<Option<Node>, Stop> {
        self.anchors.clear();
        loop {
            let event = self.event()?;
            match event.data {
                EventData::StreamEnd => return Ok(None),
                EventData::DocumentStart { version_directive: Some(version), .. }
                    if version.minor != 1 =>
                {
                    let start = self.cursor.seek(event.start_mark.index);
                    return Err(invalid(start, "only YAML 1.1 is understood"));
                }
                EventData::StreamStart { .. } | EventData::DocumentStart { .. } => {}
                _ => {
                    let (root, _) = self.node(event, Nesting::default())?;
                    self.event()?;
                    return Ok(Some(root));
                }
            }
        }
    }

    /// Finds the next text that is neither a comment nor an empty document.
    pub(super) fn next_content(&mut self) -> Option<Span> {
        let mark = loop {
            match self.parser.parse() {
                Ok(event) => match event.data {
                    EventData::StreamEnd => return None,
                    EventData::DocumentStart { .. } | EventData::DocumentEnd { .. } => {}
                    EventData::Scalar { value, .. } if value.is_empty() => {}
                    _ => break Some(event.start_mark),
                },
                Err(error) => break error.problem_mark(),
            }
        };
        Some(self.cursor.seek(mark.map_or(0, |mark| mark.index)).span())
    }

    /// Builds the node that `event` opens. Also returns how many levels of lists and maps the node
    /// has.
    fn node(&mut self, event: Event, nesting: Nesting) -> Result<(Node, usize), Stop> {
        let start = self.cursor.seek(event.start_mark.index);
        let values_before = self.values;
        let bytes_before = self.bytes;
        self.written_values += 1;
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(OverLimit::Values.into());
        }
        let kept_tag = if self.keeps_tags { local_tag(&event) } else { None };
        let (anchor, value, height, end) = match event.data {
            EventData::Alias { anchor } => {
                let (value, height) = self.alias(&anchor, start, nesting)?;
                let end = self.cursor.seek(event.end_mark.index);
                return Ok((Node { start, end, value }, height));
            }
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let style = style_of(style);
                let (from, to) = (event.start_mark.index, event.end_mark.index);
                self.check_scalar(&value, style, nesting, from, to)
                    .map_err(|problem| invalid(start, problem))?;
                let text = self.source.restore(value, style, to);
                self.bytes += text.len();
                self.open(anchor.as_ref());
                let end = self.cursor.seek_end(to).max(start);
                (anchor, Value::Scalar(Scalar::new(text, tag.as_deref(), style)), 0, end)
            }
            EventData::SequenceStart { anchor, style, .. } => {
                self.open(anchor.as_ref());
                let (items, height, end) = self.children(nesting, style == SequenceStyle::Flow)?;
                (anchor, Value::List(items), height, end)
            }
            EventData::MappingStart { anchor, style, .. } => {
                self.open(anchor.as_ref());
                let (nodes, height, end) = self.children(nesting, style == MappingStyle::Flow)?;
                let mut nodes = nodes.into_iter();
                let entry = || Some(MapEntry { key: nodes.next()?, value: nodes.next()? });
                (anchor, Value::Map(std::iter::from_fn(entry).collect()), height, end)
            }
            _ => return Err(invalid(start, "did not find expected node content")),
        };
        let mut value = Rc::new(value);
        if let Some(tag) = kept_tag {
            let key = Rc::new(Value::Scalar(Scalar::new(tag, None, Style::SingleQuoted)));
            let [key, tagged] = [key, value].map(|value| Node { start, end, value });
            value = Rc::new(Value::Map(vec![MapEntry { key, value: tagged }]));
        }
        // If a child reused this anchor's name, the name goes on referring to the child.
        if let Some(slot @ None) = anchor.and_then(|name| self.anchors.get_mut(&name)) {
            let values = self.values - values_before;
            let bytes = self.bytes - bytes_before;
            *slot = Some(Anchored { value: Rc::clone(&value), values, bytes, height });
        }
        Ok((Node { start, end, value }, height))
    }

    fn open(&mut self, anchor: Option<&String>) {
        self.anchors.extend(anchor.map(|name| (name.clone(), None)));
    }

    fn children(
        &mut self,
        outer: Nesting,
        in_brackets: bool,
    ) -> Result<(Vec<Node>, usize, Position), Stop> {
        let nesting = Nesting { depth: outer.depth + 1, in_brackets };
        if nesting.depth > MAX_DEPTH {
            return Err(OverLimit::Depth.into());
        }
        let mut children = Vec::<Node>::new();
        let mut tallest = 0;
        loop {
            let event = self.event()?;
            if matches!(event.data, EventData::SequenceEnd | EventData::MappingEnd) {
                // The end event of an indented block lies at the next content, after any comments.
                // So the block is taken to end with its last child.
                let end = match children.last() {
                    Some(last) if !in_brackets => last.end,
                    _ => self.cursor.seek_end(event.end_mark.index),
                };
                children.shrink_to_fit();
                return Ok((children, tallest + 1, end));
            }
            let (child, height) = self.node(event, nesting)?;
            children.push(child);
            tallest = tallest.max(height);
        }
    }

    fn alias(
        &mut self,
        name: &str,
        at: Position,
        nesting: Nesting,
    ) -> Result<(Rc<Value>, usize), Stop> {
        let anchored = match self.anchors.get(name) {
            Some(Some(anchored)) => anchored,
            Some(None) => return Err(invalid(at, "an anchor's value contains itself")),
            None => return Err(invalid(at, "`*` refers to an unknown anchor")),
        };
        self.values += anchored.values;
        self.bytes += anchored.bytes;
        let mostly_aliases = self.values > SMALL_DOCUMENT_VALUES
            && self.values - self.written_values > self.written_values * MAX_ALIAS_RATIO;
        if mostly_aliases || self.values > MAX_VALUES || self.bytes > MAX_BYTES {
            return Err(OverLimit::Aliases.into());
        }
        if nesting.depth + anchored.height > MAX_DEPTH {
            return Err(OverLimit::Depth.into());
        }
        Ok((Rc::clone(&anchored.value), anchored.height))
    }

    /// Refuses the syntax that libyaml began to accept only after it was ported to Go.
    fn check_scalar(
        &self,
        text: &str,
        style: Style,
        nesting: Nesting,
        from: u64,
        to: u64,
    ) -> Result<(), &'static str> {
        let written = || self.source.parsed.get(from.try_into().ok()?..to.try_into().ok()?);
        match style {
            Style::Plain if nesting.in_brackets && text.contains('?') => {
                Err("`?` needs quotes inside brackets")
            }
            Style::DoubleQuoted
                if self.source.flavor == Flavor::Yaml
                    && written().is_some_and(has_escaped_slash) =>
            {
                Err("found the unknown escape `\\/`")
            }
            _ => Ok(()),
        }
    }
}

fn local_tag(event: &Event) -> Option<String> {
    let (EventData::Scalar { tag, .. }
    | EventData::SequenceStart { tag, .. }
    | EventData::MappingStart { tag, .. }) = &event.data
    else {
        return None;
    };
    tag.clone().filter(|tag| tag.starts_with('!') && tag != "!")
}

fn has_escaped_slash(written: &str) -> bool {
    written.contains("\\/") && written.replace("\\\\", "").contains("\\/")
}

fn style_of(style: ScalarStyle) -> Style {
    match style {
        ScalarStyle::SingleQuoted => Style::SingleQuoted,
        ScalarStyle::DoubleQuoted => Style::DoubleQuoted,
        ScalarStyle::Literal | ScalarStyle::Folded => Style::Block,
        _ => Style::Plain,
    }
}
