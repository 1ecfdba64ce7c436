//! Tests the rule `aws-auth-deleted`.

use super::*;

rule_tests!("aws-auth-deleted", requires: [AwsAuth]);

fn example() -> Case {
    config_map("prod").case().then(Cluster::without_aws_auth)
}

fn near_miss(cluster: Cluster) -> Cluster {
    // One row is left.
    cluster.row(Row::admin(&role("Admin")))
}

#[test]
fn the_finding_covers_the_principals_that_no_entry_keeps() {
    let ops = role("Ops");
    let before = |name| dual(name).row(Row::admin(&ops)).case();
    let set = |text| move |cluster: Cluster| cluster.aws_auth_key("Terraform", "mapRoles", text);
    check([
        before("emptied")
            .then(set("[]"))
            .has(RULE, "critical")
            .says("role/Ops lost access")
            .fix("--revision 1"),
        before("unparsable")
            .then(set("- ["))
            .has("aws-auth-unparsable", "critical")
            .and("access-changed", "medium"),
        before("restored")
            .then(set(""))
            .then(|cluster| cluster.row(Row::admin(&ops)))
            .stays_quiet(),
        dual("all-have-entries").case().then(Cluster::without_aws_auth).stays_quiet(),
    ]);
}
