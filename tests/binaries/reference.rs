//! `rules`, `explain`, and the catalogue that is generated from them.

use std::collections::BTreeMap;
use std::fs;

use crate::support::{Fake, cli, repo_path};

/// IDs are public, and users' routes and exit codes depend on the severities.
const CATALOGUE: [(&str, &[&str]); 5] = [
    ("info", &["inert-aws-auth"]),
    (
        "low",
        &[
            "access-unused",
            "dual-redundant",
            "grants-nothing",
            "migration-unfinished",
            "username-shared",
        ],
    ),
    (
        "medium",
        &[
            "access-changed",
            "account-mapped",
            "can-become-admin",
            "can-grant-access",
            "role-trust-too-broad",
            "unlisted-access",
            "config-map-only",
            "declared-access-drift",
            "external-principal",
            "iam-user-admin",
            "manual-edit",
            "mapping-duplicate",
            "mapping-malformed",
            "mapping-never-matches",
            "mode-changed",
            "node-role-path-missing",
            "plan-removes-access",
            "plan-will-fail",
            "principal-deleted",
            "transient-access",
            "undeclared-access",
        ],
    ),
    (
        "high",
        &[
            "anonymous-access",
            "auditor-locked-out",
            "can-rewrite-aws-auth",
            "competing-owners",
            "dual-conflict",
            "edit-war",
            "emergency-sign-in",
            "no-admin-left",
            "node-group-degraded",
            "plan-grants-admin",
            "policy-violation",
            "principal-recreated",
            "role-open-to-outsiders",
            "revert-pending",
        ],
    ),
    (
        "critical",
        &[
            "aws-auth-deleted",
            "aws-auth-unparsable",
            "node-role-elevated",
            "node-role-misconfigured",
            "node-role-unmapped",
        ],
    ),
];

#[test]
fn every_rule_is_listed_and_explained_and_has_a_file_of_its_name() {
    let fake = Fake::start();
    let (listed, table) = (fake.cli("rules").json().exits(0), fake.cli("rules").run().exits(0));
    let rules = listed.list("rules").iter();
    let listed: BTreeMap<_, _> =
        rules.map(|rule| (rule["id"].as_str().expect("an ID"), &rule["severity"])).collect();
    let expected =
        CATALOGUE.iter().flat_map(|(severity, ids)| ids.iter().map(move |id| (*id, *severity)));
    let expected: BTreeMap<_, _> = expected.collect();
    assert_eq!(listed.keys().collect::<Vec<_>>(), expected.keys().collect::<Vec<_>>());
    for (id, severity) in expected {
        assert_eq!(listed[id], severity, "{id}");
        assert!(
            table.stdout.lines().any(|line| line.split_whitespace().take(2).eq([id, severity])),
            "{table}"
        );
        let explained = fake.cli(&format!("explain {id}")).run().exits(0).prints(id);
        explained
            .prints("What it finds. ")
            .prints("Why it matters. ")
            .prints("Fix. ")
            .never_mentions("**");
        let file = repo_path(&format!("src/rules/{}.rs", id.replace('-', "_")));
        assert!(fs::exists(&file).expect("a readable folder"), "{file}");
    }
}

#[test]
fn an_unknown_rule_suggests_the_nearest() {
    cli("explain dual-conflcit").run().exits(2).complains("did you mean dual-conflict?");
}

#[test]
fn the_catalogue_in_docs_is_up_to_date() {
    let generated = cli("rules --format markdown").run().exits(0).stdout;
    let kept = fs::read_to_string(repo_path("docs/rules.md")).expect("docs/rules.md");
    assert!(kept == generated, "run `cargo run -- rules --format markdown > docs/rules.md`");
}
