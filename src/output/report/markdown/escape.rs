//! Escapes untrusted text for GitHub's Markdown.
//!
//! A backslash does not stop GitHub from making a mention, an issue link or an emoji. Only code
//! formatting does. So anything that is not a plain word is formatted as code, which also suits
//! ARNs.

use itertools::Itertools;

use crate::model::text_safety::printable;
use crate::output::report::wording::enclosed;

const BACKTICK: &str = r"\u{60}";

/// Makes a sentence safe for a paragraph or a table cell. Pairs of backticks still mark code.
pub(super) fn prose(text: &str) -> String {
    let words = |text: &str| text.split(' ').map(word).join(" ");
    // An empty code span would print nothing, and the plain words around it would join into a link.
    let text = text.trim_matches(' ').replace("``", &BACKTICK.repeat(2));
    let parts = enclosed(&text, "`");
    parts.map(|(part, is_code)| if is_code { code(part) } else { words(part) }).collect()
}

/// Formats a word as code, apart from the punctuation around it, unless it is a plain word or a
/// short number.
fn word(word: &str) -> String {
    let opened = word.trim_start_matches(['(', '"']);
    let core = opened.trim_end_matches([')', '"', '.', ',', ';', ':']);
    let is_number = core.chars().all(|c| c.is_ascii_digit()) && core.len() < 7;
    let is_word = core.starts_with(|c: char| c.is_ascii_alphabetic())
        && core.chars().all(|c| c.is_ascii_alphabetic() || c == '-' || c == '\'');
    // GitHub makes a link of `www.` and whatever follows, even the start of a code span.
    if is_number || (is_word && !core.eq_ignore_ascii_case("www")) {
        return word.to_owned();
    }
    format!("{}{}{}", &word[..word.len() - opened.len()], code(core), &opened[core.len()..])
}

/// Returns a code span. A backtick would end the span and a `|` would end its table cell, so both
/// are written as escapes.
pub(super) fn code(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("`{}`", printable(text).replace('`', BACKTICK).replace('|', r"\u{7c}"))
}

/// Returns a fenced block that none of its lines can close, or nothing if there are no lines.
pub(super) fn code_block(lines: &[impl AsRef<str>]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let body = lines.iter().map(|line| printable(line.as_ref())).join("\n");
    let body = if body.contains("```") { body.replace('`', BACKTICK) } else { body };
    format!("```text\n{body}\n```\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_stay_readable() {
        assert_eq!(
            prose("The row's 2 groups (system:masters) go at the next `terraform apply`."),
            "The row's 2 groups (`system:masters`) go at the next `terraform apply`."
        );
    }

    #[test]
    fn what_github_would_act_on_becomes_code() {
        for text in
            ["@org/team", "#12", "GH-12", "www.example.com", "https://example.com", "<b>", "*a*"]
        {
            assert_eq!(prose(text), format!("`{text}`"));
        }
        assert_eq!(prose("[a](b)"), "`[a](b`)");
        assert_eq!(prose("a|b `@c"), r"`a\u{7c}b` `\u{60}@c`");
    }

    #[test]
    fn backticks_in_a_name_cannot_join_plain_words_into_a_link() {
        assert_eq!(prose("www.``example.``com"), r"`www.\u{60}\u{60}example.\u{60}\u{60}com`");
        assert_eq!(prose(":``warning:"), r"`:\u{60}\u{60}warning`:");
        assert_eq!(prose("www.`example.com @a`"), "`www`.`example.com @a`");
    }

    #[test]
    fn a_block_cannot_be_closed_from_inside() {
        assert_eq!(code_block(&["```", "@a"]), "```text\n\\u{60}\\u{60}\\u{60}\n@a\n```\n\n");
    }
}
