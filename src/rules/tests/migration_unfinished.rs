//! Tests the rule `migration-unfinished`.

use super::*;

rule_tests!("migration-unfinished", requires: []);

fn example() -> Case {
    dual("prod").row(Row::admin(&role("Ops"))).case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.mode(Mode::Api)
}

#[test]
fn the_finding_counts_the_rows_that_still_grant_access() {
    check([
        dual("none").has(RULE, "low").says("no aws-auth row grants").without("config-map-only"),
        dual("one")
            .row(Row::admin(&role("Ops")))
            .row(Row::admin(&role("Admin")))
            .has(RULE, "low")
            .says("1 aws-auth row still grants access")
            .fix("migrate --cluster"),
        api("done")
            .stays_quiet()
            .without("config-map-only")
            .without(RULE)
            .without("inert-aws-auth"),
    ]);
}

#[test]
fn the_finding_names_the_unread_source_instead_of_a_count() {
    let outcomes = check([
        dual("no-rows")
            .without_entry(&role("Admin"))
            .unread(Source::AwsAuth)
            .has(RULE, "low")
            .says("aws-auth could not be read")
            .gap("aws-auth"),
        dual("no-entries")
            .unread(Source::AccessEntries)
            .has(RULE, "low")
            .says("access entries could not be read")
            .gap("access-entries"),
    ]);
    assert!(outcomes.iter().all(Outcome::is_incomplete));
}
