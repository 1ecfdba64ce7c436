//! Makes untrusted text safe to show, so that it cannot control a terminal or run as a spreadsheet
//! formula.

use std::borrow::Cow;
use std::fmt::Write as _;

/// This marks the end of a text that was cut short.
pub(crate) const CUT: &str = "...";

/// Cuts `text` to at most `limit` bytes, including the mark that shows the cut.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let (kept, _) = text.split_at(text.floor_char_boundary(limit.saturating_sub(CUT.len())));
    format!("{kept}{CUT}")
}

pub(crate) const NAMES_SHOWN: usize = 8;

/// Lists the first few names and counts the rest, as in `a, b and 3 more`.
pub(crate) fn some_of(names: &[String]) -> String {
    match names.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Escapes every character that could end a line, control a terminal, reorder text or be invisible.
///
/// Backslashes are not escaped, so applying this a second time changes nothing.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            // Writing to a `String` cannot fail.
            let _ = write!(shown, "{}", character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

pub(crate) fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{ad}' // soft hyphen
            | '\u{61c}' // Arabic letter mark
            | '\u{180e}' // Mongolian vowel separator
            | '\u{200b}'..='\u{200f}' // zero-width characters and direction marks
            | '\u{2028}'..='\u{202e}' // line separators and direction overrides
            | '\u{2060}'..='\u{206f}' // invisible operators and direction isolates
            | '\u{feff}' // byte order mark
            | '\u{fff9}'..='\u{fffb}' // annotation marks
            | '\u{e0000}'..='\u{e007f}' // tags
        )
}

/// Spreadsheets start a formula at these characters. Some also do so at the full-width forms.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
/// A spreadsheet that splits lines at one of these ignores the quotes around a cell, so the text
/// after it starts a new cell. Quotes do protect a comma, and [`printable`] spells out a tab.
const OTHER_SEPARATORS: [char; 2] = [';', '|'];

/// Makes a cell printable, and stops a spreadsheet from running any part of it as a formula.
pub(crate) fn spreadsheet_safe(cell: &str) -> Cow<'_, str> {
    let mut cell = printable(cell);
    if cell.contains(OTHER_SEPARATORS) {
        cell = spell_out_inner_formulas(&cell).into();
    }
    // Spreadsheets trim leading spaces on import.
    if cell.trim_start().starts_with(FORMULA_STARTS) { format!("'{cell}").into() } else { cell }
}

/// Spells out each character that would start a formula after a separator. An apostrophe would not
/// do here, because it would end the quoting of a name in a shell command.
fn spell_out_inner_formulas(cell: &str) -> String {
    let mut safe = String::with_capacity(cell.len());
    let mut starts_cell = false;
    for character in cell.chars() {
        if starts_cell && FORMULA_STARTS.contains(&character) {
            safe.extend(character.escape_unicode());
        } else {
            safe.push(character);
        }
        let is_trimmed = character.is_whitespace() || character == '"';
        starts_cell = OTHER_SEPARATORS.contains(&character) || (starts_cell && is_trimmed);
    }
    safe
}

/// Returns, for example, `1 cluster` or `2 clusters`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "arn:aws:iam::111122223333:role/Équipe 運用 \"a\\b\"";
        assert!(matches!(printable(text), Cow::Borrowed(same) if same == text));
        assert_eq!(spreadsheet_safe(text), text);
    }

    #[test]
    fn line_breaks_escapes_and_direction_marks_are_spelled_out() {
        let shown = printable("a\r\n\t\u{1b}[2J\u{9b}\u{202e}\u{2028}\u{200b}");
        assert_eq!(shown, r"a\r\n\t\u{1b}[2J\u{9b}\u{202e}\u{2028}\u{200b}");
        assert_eq!(printable(&shown), shown);
    }

    #[test]
    fn a_formula_becomes_text() {
        for formula in ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "＝1"] {
            assert_eq!(spreadsheet_safe(formula), format!("'{formula}"));
        }
        assert_eq!(spreadsheet_safe("\t=1"), r"\t=1");
    }

    #[test]
    fn no_separator_uncovers_a_formula() {
        for cell in ["a;=1+1;", "a; +1", "a;\"=1\"", "a|@b", "a,=1", "a\t=1", "=1;;-1", ";＝1"] {
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(["first", &spreadsheet_safe(cell), "last"]).unwrap();
            let line = writer.into_inner().unwrap();
            for separator in *b",;|\t" {
                let mut reader = csv::ReaderBuilder::new().delimiter(separator).from_reader(&*line);
                for part in reader.headers().unwrap() {
                    assert!(!part.trim_start().starts_with(FORMULA_STARTS), "{cell}: {part}");
                }
            }
        }
        for ordinary in ["a; b", "team=a; env=b", "aws sts --output text | grep -qx 1"] {
            assert_eq!(spreadsheet_safe(ordinary), ordinary);
        }
    }

    #[test]
    fn a_name_in_a_command_stays_quoted() {
        assert_eq!(spreadsheet_safe("echo 'a;=$(id);=b'"), r"echo 'a;\u{3d}$(id);\u{3d}b'");
    }
}
