//! Tests the rule `mapping-duplicate`.

use super::*;

rule_tests!("mapping-duplicate", requires: [AwsAuth]);

fn example() -> Case {
    let ops = role("Ops");
    config_map("prod").row(Row::admin(&ops)).row(Row::new(&ops, "ops", &["viewers"])).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.without_row(&role("Ops")).row(Row::new(
        &role("Ops"),
        "ops",
        &["system:masters", "viewers"],
    ))
}

#[test]
fn of_duplicate_rows_the_last_wins() {
    let admin = role("Admin");
    let narrow = Row::new(&admin.to_lowercase(), "admin", &["viewers"]);
    let as_user = narrow.yaml().replace("rolearn", "userarn");
    check([
        config_map("narrower")
            .row(narrow.clone())
            .has(RULE, "medium")
            .says("2 rows; the last in mapRoles wins and drops system:masters")
            .shows("groups viewers")
            .shows("groups system:masters")
            .and("no-admin-left", "high"),
        config_map("wider").row(narrow).row(Row::admin(&admin)).has(RULE, "medium").says("3 rows"),
        config_map("agree").row(Row::admin(&admin)).has(RULE, "low").about(&admin).says("agree"),
        config_map("roles-before-users")
            .aws_auth_key("eksctl", "mapUsers", &as_user)
            .has(RULE, "medium")
            .says("the last in mapRoles wins"),
        config_map("distinct").row(Row::admin(&role("Admin2"))).stays_quiet().without(RULE),
    ]);
}
