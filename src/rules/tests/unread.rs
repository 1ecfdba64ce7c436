//! Checks that no rule raises a finding that an unread source might explain.

use super::*;

#[test]
fn an_unread_source_that_grants_access_leaves_the_scan_incomplete() {
    let outcomes = check([
        config_map("no-aws-auth")
            .unread(Source::AwsAuth)
            .has("config-map-only", "medium")
            .gap("aws-auth"),
        dual("no-entries")
            .unread(Source::AccessEntries)
            .stays_quiet()
            .without("dual-redundant")
            .gap("access-entries"),
        dual("too-deep")
            .aws_auth_key("eksctl", "mapUsers", &"[".repeat(5_000))
            .stays_quiet()
            .gap("aws-auth"),
    ]);
    assert!(outcomes.iter().all(Outcome::is_incomplete));
}

#[test]
fn any_other_unread_source_is_only_a_gap() {
    let admin = role("Admin");
    let outcomes = check([
        api("ignored")
            .row(Row::admin(&admin))
            .unread(Source::AwsAuth)
            .stays_quiet()
            .without("inert-aws-auth")
            .gap("aws-auth"),
        api("admin-by-rbac")
            .entry(Entry::standard(&admin).groups(&["ops"]))
            .unread(Source::Rbac)
            .stays_quiet()
            .without("grants-nothing")
            .gap("rbac"),
        config_map("one-row")
            .node_group("extra", NodeGroup::linux(&role("eks/Pathed")))
            .row(Row::node(&role("Pathed")))
            .unread(Source::NodeGroups)
            .stays_quiet()
            .gap("node-groups"),
    ]);
    assert!(!outcomes.iter().any(Outcome::is_incomplete));
}
