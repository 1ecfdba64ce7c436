//! Tests the rule `role-open-to-outsiders`.

use super::*;

rule_tests!("role-open-to-outsiders", requires: [AccessEntries, Iam]);

fn example() -> Case {
    let fleet = Fleet::new().trusting(&role("Ci"), &[trust::subject(GITHUB, "repo:acme*")]);
    dual("prod").entry(Entry::admin(&role("Ci"))).case().in_fleet(&fleet)
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_entry(&role("Ci"))
}

#[test]
fn severity_follows_what_the_role_can_do() {
    let ci = role("Ci");
    // Nodes are left out, because their roles could assume this one too.
    let with = |name, entry| {
        Cluster::empty(name, Mode::Api).entry(Entry::admin(&role("Admin"))).entry(entry)
    };
    check_in(
        &Fleet::new().trusting(&ci, &[trust::allow("*")]),
        [
            with("viewer", Entry::viewer(&ci)).has(RULE, "high").about(&ci).confidence("high"),
            with("admin", Entry::admin(&ci)).has(RULE, "critical").without("role-trust-too-broad"),
            with("route", Entry::standard(&ci).policy("AmazonEKSEditPolicy", &[]))
                .has(RULE, "critical")
                .says("can become admin")
                .and("can-become-admin", "medium"),
        ],
    );
}

#[test]
fn an_open_role_in_another_account_counts_until_that_account_is_read() {
    let admin = role("Admin");
    let entry = role_in(MEMBER, "ci/Entry");
    let near = Fleet::new().trusting(&admin, &[trust::allow(&entry)]);
    let far = |statement| {
        near.clone().trusting(&entry, &[statement, trust::allow(&admin)]).letting_assume(&entry)
    };
    let case = |fleet: &Fleet| api("prod").case().in_fleet(fleet);
    let open = case(&far(trust::issuer(GITHUB))).has(RULE, "critical").confidence("medium");
    let outcomes =
        check([open.says(&format!("through {entry}")).fix(&entry), case(&near).stays_quiet()]);
    assert!(!case(&near).could_resolve_all(&outcomes[0], RULE));
    assert!(case(&far(trust::service("ec2.amazonaws.com"))).could_resolve_all(&outcomes[0], RULE));
}

#[test]
fn a_policy_that_is_not_understood_is_a_gap() {
    let statement = json!({"Effect": "Allow", "Principal": {"Workload": "*"}, "Action": "*"});
    check_in(
        &Fleet::new().trusting(&role("Admin"), &[statement]),
        [api("prod").stays_quiet().gap("iam")],
    );
}
