//! Tests that aws-auth loads as it does in the authenticator.

mod problems;
mod properties;

use serde_json::{Value, json};

use super::data::MAX_CONFIG_MAP_BYTES;
use super::*;

fn loaded(auth: &AwsAuth) -> Value {
    let rows = |rows: &[Row]| -> Value {
        let row =
            |row: &Row| json!({"arn": row.arn, "username": row.username, "groups": row.groups});
        rows.iter().map(row).collect()
    };
    let accounts: Vec<_> = auth.accounts.iter().map(|row| &row.account).collect();
    json!({"roles": rows(&auth.roles), "users": rows(&auth.users), "accounts": accounts})
}

/// In each case, `loaded` and `parse_error` agree with the Go libraries that the authenticator
/// uses.
fn cases() -> Vec<Value> {
    serde_json::from_str(include_str!("../../../../tests/fixtures/aws-auth-cases.json")).unwrap()
}

fn parse_case(case: &Value) -> AwsAuth {
    AwsAuth::parse(&serde_json::from_value(case["data"].clone()).unwrap()).unwrap()
}

#[test]
fn loads_what_the_authenticator_loads() {
    for case in cases() {
        let auth = parse_case(&case);
        assert_eq!(loaded(&auth), case["loaded"], "{}", case["name"]);
        assert!(case["parse_error"] == false || !auth.problems.is_empty(), "{}", case["name"]);
    }
}

#[test]
fn a_row_knows_its_lines_and_its_arn() {
    let text =
        "# é\n- groups:\n  - a\n  rolearn: 'bcd'\n\n# next\n- rolearn: e\n  username: |\n    f\n\n";
    let rows = AwsAuth::parse_key("mapRoles", text).unwrap().roles;
    assert_eq!((rows[0].span, &rows[0].lines), (Span { line: 4, column: 12, length: 5 }, &(2..=4)));
    assert_eq!(rows[1].lines, 7..=9);
}

#[test]
fn the_size_limit_covers_all_keys_together() {
    let parse = |extra| {
        let text = |size| " ".repeat(MAX_CONFIG_MAP_BYTES / 2 + size);
        AwsAuth::parse(&[("mapRoles".into(), text(0)), ("a".into(), text(extra))].into())
    };
    assert!(parse(0).is_ok());
    assert!(parse(1).unwrap_err().to_string().contains("1 MiB"));
}

#[test]
fn a_manifest_is_written_with_literal_blocks() {
    let text = "- rolearn: a:b\n  username: \"{{SessionName}}\"\n  groups:\n    - \"no\"\n";
    let rows = AwsAuth::parse_key("mapRoles", text).unwrap().roles;
    assert_eq!(render_rows(DataKey::Roles, &rows), text);
    let data = [("mapRoles".into(), "- a\n".into()), ("mapUsers".into(), "\u{1b}\u{202e}".into())];
    let expected = "data:\n  mapRoles: |\n    - a\n  mapUsers: \"\\u001b\\u202e\"\n";
    assert!(render_manifest(&data.into()).ends_with(expected));
}
