//! Helps to write bash. A script passes untrusted text as JSON, because the AWS CLI would read a
//! bare argument that starts with `file://` or a dash as a file or an option.

use serde_json::Value;

/// Functions that every emitted script starts with.
pub(crate) const PRELUDE: &str = include_str!("prelude.sh");

/// Quotes `value` as JSON in one shell word of printable ASCII.
pub(crate) fn json(value: &Value) -> String {
    let mut word = String::from("'");
    for character in value.to_string().chars() {
        // The other characters occur only inside JSON strings, where an escape means the same.
        if matches!(character, ' '..='~') && !matches!(character, '\'' | '$' | '`') {
            word.push(character);
        } else {
            let mut units = [0; 2];
            word.extend(
                character.encode_utf16(&mut units).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    word + "'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_one_word_that_reads_back() {
        let value = serde_json::json!({ "name": "'; $(id) `id` \\' \n\u{0}\u{202e}\u{1f600}" });
        let words = shlex::split(&json(&value)).unwrap();
        assert_eq!(words.len(), 1);
        assert_eq!(serde_json::from_str::<Value>(&words[0]).unwrap(), value);
    }
}
