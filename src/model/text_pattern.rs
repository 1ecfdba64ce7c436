//! Text that a user wrote to match a name, with or without wildcards.

use std::fmt;

use wildmatch::WildMatch;

/// `*` stands for any text, and `?` for any one character.
pub(crate) const WILDCARDS: [char; 2] = ['*', '?'];

/// Matches a whole text.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TextPattern {
    text: String,
    wildcards: Option<WildMatch>,
    ignores_case: bool,
}

impl TextPattern {
    pub(crate) fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), wildcards: None, ignores_case: false }
    }

    pub(crate) fn with_wildcards(text: &str) -> Self {
        Self { wildcards: Some(WildMatch::new(text)), ..Self::literal(text) }
    }

    /// Takes wildcards, and matches in upper and lower case alike.
    pub(crate) fn in_any_case(text: &str) -> Self {
        Self { ignores_case: true, ..Self::with_wildcards(&lowercase(text)) }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether the pattern stands for just one text.
    pub(crate) fn is_exact(&self) -> bool {
        self.wildcards.is_none() || !self.text.contains(WILDCARDS)
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        match &self.wildcards {
            Some(pattern) if self.ignores_case => pattern.matches(&lowercase(text)),
            Some(pattern) => pattern.matches(text),
            None => self.text == text,
        }
    }
}

/// Unlike `str::to_lowercase`, this treats a letter the same whether or not a `*` follows.
fn lowercase(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}

impl fmt::Display for TextPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
