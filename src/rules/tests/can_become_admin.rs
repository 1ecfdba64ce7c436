//! Tests the rule `can-become-admin`.

use super::*;

rule_tests!("can-become-admin", requires: [AccessEntries, Rbac]);

fn editor(cluster: Cluster, namespace: &str) -> Cluster {
    cluster.entry(Entry::standard(&role("Dev")).policy("AmazonEKSEditPolicy", &[namespace]))
}

fn example() -> Case {
    let deployer = cluster_role_binding(
        "deployer",
        "cluster-admin",
        Subject::ServiceAccount("ci", "deployer"),
    );
    editor(dual("prod").rbac(deployer), "ci").case()
}

fn near_miss(cluster: Cluster) -> Cluster {
    editor(cluster, "shop")
}

#[test]
fn kube_system_counts_even_with_rbac_unread() {
    let cluster = editor(api("prod"), "kube-system");
    check([
        cluster.clone().has(RULE, "medium").confidence("high").shows("step 2: add any rule"),
        cluster.unread(Source::Rbac).has(RULE, "medium").says("not known to be admin").gap("rbac"),
    ]);
}

#[test]
fn only_the_standard_grant_of_an_aws_role_is_exempt() {
    let argo = role("Argo");
    let standard = Entry::standard(&argo).policy("AmazonEKSArgoCDPolicy", &["argocd"]);
    let strong = cluster_role_binding("a", "cluster-admin", Subject::ServiceAccount("argocd", "a"));
    let with = |name, entry: Entry| api(name).rbac(strong.clone()).entry(entry);
    let more = standard.clone().policy("AmazonEKSEditPolicy", &["argocd"]);
    check([
        with("standard", standard.clone()).capability(&argo).stays_quiet(),
        with("may-be-standard", standard.clone())
            .unread(Source::Capabilities)
            .stays_quiet()
            .gap("capabilities"),
        with("more", more).capability(&argo).has(RULE, "medium"),
        with("no-capability", standard).has(RULE, "medium").says("token Secret"),
    ]);
}

#[test]
fn a_route_through_irsa_is_resolved_only_by_reading_the_trust_policy() {
    let irsa = [trust::subject(ISSUER, "system:serviceaccount:ci:runner")];
    let fleet = Fleet::new().trusting(&role("Admin"), &irsa);
    let case = |namespace| editor(api("prod"), namespace).case().in_fleet(&fleet);
    let outcomes = check([
        case("ci").has(RULE, "medium").says("service account ci/runner, and assume role/Admin"),
        case("shop").stays_quiet(),
    ]);
    let chain = Fleet::new()
        .trusting(&role("Admin"), &[trust::allow(&role("Pod"))])
        .trusting(&role("Pod"), &irsa);
    check([case("ci")
        .in_fleet(&chain)
        .has(RULE, "medium")
        .says("assume role/Pod and then role/Admin")]);
    assert!(
        !case("ci")
            .in_fleet(&fleet.unread_in(HUB, Source::Iam))
            .could_resolve_all(&outcomes[0], RULE)
    );
}

#[test]
fn a_snapshot_without_service_accounts_resolves_nothing() {
    let old = example().with(Cluster::without_service_accounts);
    assert!(old.run().findings_of(RULE).is_empty());
    assert!(!old.could_resolve_all(&example().run(), RULE));
}
