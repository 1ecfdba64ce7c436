//! Makes `libyaml-safer` agree with Go, and shields it from input that would make it panic.
//!
//! The parser sees a copy of the text in which a few characters are swapped, one for one, for
//! substitutes from a private-use plane. Scalars get the real characters back.

use libyaml_safer::ErrorKind;

use super::position::Cursor;
use super::{MAX_BYTES, OverLimit, Position, Style, SyntaxError};

const BOM: char = '\u{feff}';
const SUBSTITUTE_BOM: char = '\u{10fffb}';
const SUBSTITUTE_COLON: char = '\u{10fffc}';
const SUBSTITUTE_NOTHING: char = '\u{10fffd}';

/// Each swap costs another pass over the text, so both the number of swaps and the total bytes
/// reread are limited.
pub(super) const MAX_SWAPS: usize = 32;
pub(super) const MAX_REREAD_BYTES: usize = 1 << 20;
/// The parser searches and copies `%TAG` directives for every tag.
pub(super) const MAX_DIRECTIVE_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flavor {
    Yaml,
    /// JSON has two escapes that Go's YAML lacks: `\/` and surrogate pairs.
    Json,
}

impl Flavor {
    /// Decides by the first character, as `kubectl` does.
    pub(super) fn of_file(text: &str) -> Self {
        let is_json = text.trim_start_matches(BOM).trim_start().starts_with('{');
        if is_json { Self::Json } else { Self::Yaml }
    }
}

/// The text, and the copy of it that the parser reads.
pub(super) struct ParserInput<'a> {
    original: &'a str,
    start: Position,
    pub parsed: String,
    pub flavor: Flavor,
    has_substitutes: bool,
}

impl<'a> ParserInput<'a> {
    pub(super) fn new(text: &'a str, flavor: Flavor) -> Result<Self, OverLimit> {
        if text.len() > MAX_BYTES {
            let fix = "pass only the documents that matter";
            return Err(OverLimit::Size { what: "YAML", limit: MAX_BYTES, fix });
        }
        if text.contains("%TAG") {
            let lines = text.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']);
            let directives = lines.filter(|line| line.trim_start_matches(BOM).starts_with("%TAG"));
            if directives.map(str::len).sum::<usize>() > MAX_DIRECTIVE_BYTES {
                return Err(OverLimit::Syntax("the length of the `%TAG` directives"));
            }
        }
        let mut start = Position::START;
        let original = text.strip_prefix(BOM).inspect(|_| start.advance(BOM)).unwrap_or(text);
        // Go skips a byte order mark only at the very start.
        let mut parsed = original.replace(BOM, &SUBSTITUTE_BOM.to_string());
        parsed.push(final_break(original));
        let has_substitutes = original.contains(BOM);
        Ok(Self { original, start, parsed, flavor, has_substitutes })
    }

    pub(super) fn cursor(&self) -> Cursor<'_> {
        Cursor::new(self.original, &self.parsed, self.start)
    }

    /// Undoes the swaps in a scalar that ends at `end`.
    pub(super) fn restore(&self, mut text: String, style: Style, end: u64) -> String {
        let reaches_end = style == Style::Block && end == self.parsed.len() as u64;
        if reaches_end && text.ends_with(final_break(self.original)) {
            text.pop();
        }
        if !self.has_substitutes {
            return text;
        }
        let restore = |character| match character {
            SUBSTITUTE_BOM => Some(BOM),
            SUBSTITUTE_COLON => Some(':'),
            SUBSTITUTE_NOTHING => None,
            other => Some(other),
        };
        text.chars().filter_map(restore).collect()
    }

    /// Refuses text that already holds a substitute, raw or escaped, because [`Self::restore`]
    /// would change that character by mistake.
    pub(super) fn check_substitutes(&self) -> Result<(), OverLimit> {
        let text = self.original;
        if self.has_substitutes
            && (text.contains([SUBSTITUTE_BOM, SUBSTITUTE_COLON, SUBSTITUTE_NOTHING])
                || text.contains("\\U0010"))
        {
            return Err(OverLimit::Syntax("a private-use character beside unusual syntax"));
        }
        Ok(())
    }

    /// Whether the parser failed on a comma or a bracket in a tag.
    pub(super) fn is_odd_tag(&self, error: &libyaml_safer::Error) -> bool {
        error.context().is_some_and(|context| context.to_lowercase().contains("tag"))
            && self.split_at(error).is_some_and(|(_, rest)| rest.starts_with([',', '[', ']']))
    }

    /// The parser panics on a tag that is followed by a comma, as in `[!a, b]`. This returns a copy
    /// of the text with `@` in place of each `!` that might start such a tag. Parsing the copy is
    /// safe: `@` is an error where a tag would start, and ordinary text elsewhere.
    pub(super) fn tag_probe(&self) -> Option<String> {
        if !self.parsed.contains('!') {
            return None;
        }
        let mut probe = String::with_capacity(self.parsed.len());
        for word in self.parsed.split_inclusive([' ', '\t', '\n', '\r']) {
            let is_verbatim_tag = word.starts_with("!<") && !word.contains(">,");
            let comma = word.rfind(',').filter(|_| !is_verbatim_tag);
            let (before, after) = word.split_at(comma.unwrap_or(0));
            probe.extend(before.chars().map(|found| if found == '!' { '@' } else { found }));
            probe.push_str(after);
        }
        (probe != self.parsed).then_some(probe)
    }

    /// Whether this error, from parsing the [`Self::tag_probe`], shows a tag followed by a comma.
    pub(super) fn probe_found_tag(&self, error: &libyaml_safer::Error) -> bool {
        self.split_at(error).is_some_and(|(_, rest)| rest.starts_with('!'))
            && error.problem() == "found character that cannot start any token"
    }

    fn split_at(&self, error: &libyaml_safer::Error) -> Option<(&str, &str)> {
        self.parsed.split_at_checked(usize::try_from(error.problem_mark()?.index).ok()?)
    }

    /// Swaps the characters that the parser refused for substitutes. Returns `None` if Go refuses
    /// them too.
    pub(super) fn swap_at(&mut self, error: &libyaml_safer::Error) -> Option<()> {
        let (before, rest) = self.split_at(error)?;
        let at = before.len();
        let (range, substitute) = match error.problem() {
            "found unexpected ':'" if rest.starts_with(':') => {
                (at..at + 1, SUBSTITUTE_COLON.into())
            }
            "found unknown escape character" if rest.starts_with("\\'") => {
                (at..at + 1, SUBSTITUTE_NOTHING.into())
            }
            "found invalid Unicode character escape code" if self.flavor == Flavor::Json => {
                let pair = at.checked_sub(2)?..at + 10;
                let quoted = format!("\"{}\"", self.parsed.get(pair.clone())?);
                let character: char = serde_json::from_str(&quoted).ok()?;
                (pair, format!("{character}{}", SUBSTITUTE_NOTHING.to_string().repeat(11)))
            }
            _ => return None,
        };
        self.parsed.replace_range(range, &substitute);
        self.has_substitutes = true;
        Some(())
    }

    pub(super) fn describe(&self, error: &libyaml_safer::Error) -> SyntaxError {
        // The parser notices these two errors several lines after their cause.
        let noticed_late = ["could not find expected ':'", "found unexpected end of stream"];
        let mark = if noticed_late.contains(&error.problem()) {
            error.context_mark()
        } else {
            error.problem_mark()
        };
        let offset = if error.kind() == ErrorKind::Reader {
            self.parsed.find(is_forbidden).map(|offset| offset as u64)
        } else {
            mark.map(|mark| mark.index)
        };
        let mut cursor = self.cursor();
        let position = match offset {
            Some(offset) if offset < self.parsed.len() as u64 => cursor.seek(offset),
            _ => cursor.seek_end(u64::MAX),
        };
        SyntaxError::new(position.span(), error.problem())
    }
}

/// Returns a line break to append to the text, because the parser panics if the input ends inside a
/// block scalar or an escape. Unlike a line feed, this break can be told from the text's own, and
/// so removed again.
fn final_break(text: &str) -> char {
    if text.contains('\u{2028}') { '\u{2029}' } else { '\u{2028}' }
}

fn is_forbidden(character: char) -> bool {
    (character.is_control() && !matches!(character, '\t' | '\n' | '\r' | '\u{85}'))
        || matches!(character, '\u{fffe}' | '\u{ffff}')
}
