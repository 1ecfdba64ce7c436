//! Tests what `lint` loads and finds, and where in the file its findings point.

use serde_json::{Value, json};

use crate::model::report::Report;
use crate::rules::offline::Standards;
use crate::testing::{NOW, Output, Row, fixture, policies, report, role, user};

const HEAD: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: aws-auth\n  namespace: kube-system\n";

/// Returns a manifest with this text as `mapRoles`. The text starts at line 8, column 5.
fn manifest(roles: &str) -> String {
    let rows: Vec<_> = roles.lines().map(|line| format!("    {line}\n")).collect();
    format!("{HEAD}data:\n  mapRoles: |\n{}", rows.concat())
}

fn report_on(text: &str) -> Report {
    let mut linted = super::lint("aws-auth.yaml", text, &Standards::NONE, NOW).unwrap();
    Report { findings: linted.findings, loaded: linted.loaded.pop(), ..Report::empty(NOW) }
}

fn lint(text: impl AsRef<str>) -> Output {
    report::output(&report_on(text.as_ref()))
}

#[test]
fn loads_what_the_authenticator_loads() {
    let cases: Vec<Value> = serde_json::from_str(&fixture("aws-auth-cases.json")).expect("JSON");
    assert!(cases.len() > 90);
    for case in cases {
        let object =
            json!({"kind": "ConfigMap", "metadata": {"name": "aws-auth"}, "data": case["data"]});
        let linted = lint(object.to_string());
        assert_eq!(linted.json()["loaded"], case["loaded"], "{}", case["name"]);
        assert!(case["parse_error"] == false || !linted.rules().is_empty(), "{}", case["name"]);
    }
}

#[test]
fn a_finding_points_at_its_line_and_column_in_the_file() {
    let ops = role("Ops");
    let pathed = role("team/Ops");
    let row = format!("- rolearn: {ops}");
    let named = format!("- {{rolearn: {ops}, username: ops}}");
    let unmatchable = "mapping-never-matches";
    let malformed = "mapping-malformed";
    let unparsable = "aws-auth-unparsable";
    let cases = [
        (manifest(&format!("{named}\n- rolearn: {pathed}")), unmatchable, 9, 16, "arn:"),
        (manifest(&format!("{row}\n  grups: [a]")).replace('\n', "\r\n"), malformed, 9, 7, "grups"),
        (manifest(&format!("{row}\nusername: ops")), unparsable, 9, 5, "username"),
        (
            format!("{HEAD}data:\n  mapRoles: \"# é\\n- rolearn: {pathed}\\n\"\n"),
            unmatchable,
            7,
            30,
            "arn:",
        ),
        (
            format!("{{\"data\":\n {{\"mapRoles\": \"- rolearn: {pathed}\"}}}}"),
            unmatchable,
            2,
            27,
            "arn:",
        ),
        (
            format!("kind: Other\n---\n{}", manifest("- rolearn: ${ARN}")),
            unmatchable,
            10,
            16,
            "${ARN}",
        ),
        (format!("{}  mapRoles: |\n    {named}\n", manifest(&named)), malformed, 9, 3, "mapRoles"),
        (
            format!("{}mapUsers: |\n  - userarn: a\n", manifest(&named)),
            unparsable,
            9,
            1,
            "mapUsers",
        ),
        (format!("{HEAD}data:\n  mapRoles:\n    {named}\n"), malformed, 8, 5, "- {rolearn"),
    ];
    for (text, rule, line, column, there) in cases {
        let linted = lint(&text);
        assert_eq!(linted.rules(), [rule], "{text}");
        let at = &linted.finding(rule)["evidence"][0]["excerpt"];
        assert_eq!(
            [&at["file"], &at["line"], &at["column"]],
            [&json!("aws-auth.yaml"), &json!(line), &json!(column)],
            "{text}"
        );
        let spelt: String =
            text.lines().nth(line - 1).expect("a line").chars().skip(column - 1).collect();
        assert!(spelt.starts_with(there), "{spelt}");
        let shown = report::text(&report_on(&text));
        assert!(shown.contains(&format!("aws-auth.yaml:{line}:{column}")), "{shown}");
    }
}

#[test]
fn only_the_rules_that_need_only_the_file_apply() {
    let nodes = Row::node(&role("Nodes"));
    let with_path = Row::node(&role("eks/Nodes"));
    // The file has no admin, gives no mode, and repeats a role with its path. All three may be
    // right for its cluster.
    let healthy = lint(manifest(&(nodes.yaml() + &with_path.yaml()))).exits(0);
    assert!(healthy.rules().is_empty() && healthy.gaps().is_empty(), "{healthy}");
    let other_partition = Row::admin("arn:aws-cn:iam::111122223333:role/Ops");
    assert!(lint(manifest(&other_partition.yaml())).rules().is_empty());

    let elevated = Row { groups: vec!["system:masters".into()], ..nodes };
    let users = json!([{"userarn": user("sam"), "username": "sam", "groups": ["system:masters"]}]);
    let text = format!("{}  mapUsers: '{users}'\n", manifest(&elevated.yaml()));
    let linted = lint(text).exits(1);
    assert_eq!(linted.rules(), ["iam-user-admin", "node-role-elevated"]);
    assert_eq!(linted.finding("iam-user-admin")["cluster"], Value::Null);
}

#[test]
fn whatever_keeps_nodes_from_joining_fails() {
    let nodes = role("Nodes");
    let row = |arn: &str| Row::node(arn).yaml();
    let admin = Row::admin(&role("Admin")).yaml();
    for (text, rules) in [
        (
            fixture("accidents/node-row-then-admin-row.yaml"),
            &["mapping-duplicate", "node-role-elevated"][..],
        ),
        (fixture("accidents/every-row-under-maproles.yaml"), &["aws-auth-unparsable"]),
        (
            manifest(&row(&nodes).replace("system:nodes", "system:node")),
            &["node-role-misconfigured"],
        ),
        (manifest(&row(&nodes).replace("DNSName", "DnsName")), &["node-role-misconfigured"]),
        (
            manifest(&Row::fargate(&nodes).yaml().replace("system:bootstrappers", "x")),
            &["node-role-misconfigured"],
        ),
        (
            manifest(&row(&nodes).replace("system:node:{{EC2PrivateDNSName}}", "'system:node:'")),
            &["node-role-misconfigured"],
        ),
        (manifest(&(Row::fargate(&nodes).yaml() + &row(&nodes))), &["mapping-duplicate"]),
        (manifest(&row(&role("eks/Nodes"))), &["mapping-never-matches"]),
        (
            manifest(&row(&nodes.replace(":role/", ":instance-profile/"))),
            &["mapping-never-matches"],
        ),
        (manifest(&(row(&nodes).replace("rolearn", "rolarn") + &admin)), &["mapping-malformed"]),
        (manifest(&format!("{admin}---\n{}", row(&nodes))), &["mapping-malformed"]),
    ] {
        assert_eq!(lint(&text).exits(1).rules(), rules, "{text}");
    }
    lint(fixture("accidents/node-row-then-admin-row.yaml")).prints("Keep only the node row");
}

#[test]
fn losing_the_only_admin_row_fails() {
    for (field, typo) in [("rolearn", "role_arn"), ("groups", "group")] {
        let lost = Row::admin(&role("Admin")).yaml().replace(field, typo);
        for (other, code) in [(Row::node(&role("Nodes")), 1), (Row::admin(&role("Ops")), 0)] {
            lint(manifest(&(other.yaml() + &lost))).exits(code).prints("role/Admin is not admin");
        }
    }
}

#[test]
fn a_row_without_a_username_and_an_inline_patch_are_pointed_out() {
    let linted =
        lint(fixture("accidents/row-without-username.yaml")).exits(0).prints("kubectl top");
    assert_eq!(linted.rules(), ["mapping-malformed"]);
    let error = super::lint(
        "flux.yaml",
        &fixture("accidents/flux-inline-patch.yaml"),
        &Standards::NONE,
        NOW,
    )
    .err()
    .unwrap();
    assert!(error.contains("flux build kustomization"), "{error}");
}

#[test]
fn a_file_is_checked_against_the_policies_that_it_can_settle() {
    let policies = &policies(&[
        "{id: admins, access: admin, only: ['arn:aws:iam::*:role/Admin']}",
        "{id: prod, where: {tags: {env: prod}}, access: any, only: []}",
        "{id: api, mode: API}",
    ]);
    let rows = [
        Row::node(&role("Nodes")),
        Row::admin(&role("Admin")),
        Row::admin(&role("Ops")),
        Row::new(&role("Dev"), "dev", &["dev"]),
    ];
    let text = manifest(&rows.map(|row| row.yaml()).concat());
    let linted =
        super::lint("a.yaml", &text, &Standards { policies, ..Standards::NONE }, NOW).unwrap();
    let [finding] = &linted.findings[..] else { panic!("{:?}", linted.findings) };
    assert_eq!(
        (finding.policy.as_deref(), &finding.principal),
        (Some("admins"), &Some(role("Ops")))
    );
    assert!(finding.evidence[0].excerpt.is_some());
    let starts = [
        "Policy api was not applied",
        "Policy prod was not applied",
        "a.yaml does not settle policy admins for role/Dev:",
    ];
    assert_eq!(linted.notes.len(), starts.len());
    assert!(
        linted.notes.iter().zip(starts).all(|(note, start)| note.starts_with(start)),
        "{:?}",
        linted.notes
    );
}

#[test]
fn a_file_that_leaves_map_roles_empty_fails() {
    let users = json!([{"userarn": user("sam"), "username": "sam", "groups": ["a"]}]).to_string();
    let operation = |op, path, value| json!([{"op": op, "path": path, "value": value}]).to_string();
    for text in [
        manifest(""),
        manifest("[]"),
        manifest("# No rows yet."),
        format!("{}  mapUsers: '{users}'\n", manifest("[]")),
        HEAD.to_owned(),
        format!("{HEAD}data: {{}}\n"),
        json!({"data": {"mapRoles": null}}).to_string(),
        operation("replace", "/data/mapRoles", json!("")),
        operation("remove", "/data/mapRoles", Value::Null),
        operation("replace", "/data", json!({"mapUsers": users})),
    ] {
        assert_eq!(lint(&text).exits(1).rules(), ["aws-auth-deleted"], "{text}");
    }
    for text in [
        json!({"data": {"mapUsers": null}}).to_string(),
        format!("{HEAD}data:\n  mapUsers: '{users}'\n"),
        format!("{}  mapUsers: '[]'\n", manifest(&Row::node(&role("Nodes")).yaml())),
    ] {
        assert!(lint(&text).exits(0).rules().is_empty(), "{text}");
    }
}
