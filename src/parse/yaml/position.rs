//! Positions in a text. Only a line feed ends a line, as in editors and in `str::lines`.

use std::iter::Zip;
use std::str::Chars;

/// A range within one line. Lines and columns start at 1, and columns count characters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub line: usize,
    pub column: usize,
    pub length: usize,
}

impl Span {
    pub(crate) const START: Self = Self { line: 1, column: 1, length: 1 };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub line: usize,
    pub column: usize,
    /// The number of bytes from the start of the text.
    pub offset: usize,
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1, offset: 0 };

    pub(crate) fn advance(&mut self, over: char) {
        self.offset += over.len_utf8();
        if over == '\n' {
            self.line += 1;
            self.column = 1;
        } else {
            self.column += 1;
        }
    }

    /// Returns the span up to `end`, or a span of one character if `end` is on another line.
    pub(crate) fn until(self, end: Self) -> Span {
        let length = if end.line == self.line { end.column.saturating_sub(self.column) } else { 1 };
        Span { line: self.line, column: self.column, length: length.max(1) }
    }

    pub(crate) fn span(self) -> Span {
        self.until(self)
    }
}

/// Turns the parser's offsets into positions in the original text. The cursor only moves forward,
/// so a long one-line document takes linear time.
pub(super) struct Cursor<'a> {
    characters: Zip<Chars<'a>, Chars<'a>>,
    parsed_offset: u64,
    position: Position,
    visible_end: Position,
}

impl<'a> Cursor<'a> {
    /// `parsed` must hold one character for each character of `original`, which begins at `start`.
    pub(super) fn new(original: &'a str, parsed: &'a str, start: Position) -> Self {
        let characters = original.chars().zip(parsed.chars());
        Self { characters, parsed_offset: 0, position: start, visible_end: start }
    }

    pub(super) fn seek(&mut self, parsed_offset: u64) -> Position {
        while self.parsed_offset < parsed_offset
            && let Some((original, parsed)) = self.characters.next()
        {
            self.parsed_offset += parsed.len_utf8() as u64;
            self.position.advance(original);
            if !original.is_ascii_whitespace() {
                self.visible_end = self.position;
            }
        }
        self.position
    }

    /// Moves as `seek` does, but returns the position before any trailing blanks and line breaks.
    pub(super) fn seek_end(&mut self, parsed_offset: u64) -> Position {
        self.seek(parsed_offset);
        self.visible_end
    }
}
