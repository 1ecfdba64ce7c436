//! Extracts the text of a data key, and records where each of its characters is in the file.
//!
//! Indenting, folding and wrapping change only blanks. So in every style of scalar, the nth
//! visible character of the text is the nth that the file spells out.

use crate::parse::yaml::{self, Node, Position, Span, Style};

#[derive(Debug, Clone)]
pub(super) struct SourceMap {
    whole: Span,
    /// The ranges are in the order of the text. Each one lasts until the next begins, or to the end
    /// of its line.
    runs: Vec<MappedRange>,
}

#[derive(Debug, Clone, Copy)]
struct MappedRange {
    text: Position,
    file: Position,
}

/// Returns the text of a data key's value. For a list or a map, that is the YAML in which the value
/// is written.
pub(super) fn text_of(file: &str, node: &Node) -> (String, SourceMap) {
    let written = file.get(node.start.offset..node.end.offset).unwrap_or_default();
    let (text, style) = match node.scalar() {
        _ if node.is_null() => (String::new(), None),
        Some(scalar) => (scalar.text.clone(), Some(scalar.style)),
        None => match standalone(written, node) {
            Some(text) => (text, Some(Style::Plain)),
            None => (yaml::to_json(node).to_string(), None),
        },
    };
    let mut map = SourceMap { whole: node.span(), runs: Vec::new() };
    if let Some(style) = style.filter(|_| !written.starts_with('*')) {
        let in_text = VisibleChars::new(&text, Position::START, Style::Plain);
        for (text, file) in in_text.zip(VisibleChars::new(written, node.start, style)) {
            if map.runs.last().is_none_or(|run| !run.continues_to(text, file)) {
                map.runs.push(MappedRange { text, file });
            }
        }
    }
    (text, map)
}

/// Returns a list or map as it is written, unless it needs an anchor from elsewhere in the file.
fn standalone(written: &str, node: &Node) -> Option<String> {
    let is_indented = written.starts_with(|first: char| !"[{*&!".contains(first));
    let indent = " ".repeat(if is_indented { node.start.column - 1 } else { 0 });
    let text = format!("{indent}{}\n", written.replace("\r\n", "\n"));
    let root = yaml::first_document(&text).ok()?.root?;
    (yaml::to_json(&root) == yaml::to_json(node)).then_some(text)
}

impl MappedRange {
    fn continues_to(&self, text: Position, file: Position) -> bool {
        (text.line, file.line) == (self.text.line, self.file.line)
            && text.column - self.text.column == file.column - self.file.column
    }
}

impl SourceMap {
    /// Maps every position to the node itself.
    pub(super) fn of_whole(node: &Node) -> Self {
        Self { whole: node.span(), runs: Vec::new() }
    }

    pub(super) fn locate(&self, span: Span) -> Span {
        let Some((line, column)) = self.point(span.line, span.column) else { return self.whole };
        let length = match self.point(span.line, span.column + span.length.saturating_sub(1)) {
            Some((last_line, last)) if last_line == line => last.saturating_sub(column) + 1,
            _ => 1,
        };
        Span { line, column, length }
    }

    fn point(&self, line: usize, column: usize) -> Option<(usize, usize)> {
        let next =
            self.runs.partition_point(|run| (run.text.line, run.text.column) <= (line, column));
        let near = [self.runs.get(next.saturating_sub(1)), self.runs.get(next)];
        Some(match near.into_iter().flatten().find(|run| run.text.line == line) {
            Some(run) => {
                (run.file.line, (run.file.column + column).saturating_sub(run.text.column).max(1))
            }
            None => near[0].map(|run| (run.file.line, run.file.column))?,
        })
    }
}

/// Yields the position of each visible character that a scalar spells.
struct VisibleChars<'a> {
    characters: std::str::Chars<'a>,
    position: Position,
    style: Style,
}

impl<'a> VisibleChars<'a> {
    fn new(written: &'a str, position: Position, style: Style) -> Self {
        let mut chars = Self { characters: written.chars(), position, style };
        let opening = match style {
            Style::Plain => return chars,
            Style::SingleQuoted => '\'',
            Style::DoubleQuoted => '"',
            Style::Block => '\n',
        };
        while chars.take_one().is_some_and(|character| character != opening) {}
        chars
    }

    fn take_one(&mut self) -> Option<char> {
        self.characters.next().inspect(|&character| self.position.advance(character))
    }

    /// Consumes what follows a backslash. The result need only show whether the character is a
    /// blank.
    fn take_escape(&mut self) -> Option<char> {
        let digits = match self.take_one()? {
            'x' => 2,
            'u' => 4,
            'U' => 8,
            't' | 'n' | 'r' | 'N' | 'L' | 'P' => return Some(' '),
            other => return Some(other),
        };
        let digits: String = (0..digits).filter_map(|_| self.take_one()).collect();
        Some(match u32::from_str_radix(&digits, 16).ok()? {
            // Treat the low half of a surrogate pair as a blank, so that the pair counts once.
            0xdc00..=0xdfff => ' ',
            code => char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER),
        })
    }
}

impl Iterator for VisibleChars<'_> {
    type Item = Position;

    fn next(&mut self) -> Option<Position> {
        loop {
            let position = self.position;
            let character = match (self.take_one()?, self.style) {
                ('\\', Style::DoubleQuoted) => self.take_escape()?,
                ('\'', Style::SingleQuoted) => self.take_one()?,
                (character, _) => character,
            };
            if !matches!(character, ' ' | '\t' | '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}') {
                return Some(position);
            }
        }
    }
}
