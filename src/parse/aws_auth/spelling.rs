//! Quotes a value for a message, and finds the name that a misspelling stands for.

/// A message quotes at most this many characters of a value.
const MAX_QUOTED: usize = 120;

/// Shortens a value, and escapes its invisible characters.
pub(super) fn excerpt(text: &str) -> String {
    let mut shown = String::new();
    for (count, character) in text.chars().enumerate() {
        match character {
            _ if count == MAX_QUOTED => return shown + "…",
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

pub(super) fn quote(text: &str) -> String {
    format!("`{}`", excerpt(text))
}

/// Returns the name that `written` is probably a typo of, ignoring case and punctuation.
pub(super) fn nearest(written: &str, names: &[&'static str]) -> Option<&'static str> {
    let letters = written.chars().take(MAX_QUOTED).filter(char::is_ascii_alphanumeric);
    let letters = letters.collect::<String>().to_ascii_lowercase();
    let close = names.iter().filter(|name| name.len().abs_diff(letters.len()) <= 2);
    let scored = close.map(|name| (strsim::osa_distance(&letters, &name.to_lowercase()), *name));
    scored.filter(|(distance, name)| *distance <= name.len().min(6) / 3).min().map(|(_, name)| name)
}
