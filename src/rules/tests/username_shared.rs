//! Tests the rule `username-shared`.

use super::*;

rule_tests!("username-shared", requires: [AwsAuth, AccessEntries]);

fn example() -> Case {
    dual("prod")
        .row(Row::new(&role("A"), "dev", &[]))
        .entry(Entry::viewer(&role("B")).username("dev"))
        .case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.entry(Entry::viewer(&role("B")).username("dev:{{SessionName}}"))
}

#[test]
fn a_fixed_username_must_not_be_shared() {
    let pair = |name, [first, second]: [String; 2], username| {
        dual(name)
            .row(Row::new(&first, username, &[]))
            .entry(Entry::viewer(&second).username(username))
    };
    let roles = || ["A", "B"].map(role);
    let users = ["a", "b"].map(user);
    check([
        pair("fixed", roles(), "dev")
            .has(RULE, "low")
            .says("username dev: role/A, role/B")
            .cites(&["aws-auth", "access-entries"]),
        // A user has no session name.
        pair("users", users, "dev:{{SessionName}}").has(RULE, "low"),
        pair("sessions", roles(), "dev:{{SessionName}}").stays_quiet().without(RULE),
        dual("nodes").row(Row::node(&role("A"))).stays_quiet().without(RULE),
    ]);
}
