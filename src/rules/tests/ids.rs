//! Checks that a finding keeps its ID, because stored state, acknowledgements and tickets depend on
//! it.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

/// Returns the rule and severity of each finding, by ID.
fn ids(cluster: Cluster) -> BTreeMap<String, (String, String)> {
    let outcome = cluster.case().run();
    let text = |value: &serde_json::Value| value.as_str().expect("a string").to_owned();
    let findings = outcome.findings().iter();
    findings
        .map(|finding| (text(&finding["id"]), (text(&finding["rule"]), text(&finding["severity"]))))
        .collect()
}

fn misconfigured(name: &str) -> Cluster {
    let [ops, twice] = ["Ops", "Twice"].map(role);
    dual(name)
        .row(Row::admin(&ops))
        .entry(Entry::viewer(&ops))
        .row(Row::admin(&role("team/Ci")))
        .row(Row::admin(&twice))
        .row(Row::admin(&twice))
        .aws_auth_key("eksctl", "mapUsers", "- [")
        .aws_auth_key("eksctl", "mapAccounts", "- \"444455556666\"\n- \"777788889999\"\n")
}

#[test]
fn ids_survive_layout_order_spelling_and_severity() {
    let rows = [
        Row::new(&role("twice"), "first", &["viewers"]),
        Row::admin(&role("TEAM/ci")),
        Row::fargate(&role("Fargate")),
        Row::admin(&role("TWICE")),
        Row::admin(&role("ops")),
        Row::node(&role("NODES")),
    ];
    let rows =
        rows.map(|row| json!({"groups": row.groups, "username": row.username, "rolearn": row.arn}));
    let rewritten = misconfigured("prod")
        .without_entry(&role("Ops"))
        .entry(Entry::viewer(&role("people/OPS")))
        .aws_auth_key("eksctl", "mapRoles", &json!(rows).to_string())
        .aws_auth_key("eksctl", "mapUsers", "# people\n\nuserarn: a\n")
        .aws_auth_key("eksctl", "mapAccounts", "['777788889999', '444455556666']");
    let before = ids(misconfigured("prod"));
    let after = ids(rewritten);
    assert!(before.keys().eq(after.keys()), "{before:#?}\n{after:#?}");
    let changed: Vec<_> = after
        .iter()
        .filter(|(id, now)| before[*id] != **now)
        .map(|(_, now)| (&*now.0, &*now.1))
        .collect();
    assert_eq!(changed, [("mapping-duplicate", "medium")]);

    let elsewhere: BTreeSet<_> = ids(misconfigured("test")).into_keys().collect();
    assert!(before.keys().all(|id| !elsewhere.contains(id)));
}

#[test]
fn ids_never_change_between_releases() {
    let ids = ids(misconfigured("prod"));
    for (id, rule) in [
        ("f0564a5f139506903d79", "migration-unfinished"),
        ("9bdcd6420250dd189745", "dual-conflict"),
        ("4fd9c700fdce1d30be8f", "aws-auth-unparsable"),
        ("b19b939b4aa5b1d003f7", "account-mapped"),
    ] {
        assert_eq!(ids.get(id).map(|(rule, _)| rule.as_str()), Some(rule), "{ids:#?}");
    }
}
