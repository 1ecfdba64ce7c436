//! A source that was not read is a gap. It raises no finding and resolves none.

use super::{api, assert_quiet, bind, config_map, dual, gaps, scan};
use crate::support::{Cluster, Entry, Fake, Fault, MEMBER, Row, When, role, role_in, time, user};

/// Has findings that depend on each source. `add` it to a fake that went through `break_iam`.
fn misconfigured(name: &str) -> Cluster {
    let [ops, dev, nodes] = ["Ops", "Dev", "Nodes"].map(role);
    dual(name)
        .row_by("kubectl-edit", Row::admin(&ops))
        .entry(Entry::viewer(&ops))
        .row(Row::admin(&role("team/Ci")))
        .row(Row::new(&dev, "dev", &["devs"]))
        .rbac(bind("devs", "edit"))
        .row(Row::admin(&user("sam")))
        .entry(Entry::admin(&role("Gone")))
        .entry(Entry::admin(&role("Recreated")))
        .entry(Entry::standard(&role("Idle")))
        .entry(Entry::viewer(&role_in("999999999999", "Vendor")))
        .without_entry(&nodes)
        .without_row(&nodes)
        .entry(Entry::typed(&role("Fargate"), "EC2_LINUX"))
        .without_row(&role("Fargate"))
}

fn break_iam(fake: &Fake) {
    fake.world().delete_principal(&role("Gone"));
    fake.world().create_principal(&role("Recreated"), time("2025-09-01T00:00:00Z"));
}

const ALL: [&str; 12] = [
    "can-rewrite-aws-auth",
    "dual-conflict",
    "external-principal",
    "grants-nothing",
    "iam-user-admin",
    "manual-edit",
    "mapping-never-matches",
    "migration-unfinished",
    "node-role-misconfigured",
    "node-role-unmapped",
    "principal-deleted",
    "principal-recreated",
];

#[test]
fn a_rule_is_skipped_without_its_source_and_its_finding_stays_open() {
    let by_entries = ALL.into_iter().filter(|rule| {
        !["manual-edit", "mapping-never-matches", "migration-unfinished"].contains(rule)
    });
    let cases = [
        (
            "aws-auth",
            When::operation("get configmaps"),
            vec![
                "can-rewrite-aws-auth",
                "dual-conflict",
                "iam-user-admin",
                "manual-edit",
                "mapping-never-matches",
                "node-role-unmapped",
            ],
        ),
        ("access-entries", When::operation("ListAssociatedAccessPolicies"), by_entries.collect()),
        (
            "rbac",
            When::operation("list clusterroles"),
            vec!["can-rewrite-aws-auth", "grants-nothing"],
        ),
        ("iam", When::service("iam"), vec!["principal-deleted", "principal-recreated"]),
        ("node-groups", When::operation("ListNodegroups"), vec!["node-role-unmapped"]),
        (
            "fargate-profiles",
            When::operation("DescribeFargateProfile"),
            vec!["node-role-misconfigured"],
        ),
        ("cluster", When::operation("DescribeCluster"), ALL.to_vec()),
    ];
    let fake = Fake::start();
    break_iam(&fake);
    fake.add(misconfigured("prod"));
    let scan = |flags: &str| {
        fake.cli(&format!("scan --org --eks-rate 1000 --eks-burst 1000 {flags}")).json()
    };
    assert_eq!(scan("--state state").exits(1).rules(), ALL);
    for (source, when, lost) in cases {
        fake.inject(when, Fault::Denied);
        // Every high finding rests on the entries, so without them only the gap is left.
        let code = if ["access-entries", "cluster"].contains(&source) { 3 } else { 1 };
        let partial = scan("").exits(code);
        let left: Vec<_> = ALL.into_iter().filter(|rule| !lost.contains(rule)).collect();
        assert_eq!(partial.rules(), left, "without {source}");
        assert_eq!(partial.gap()["source"], source);
        let later = scan("--state state").exits(1);
        let mut open = later.rules();
        open.retain(|rule| *rule != "auditor-locked-out");
        assert_eq!(open, ALL, "without {source}");
        fake.heal();
    }
}

#[test]
fn a_refused_call_is_a_gap_of_its_source_alone() {
    let calls = [
        ("ListAccessEntries", "access-entries"),
        ("ListNodegroups", "node-groups"),
        ("ListFargateProfiles", "fargate-profiles"),
    ];
    let resources = [
        ("configmaps", "aws-auth"),
        ("clusterroles", "rbac"),
        ("roles", "rbac"),
        ("rolebindings", "rbac"),
    ];
    let fake = Fake::start();
    let denied = calls.map(|(operation, _)| {
        fake.inject(When::operation(operation).cluster(operation), Fault::Denied);
        dual(operation)
    });
    let forbidden = resources.map(|(resource, _)| dual(resource).forbid(resource));
    let scan = scan(&fake, "", denied.into_iter().chain(forbidden)).exits(3);
    assert!(scan.rules_above_low().is_empty(), "{scan}");
    for (cluster, source) in calls.into_iter().chain(resources) {
        assert_eq!(gaps(&scan, cluster), [source].into(), "{cluster}");
    }
}

#[test]
fn skipped_sources_are_gaps_that_leave_the_exit_code_alone() {
    let fake = Fake::start();
    break_iam(&fake);
    let cluster =
        api("prod").entry(Entry::admin(&role("Gone"))).entry(Entry::standard(&role("Recreated")));
    assert_quiet(&scan(&fake, "--skip rbac,iam", [cluster]).exits(0), &["rbac", "iam"]);
}

#[test]
fn a_principal_of_an_account_that_was_not_read_is_not_called_deleted() {
    let (fake, other_account) = (Fake::start(), role_in(MEMBER, "Gone"));
    fake.world().delete_principal(&other_account);
    let scan = |flags| scan(&fake, flags, [api("prod").entry(Entry::admin(&other_account))]);
    assert_quiet(&scan("").exits(0), &[]);
    fake.inject(When::service("iam").account(MEMBER), Fault::Denied);
    assert_quiet(&scan("--org").exits(0), &["iam"]);
    fake.world().account(MEMBER).auditor_role = None;
    assert_quiet(&scan("--org").exits(3), &["account"]);
}

#[test]
fn the_exit_code_distinguishes_findings_gaps_and_all_clear() {
    let ops = role("Ops");
    let fake = Fake::start();
    fake.add(config_map("medium"));
    fake.add(dual("high").row(Row::admin(&ops)).entry(Entry::viewer(&ops)));
    fake.add(dual("unread").forbid("configmaps"));
    fake.add(api("unread-but-inert").forbid("configmaps"));
    for (flags, code) in [
        ("--cluster medium", 0),
        ("--cluster medium --fail-on medium", 1),
        ("--cluster high", 1),
        ("--cluster high --fail-on critical", 0),
        ("--cluster unread", 3),
        ("--cluster unread,high", 1),
        ("--cluster unread-but-inert", 0),
        ("--fail-on grave", 2),
    ] {
        assert_eq!(fake.cli(&format!("scan {flags}")).run().code, Some(code), "{flags}");
    }
}
