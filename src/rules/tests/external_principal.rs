//! Tests the rule `external-principal`.

use super::*;

rule_tests!("external-principal", requires: [Organization, AccessEntries]);

fn example() -> Case {
    api("prod").entry(Entry::admin(&role_in(OUTSIDE, "Vendor"))).case().in_fleet(&organization())
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster
        .without_entry(&role_in(OUTSIDE, "Vendor"))
        .entry(Entry::admin(&role_in(MEMBER, "Vendor")))
}

const OUTSIDE: &str = "999999999999";
const PARTNER: &str = "888888888888";

fn organization() -> Fleet {
    Fleet::new().org().account(MEMBER)
}

#[test]
fn an_account_outside_the_organization_and_the_trusted_list_is_external() {
    let vendor = role_in(OUTSIDE, "Vendor");
    let partner = role_in(PARTNER, "Partner");
    let case = |cluster: Cluster| cluster.case().in_fleet(&organization()).trusting(PARTNER);
    check([
        case(api("viewer").entry(Entry::viewer(&vendor)))
            .has(RULE, "medium")
            .about(&vendor)
            .says("outside the organization")
            .fix("trusted_accounts"),
        case(dual("admin").row(Row::admin(&vendor)))
            .has(RULE, "high")
            .says("cluster admin")
            .cites(&["aws-auth"]),
        case(api("member").entry(Entry::admin(&role_in(MEMBER, "Ops")))).stays_quiet(),
        case(api("trusted").entry(Entry::admin(&partner))).stays_quiet(),
    ]);
}

#[test]
fn without_the_organization_the_rule_needs_a_trusted_list() {
    let case = |name| api(name).entry(Entry::viewer(&role_in(OUTSIDE, "Vendor"))).case();
    check([
        case("list").trusting(PARTNER).has(RULE, "medium").confidence("medium"),
        case("no-list").stays_quiet(),
    ]);
}
