//! Tests the rule `role-trust-too-broad`.

use super::*;

rule_tests!("role-trust-too-broad", requires: [AccessEntries, Iam]);

fn example() -> Case {
    let fleet =
        Fleet::new().org().trusting(&role("Ci"), &[trust::subject(GITHUB, "repo:acme/app:*")]);
    dual("prod").entry(Entry::admin(&role("Ci"))).case().in_fleet(&fleet)
}

fn near_miss(cluster: Cluster) -> Cluster {
    cluster.entry(Entry::viewer(&role("Ci")))
}

#[test]
fn an_account_is_external_unless_it_is_a_member_or_trusted() {
    let vendor = "999999999999";
    let case = |name, fleet: Fleet, account| {
        api(name).case().in_fleet(&fleet.trusting(&role("Admin"), &[trust::allow(account)]))
    };
    let org = || Fleet::new().org().account(MEMBER);
    check([
        case("vendor", org(), vendor).has(RULE, "medium").says("the external account 999999999999"),
        case("trusted", org(), vendor).trusting(vendor).stays_quiet(),
        case("member", org(), MEMBER).stays_quiet(),
        case("own", org(), HUB).stays_quiet(),
        case("no-organization", Fleet::new(), vendor).stays_quiet(),
        case("list", Fleet::new(), vendor)
            .trusting(MEMBER)
            .has(RULE, "medium")
            .confidence("medium"),
    ]);
}

#[test]
fn a_route_to_admin_through_irsa_counts() {
    let runner = trust::subject(ISSUER, "system:serviceaccount:ci:runner");
    let ops = role_in(MEMBER, "Ops");
    let fleet = Fleet::new()
        .org()
        .account(MEMBER)
        .trusting(&ops, &[runner])
        .trusting(&role("Ci"), &[trust::subject(GITHUB, "repo:acme/app:*")]);
    let editor_in = |namespace| {
        let editor = Entry::standard(&role("Ci")).policy("AmazonEKSEditPolicy", &[namespace]);
        api("prod").entry(Entry::admin(&ops)).entry(editor).case().in_fleet(&fleet)
    };
    let outcome = editor_in("ci").run();
    assert_eq!(outcome.finding("can-become-admin")["confidence"], "high");
    let summary = outcome.finding(RULE)["summary"].as_str().unwrap();
    assert_eq!(summary, "role/Ci can become admin, and any branch can assume it");
    check([editor_in("shop").stays_quiet()]);

    let without_route = editor_in("ci").in_fleet(&fleet.clone().unread_in(MEMBER, Source::Iam));
    assert!(without_route.run().findings_of(RULE).is_empty());
    assert!(!without_route.could_resolve_all(&outcome, RULE));
}

#[test]
fn a_snapshot_without_service_accounts_resolves_nothing() {
    let old = example().with(Cluster::without_service_accounts);
    assert!(!old.could_resolve_all(&example().run(), RULE));
}
