//! Tests the YAML reader's positions, its limits, and its conversion to JSON.

use serde_json::json;

use super::dialect::{MAX_DIRECTIVE_BYTES, MAX_SWAPS};
use super::error::{MAX_DEPTH, MAX_VALUES};
use super::*;

fn limit(text: &str) -> Option<OverLimit> {
    match documents(text) {
        Ok(_) => None,
        Err(Error::OverLimit(limit)) => Some(limit),
        Err(error) => panic!("{error}"),
    }
}

fn list(item: &str, count: usize) -> String {
    format!("[{}]", vec![item; count].join(","))
}

#[test]
fn documents_become_json() {
    let text = "---\n---\na: &x {b: off, c: 0x10}\nd: {<<: *x, c: '1'}\n---\n- 1.5\n- ~\n";
    let first = json!({"a": {"b": false, "c": 16}, "d": {"b": false, "c": "1"}});
    assert_eq!(documents_as_json(text).unwrap(), [first, json!([1.5, null])]);
    assert!(matches!(documents_as_json("a: {{b}}"), Err(Error::Syntax(_))));
}

#[test]
fn json_has_escapes_that_yaml_lacks() {
    assert_eq!(documents_as_json(r#"{"a": "\/\ud83e\udd80"}"#).unwrap(), [json!({"a": "/🦀"})]);
    assert!(documents_as_json(r#"a: "\/""#).is_err());
}

#[test]
fn input_that_would_make_the_parser_panic_is_handled() {
    for (text, expected) in [("|\n a", "a"), ("|+\n a\n ", "a\n"), (">\n a\n b", "a b")] {
        assert_eq!(documents_as_json(text).unwrap(), [json!(expected)]);
    }
    assert_eq!(documents_as_json("|\n a\u{2028}").unwrap(), [json!("a\u{2028}")]);
    assert!(matches!(documents("\"a\\"), Err(Error::Syntax(_))));
    for text in ["[!a, b]", "[!!str,]", "[!<a>, b]", "{a: !, b}", "[a,!b,c]", "![a b"] {
        assert!(matches!(limit(text), Some(OverLimit::Syntax(_))), "{text}");
    }
    assert_eq!(documents_as_json("[a!, 'b !c,']").unwrap(), [json!(["a!", "b !c,"])]);
}

#[test]
fn positions_count_characters_and_line_feeds() {
    let root = first_document("é: \"\\'\"\r\n# \u{2028}\r\n🦀: [a, bcd]").unwrap().root.unwrap();
    let span = root.get("🦀").unwrap().list().unwrap()[1].span();
    assert_eq!(span, Span { line: 3, column: 8, length: 3 });
    let error = documents("a: b\nc: é\u{7}").unwrap_err().to_string();
    assert!(error.contains("line 2, column 5: control characters"), "{error}");
}

#[test]
fn depth_is_limited() {
    let brackets = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(limit(&brackets(MAX_DEPTH)), None);
    assert_eq!(limit(&brackets(MAX_DEPTH + 1)), Some(OverLimit::Depth));
    for opening in ["[", "{a: ", "- ", "? "] {
        assert_eq!(limit(&opening.repeat(200_000)), Some(OverLimit::Depth));
    }
    let anchored = format!("- &a {}\n", brackets(MAX_DEPTH - 1));
    assert_eq!(limit(&format!("{anchored}- *a")), None);
    assert_eq!(limit(&format!("{anchored}- [*a]")), Some(OverLimit::Depth));
}

#[test]
fn values_are_limited() {
    assert_eq!(limit(&"-\n".repeat(MAX_VALUES - 1)), None);
    assert_eq!(limit(&"-\n".repeat(MAX_VALUES)), Some(OverLimit::Values));
}

#[test]
fn size_is_limited() {
    // The first document ends long before the padding.
    let text = format!("a\n---\nb\n---\n{}", " ".repeat(MAX_BYTES - 12));
    assert!(first_document(&text).is_ok());
    assert!(matches!(first_document(&(text + " ")), Err(Error::OverLimit(OverLimit::Size { .. }))));
}

#[test]
fn aliases_are_limited() {
    let aliases = |value: &str, count| limit(&format!("- &a {value}\n- {}", list("*a", count)));
    let long = "a".repeat(MAX_BYTES / 128);
    assert_eq!((aliases(&long, 127), aliases(&long, 128)), (None, Some(OverLimit::Aliases)));
    let wide = list("a", 199);
    assert_eq!((aliases(&wide, 198), aliases(&wide, 199)), (None, Some(OverLimit::Aliases)));
    let wider = list("a", 4999);
    assert_eq!((aliases(&wider, 48), aliases(&wider, 49)), (None, Some(OverLimit::Aliases)));

    let level = |level: usize| format!("- &a{} {}\n", level + 1, list(&format!("*a{level}"), 9));
    let bomb = "- &a0 a\n".to_owned() + &(0..30).map(level).collect::<String>();
    assert_eq!(limit(&bomb), Some(OverLimit::Aliases));
}

#[test]
fn costly_syntax_is_limited() {
    assert_eq!(limit(&list("a:", MAX_SWAPS)), None);
    assert!(matches!(limit(&list("a:", MAX_SWAPS + 1)), Some(OverLimit::Syntax(_))));
    assert_eq!(limit("[a, \u{10fffd}]"), None);
    assert!(matches!(limit("[a:, \u{10fffd}]"), Some(OverLimit::Syntax(_))));
    let directive = |size: usize| format!("%TAG ! {}\n--- !a b", "a".repeat(size - 7));
    assert_eq!(limit(&directive(MAX_DIRECTIVE_BYTES)), None);
    assert!(matches!(limit(&directive(MAX_DIRECTIVE_BYTES + 1)), Some(OverLimit::Syntax(_))));
}
