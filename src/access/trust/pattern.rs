//! Compares IAM patterns with each other. In a pattern, `*` is any text and `?` is any character.

use wildmatch::WildMatch;

pub(super) fn is_exact(pattern: &str) -> bool {
    !pattern.contains(['*', '?'])
}

/// Whether `wide` matches every text that `narrow` matches. When in doubt, the answer is no.
pub(super) fn covers(wide: &str, narrow: &str) -> bool {
    // `narrow` is matched as plain text. A `?` in `wide` would then wrongly match its `*`.
    wide == narrow
        || (!(wide.contains('?') && narrow.contains('*')) && WildMatch::new(wide).matches(narrow))
}

/// Whether some text matches both patterns.
pub(super) fn overlap(first: &str, second: &str) -> bool {
    let second: Vec<_> = second.chars().collect();
    // `row[n]` says whether some text matches both the part of `first` read so far and the first
    // `n` characters of `second`.
    let mut row = vec![true];
    for character in &second {
        row.push(row[row.len() - 1] && *character == '*');
    }
    for own in first.chars() {
        let mut next = vec![row[0] && own == '*'];
        for (index, other) in second.iter().enumerate() {
            next.push(if own == '*' || *other == '*' {
                row[index + 1] || next[index]
            } else {
                row[index] && (own == *other || own == '?' || *other == '?')
            });
        }
        row = next;
    }
    row[second.len()]
}

#[cfg(test)]
mod tests {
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
        let patterns = words("ab*?", 3);
        let texts = words("ab", 6);
        let matched =
            |pattern| texts.iter().map(|text| WildMatch::new(pattern).matches(text)).collect();
        let matched: Vec<Vec<bool>> = patterns.iter().map(|pattern| matched(pattern)).collect();
        for (a, by_a) in patterns.iter().zip(&matched) {
            for (b, by_b) in patterns.iter().zip(&matched) {
                let mut pairs = by_a.iter().zip(by_b);
                assert_eq!(overlap(a, b), pairs.clone().any(|(a, b)| *a && *b), "{a} {b}");
                assert!(!covers(a, b) || pairs.all(|(a, b)| *a || !*b), "{a} {b}");
            }
        }
    }
}
