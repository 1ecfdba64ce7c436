//! Compares IAM patterns with each other. In a pattern, `*` is any text and `?` is any character.

use std::borrow::Cow;
use std::str::Chars;

use crate::access::permissions::Decision;

/// A comparison gives up after this many steps for each character, so that its time is linear. Only
/// a pattern that nearly matches at many places takes more.
const STEPS_PER_CHARACTER: usize = 2;
const SPARE_STEPS: usize = 64;

/// How a condition compares texts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::access) enum Comparison {
    Equals,
    EqualsIgnoreCase,
    Like,
}

impl Comparison {
    pub(in crate::access) fn normalize(self, text: &str) -> Cow<'_, str> {
        if self == Self::EqualsIgnoreCase { text.to_lowercase().into() } else { text.into() }
    }
}

pub(in crate::access) fn is_exact(pattern: &str) -> bool {
    // On a long text, two searches for one character are much faster than one search for either.
    !pattern.contains('*') && !pattern.contains('?')
}

/// Whether `wide` matches every text that `narrow` matches. When in doubt, the answer is no.
pub(in crate::access) fn covers(wide: &str, narrow: &str) -> bool {
    let fits = |own, other| own == other || (own == '?' && other != '*');
    wide == narrow || matches(wide, narrow, fits) == Decision::Yes
}

/// Whether some text matches both patterns. When in doubt, the answer is yes.
pub(in crate::access) fn overlap(first: &str, second: &str) -> bool {
    let fits = |own, other| own == other || own == '?' || other == '?';
    match (first.contains('*'), second.contains('*')) {
        // Each pattern's stars can take up the middle of the other, so only the ends must agree.
        (true, true) => {
            let is_fixed = |&(own, other): &(char, char)| own != '*' && other != '*';
            let starts = first.chars().zip(second.chars()).take_while(is_fixed);
            let ends = first.chars().rev().zip(second.chars().rev()).take_while(is_fixed);
            starts.chain(ends).all(|(own, other)| fits(own, other))
        }
        (true, false) => matches(first, second, fits) != Decision::No,
        (false, _) => matches(second, first, fits) != Decision::No,
    }
}

/// Whether `wide` matches a text of which it is only known that `held` matches it.
pub(in crate::access) fn compare(wide: &str, held: &str) -> Decision {
    if is_exact(held) {
        matches(wide, held, |own, other| own == other || own == '?')
    } else if overlap(wide, held) {
        Decision::from(covers(wide, held)).max(Decision::Unknown)
    } else {
        Decision::No
    }
}

/// Whether the pattern matches the ARN. The answer is unknown if that takes a wildcard which spans
/// the ARN's fields, because IAM's documentation differs on where one may.
pub(in crate::access) fn compare_arns(pattern: &str, arn: &str) -> Decision {
    let whole = compare(pattern, arn);
    let mut fields = pattern.splitn(6, ':').zip(arn.splitn(6, ':'));
    let agree = || fields.all(|(pattern, field)| compare(pattern, field) == Decision::Yes);
    if whole == Decision::Yes && !{ agree }() { Decision::Unknown } else { whole }
}

/// Whether an item of `Resource` matches the ARN. IAM's documentation forbids a wildcard in the
/// resource's type, as in `*/prod`, and does not say what comes of one.
pub(in crate::access) fn compare_resource(pattern: &str, arn: &str) -> Decision {
    let resource = pattern.splitn(6, ':').nth(5).unwrap_or_default();
    let kind = resource.split('/').next().filter(|_| resource != "*").unwrap_or_default();
    compare_arns(pattern, arn).min(if is_exact(kind) { Decision::Yes } else { Decision::Unknown })
}

/// A made-up name that no policy mentions.
pub(in crate::access) const ANY_NAME: &str = "0f3a9c7e1b";

/// Returns one text that matches the pattern.
pub(in crate::access) fn instance_of(pattern: &str) -> String {
    pattern.replace('*', ANY_NAME).replace('?', "0")
}

/// Whether the pattern matches the text. `fits` compares a character of the pattern, other than
/// `*`, with one of the text.
fn matches(pattern: &str, text: &str, fits: impl Fn(char, char) -> bool) -> Decision {
    let steps = SPARE_STEPS + STEPS_PER_CHARACTER * (pattern.len() + text.len());
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    // The pattern after the last star, and the text after what that star has taken so far.
    let mut after_star: Option<(Chars<'_>, Chars<'_>)> = None;
    for _ in 0..steps {
        let own = pattern.next();
        if own == Some('*') {
            if pattern.as_str().is_empty() {
                return Decision::Yes;
            }
            after_star = Some((pattern.clone(), text.clone()));
            continue;
        }
        match (own, text.next(), &mut after_star) {
            (None, None, _) => return Decision::Yes,
            (Some(own), Some(other), _) if fits(own, other) => {}
            (_, None, _) | (_, _, None) => return Decision::No,
            (_, _, Some((rest, untaken))) => {
                untaken.next();
                (pattern, text) = (rest.clone(), untaken.clone());
            }
        }
    }
    Decision::Unknown
}

#[cfg(test)]
mod tests {
    use wildmatch::WildMatch;

    use super::*;

    fn words(alphabet: &str, longest: usize) -> Vec<String> {
        let longer = |words: &Vec<String>| {
            let each =
                |word: &String| alphabet.chars().map(|c| format!("{word}{c}")).collect::<Vec<_>>();
            Some(words.iter().flat_map(each).collect())
        };
        std::iter::successors(Some(vec![String::new()]), longer)
            .take(longest + 1)
            .flatten()
            .collect()
    }

    #[test]
    fn overlap_and_covers_agree_with_matching_every_short_text() {
        let patterns = words("ab*?", 4);
        let texts = words("ab", 7);
        let matched =
            |pattern| texts.iter().map(|text| WildMatch::new(pattern).matches(text)).collect();
        let matched: Vec<Vec<bool>> = patterns.iter().map(|pattern| matched(pattern)).collect();
        for (a, by_a) in patterns.iter().zip(&matched) {
            for (b, by_b) in patterns.iter().zip(&matched) {
                let mut pairs = by_a.iter().zip(by_b);
                assert_eq!(overlap(a, b), pairs.clone().any(|(a, b)| *a && *b), "{a} {b}");
                assert!(!covers(a, b) || pairs.all(|(a, b)| *a || !*b), "{a} {b}");
            }
            assert!(texts.iter().zip(by_a).all(|(text, by_a)| covers(a, text) == *by_a), "{a}");
        }
    }

    #[test]
    fn a_comparison_that_takes_too_long_is_in_doubt() {
        let pattern = format!("*{}b", "a".repeat(500));
        for text in ["a".repeat(1_000), "a".repeat(1_000) + "b"] {
            assert!(!covers(&pattern, &text) && overlap(&pattern, &text));
        }
    }
}
