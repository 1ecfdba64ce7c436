//! Guesses at the rows in text that does not load. A guess is shown to the user and affects a
//! finding's severity, but never counts as access.

use super::{DataKey, Row, Span};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Arn,
    Username,
    Groups,
}

/// Looks only at the words and ignores their layout, because the layout is what went wrong.
pub(super) fn guess_rows(key: DataKey, text: &str) -> Vec<Row> {
    let blank = |line| Row {
        key,
        arn: String::new(),
        username: String::new(),
        groups: Vec::new(),
        span: Span { line, ..Span::START },
        lines: line..=line,
    };
    let mut rows = Vec::new();
    let mut row = blank(1);
    let mut fields = Vec::new();
    let mut is_after_dash = false;
    for (line, word) in words(text) {
        let field = field_named(word);
        if field.is_some_and(|field| is_after_dash || fields.contains(&field)) {
            rows.push(std::mem::replace(&mut row, blank(line)));
            fields.clear();
        }
        is_after_dash = word == "-";
        match (field, fields.last()) {
            (Some(field), _) => fields.push(field),
            _ if is_after_dash || word.ends_with(':') => {}
            (_, Some(Field::Username)) if row.username.is_empty() => row.username = word.into(),
            _ if word.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("arn:")) => {
                if !row.arn.is_empty() {
                    rows.push(std::mem::replace(&mut row, blank(line)));
                    fields.clear();
                }
                row.arn = word.into();
                row.span.line = line;
            }
            (_, Some(Field::Groups)) => row.groups.push(word.into()),
            _ => {}
        }
    }
    rows.push(row);
    rows.retain(|row| !row.arn.is_empty());
    rows
}

fn field_named(word: &str) -> Option<Field> {
    match word.trim_end_matches(':').to_ascii_lowercase().as_str() {
        "rolearn" | "userarn" => Some(Field::Arn),
        "username" => Some(Field::Username),
        "groups" => Some(Field::Groups),
        _ => None,
    }
}

/// Yields each word outside a comment, with its line number.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines()).flat_map(|(line, content)| {
        let words = content.split_whitespace().take_while(|word| !word.starts_with('#'));
        let words = words.flat_map(|word| word.split(['"', '\'', ',', '[', ']']));
        // Strip the braces of a flow map, but keep those of `{{SessionName}}`.
        let bare =
            |word| if str::contains(word, "{{") { word } else { word.trim_matches(['{', '}']) };
        words.map(bare).filter(|word| !word.is_empty()).map(move |word| (line, word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_found_in_any_layout_but_not_in_comments() {
        for text in [
            "# - rolearn: arn:c\n- rolearn: arn:a\n\tusername: a:{{SessionName}}\n groups:\n- g\n- h\n\
             - groups: [i]\n  rolearn: arn:b\n username: ",
            r#"[{"rolearn":"arn:a","username":"a:{{SessionName}}","groups":["g","h"]},
                {"groups":["i"],"rolearn":"arn:b"}"#,
        ] {
            let rows = guess_rows(DataKey::Roles, text);
            let shown =
                |row: &Row| format!("{} {} {}", row.arn, row.username, row.groups.join("+"));
            let shown: Vec<_> = rows.iter().map(shown).collect();
            assert_eq!(shown, ["arn:a a:{{SessionName}} g+h", "arn:b  i"], "{text}");
        }
    }
}
