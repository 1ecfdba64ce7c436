//! Text that a user wrote to match a name, with or without wildcards.

use std::fmt;

use wildmatch::WildMatch;

/// Matches a whole text, and is case-sensitive.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct TextPattern {
    text: String,
    wildcards: Option<WildMatch>,
}

impl TextPattern {
    pub(crate) fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), wildcards: None }
    }

    /// `*` stands for any text, and `?` for any one character.
    pub(crate) fn with_wildcards(text: &str) -> Self {
        Self { text: text.to_owned(), wildcards: Some(WildMatch::new(text)) }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        self.wildcards.as_ref().map_or_else(|| self.text == text, |pattern| pattern.matches(text))
    }
}

impl fmt::Display for TextPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
