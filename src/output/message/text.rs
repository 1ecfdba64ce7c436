//! Fits outside text to a destination's limits. Text that is cut ends in `...`.
//!
//! Our limits count bytes. A destination may count characters, which are never more.

use crate::model::text_safety::{CUT, clip, printable};

/// Returns `text` as one printable line of at most `limit` bytes.
pub(crate) fn line(text: &str, limit: usize) -> String {
    clip(&printable(&clip(text, limit)), limit)
}

/// Whether [`line`] would cut `text`.
pub(super) fn is_too_long(text: &str, limit: usize) -> bool {
    text.len() > limit || printable(text).len() > limit
}

/// Escapes the three characters with which Slack writes mentions and links.
pub(super) fn entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Cuts the output of [`entities`] to `limit` bytes, and never in the middle of an entity.
pub(super) fn clip_entities(text: &str, limit: usize) -> String {
    let clipped = clip(text, limit);
    match clipped.rsplit_once('&') {
        Some((whole, last)) if !last.contains(';') => format!("{whole}{CUT}"),
        _ => clipped,
    }
}

/// Replaces with a look-alike each character that Slack or Teams would read as a mention, a link or
/// a style. Amazon Q offers no plain text, and Slack's markup has no escape character.
pub(super) fn disarm_markup(text: &str) -> String {
    let text = entities(text).replace("://", ":\u{2215}\u{2215}").replace("](", "] (");
    let mut shown = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let inside_word = shown.ends_with(char::is_alphanumeric)
            && characters.peek().is_some_and(|next| next.is_alphanumeric());
        shown.push(match character {
            '@' => '\u{ff20}',
            '*' => '\u{2217}',
            '~' => '\u{223c}',
            '`' => '\'',
            '_' if !inside_word => '\u{ff3f}',
            other => other,
        });
    }
    shown
}
