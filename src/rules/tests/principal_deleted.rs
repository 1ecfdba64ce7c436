//! Tests the rule `principal-deleted`.

use super::*;

rule_tests!("principal-deleted", requires: [AwsAuth, AccessEntries, Iam]);

fn example() -> Case {
    let gone = role("Gone");
    dual("prod").row(Row::admin(&gone)).case().in_fleet(&Fleet::new().delete_principal(&gone))
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_row(&role("Gone")).row(Row::admin(&role("Gone2")))
}

#[test]
fn a_row_or_entry_of_a_principal_that_iam_lacks_is_a_finding() {
    let gone = role("Gone");
    let [old_sso, new_sso] = ["0000", "1111"].map(|suffix| format!("AWSReservedSSO_Ops_{suffix}"));
    let in_path = |name: &str| role(&format!("{SSO_PATH}/{name}"));
    let other_account = role_in(MEMBER, "Admin");
    let present = role_in(MEMBER, "Gone");
    let mut fleet = Fleet::new().org().account(MEMBER);
    for arn in [&gone, &user("left"), &role(&old_sso), &other_account] {
        fleet = fleet.delete_principal(arn);
    }
    for name in [&new_sso, "AWSReservedSSO_Ops_Extra_0000"] {
        fleet = fleet.create_principal(&in_path(name), time("2025-09-01T00:00:00Z"));
    }
    let cases = [
        api("entry")
            .entry(Entry::admin(&gone))
            .has(RULE, "medium")
            .about(&gone)
            .fix("delete-access-entry")
            .cites(&["iam", "access-entries"]),
        dual("row").row(Row::new(&user("left"), "left", &["viewers"])).has(RULE, "medium"),
        dual("admin-row")
            .row(Row::admin(&gone))
            .has(RULE, "high")
            .says("creates one with the same name")
            .fix("Remove the row")
            .cites(&["iam", "aws-auth"]),
        dual("admin-row-by-rbac")
            .row(Row::new(&gone, "gone", &["ops"]))
            .rbac(bind("ops", "cluster-admin"))
            .has(RULE, "high"),
        api("successor-of-entry")
            .entry(Entry::admin(&in_path(&old_sso)))
            .has(RULE, "high")
            .says("The admins who use the permission set Ops are locked out")
            .fix(&in_path(&new_sso)),
        dual("successor-of-row")
            .row(Row::admin(&role(&old_sso)))
            .has(RULE, "high")
            .fix(&role(&new_sso)),
        api("other-account")
            .entry(Entry::admin(&other_account))
            .has(RULE, "medium")
            .about(&other_account),
        api("same-name-in-other-account").entry(Entry::admin(&present)).stays_quiet(),
    ];
    check_in(&fleet, cases);
}

#[test]
fn the_advice_neither_cuts_nodes_off_nor_widens_a_successor() {
    let nodes = role("SelfManaged");
    let old = role("AWSReservedSSO_Dev_01");
    let new = role("AWSReservedSSO_Dev_02");
    let fleet = Fleet::new().delete_principal(&nodes).delete_principal(&old);
    check_in(
        &fleet,
        [
            dual("nodes")
                .row(Row::node(&nodes))
                .has(RULE, "high")
                .confidence("low")
                .fix("If nodes use it, create the role again"),
            dual("successor")
                .row(Row::admin(&old))
                .entry(Entry::viewer(&new))
                .has(RULE, "high")
                .fix("which has its own mapping. Remove the row"),
        ],
    );
}
