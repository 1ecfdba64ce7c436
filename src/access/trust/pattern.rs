//! IAM's patterns, in which `*` is any text and `?` any character, compared with each other.

use wildmatch::WildMatch;

pub(super) fn is_exact(pattern: &str) -> bool {
    !pattern.contains(['*', '?'])
}

/// Whether `wide` matches all that `narrow` does. It errs toward no.
pub(super) fn covers(wide: &str, narrow: &str) -> bool {
    // Taken as text, a `*` is matched by a `*`, but also by a `?`.
    wide == narrow
        || (!(wide.contains('?') && narrow.contains('*')) && WildMatch::new(wide).matches(narrow))
}

/// Whether some text matches both.
pub(super) fn overlap(a: &str, b: &str) -> bool {
    let b: Vec<_> = b.chars().collect();
    // For the part of `a` so far: whether it and each prefix of `b` can match the same text.
    let mut row = vec![true];
    for character in &b {
        row.push(row[row.len() - 1] && *character == '*');
    }
    for own in a.chars() {
        let mut next = vec![row[0] && own == '*'];
        for (index, other) in b.iter().enumerate() {
            next.push(if own == '*' || *other == '*' {
                row[index + 1] || next[index]
            } else {
                row[index] && (own == *other || own == '?' || *other == '?')
            });
        }
        row = next;
    }
    row[b.len()]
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
    fn both_agree_with_matching_every_short_text() {
        let (patterns, texts) = (words("ab*?", 3), words("ab", 6));
        let matched =
            |pattern| texts.iter().map(|it| WildMatch::new(pattern).matches(it)).collect();
        let matched: Vec<Vec<bool>> = patterns.iter().map(|it| matched(it)).collect();
        for (a, by_a) in patterns.iter().zip(&matched) {
            for (b, by_b) in patterns.iter().zip(&matched) {
                let mut pairs = by_a.iter().zip(by_b);
                assert_eq!(overlap(a, b), pairs.clone().any(|(a, b)| *a && *b), "{a} {b}");
                assert!(!covers(a, b) || pairs.all(|(a, b)| *a || !*b), "{a} {b}");
            }
        }
    }
}
