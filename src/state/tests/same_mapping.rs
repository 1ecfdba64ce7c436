//! Tests the changes that leave a mapping as it is: in its RBAC bindings, and in who can assume its
//! role.

use serde_json::Value;

use super::*;
use crate::model::Reading;
use crate::testing::rbac::{Subject, cluster_role, cluster_role_binding, role_binding, rule};
use crate::testing::trust::{GITHUB, Statement, allow, subject};
use crate::testing::{HUB, SSO_PATH, api, bind};

fn with_dev() -> Cluster {
    let deployer = rule(&["apps"], &["deployments"], &["get", "patch"]);
    (api("prod").entry(Entry::standard(&role("Dev")).groups(&["devs"])))
        .rbac(cluster_role("deployer", &[deployer]))
        .rbac(devs_in("shop", "deployer"))
        .rbac(devs_in("docs", "view"))
}

fn devs_in(namespace: &str, role: &str) -> Value {
    role_binding(namespace, role, "ClusterRole", role, Subject::Group("devs"))
}

fn strong_account(namespace: &str) -> Value {
    cluster_role_binding("strong", "cluster-admin", Subject::ServiceAccount(namespace, "strong"))
}

#[test]
fn a_new_right_is_a_change_until_it_is_undone() {
    let deployer = |more| {
        cluster_role("deployer", &[rule(&["apps"], &["deployments"], &["get", "patch"]), more])
    };
    let writing_view =
        cluster_role("view", &[rule(&[""], &["pods", "configmaps"], &["get", "patch"])]);
    for (object, severity, words) in [
        (
            devs_in("payments", "edit"),
            "medium",
            "gains read, write, Secrets in payments through RBAC",
        ),
        (deployer(rule(&[""], &["secrets"], &["list"])), "medium", "gains read, Secrets in shop"),
        (deployer(rule(&["apps"], &["deployments"], &["delete"])), "medium", "gains write in shop"),
        (deployer(rule(&["apps"], &["statefulsets"], &["get"])), "medium", "gains read in shop"),
        (deployer(rule(&[""], &["users"], &["impersonate"])), "medium", "gains write in shop"),
        (deployer(rule(&[""], &["pods/exec"], &["create"])), "medium", "gains write, exec in shop"),
        (bind("devs", "view"), "medium", "gains read on the whole cluster"),
        (writing_view, "medium", "gains write in docs"),
        (strong_account("shop"), "high", "gained a route to admin through RBAC"),
    ] {
        let mut scans = Scans::baseline(&with_dev());
        let scan = scans.after(|cluster| cluster.rbac(object));
        assert_eq!(changes(&scan), [format!("new {severity} access-changed Dev")], "{words}");
        scan.prints(words);
        assert_eq!(
            changes(&scans.scan_without(&[Source::Rbac])),
            [format!("open {severity} access-changed Dev")]
        );
        assert_eq!(
            changes(&scans.after(|_| with_dev())),
            [format!("resolved {severity} access-changed Dev")]
        );
        assert!(scans.timeline().contains("lost through RBAC"), "{}", scans.timeline());
    }
}

#[test]
fn a_rewritten_role_an_upgrade_and_a_crd_are_no_change() {
    let read = ["get", "list", "watch"];
    let view =
        |more| cluster_role("view", &[rule(&["", "apps"], &["pods", "deployments"], &read), more]);
    let everyone = Subject::Group("system:authenticated");
    let bundles = rule(&["certificates.k8s.io"], &["clustertrustbundles"], &read);
    for objects in [
        vec![cluster_role(
            "deployer",
            &["patch", "get"].map(|verb| rule(&["apps"], &["deployments"], &[verb])),
        )],
        vec![view(rule(&["example.com"], &["*"], &["*"]))],
        vec![view(rule(&["resource.k8s.io"], &["resourceclaims"], &read))],
        vec![cluster_role("system:basic-user", &[rule(&[""], &["events"], &["create"])])],
        vec![
            cluster_role("system:bundles", &[bundles]),
            cluster_role_binding("b", "system:bundles", everyone),
        ],
        vec![cluster_role("names", &[rule(&[""], &["namespaces"], &read)]), bind("devs", "names")],
        vec![strong_account("elsewhere")],
    ] {
        let mut scans = Scans::baseline(&with_dev());
        scans.after(|cluster| objects.into_iter().fold(cluster, Cluster::rbac));
        assert_eq!(scans.alerts(), NOTHING);
    }
}

#[test]
fn a_role_is_not_built_in_by_its_name_alone() {
    let helper = cluster_role("system:helper", &[rule(&["storage.k8s.io"], &["*"], &["*"])]);
    let mut scans = Scans::baseline(&with_dev());
    let scan = scans.after(|cluster| cluster.rbac(helper).rbac(bind("devs", "system:helper")));
    assert_eq!(changes(&scan), ["new medium access-changed Dev"]);
}

#[test]
fn a_binding_for_everyone_or_for_nodes_counts() {
    let mut scans = Scans::baseline(&with_dev());
    let everyone = role_binding(
        "payments",
        "all",
        "ClusterRole",
        "edit",
        Subject::Group("system:authenticated"),
    );
    let found = changes(&scans.after(|cluster| cluster.rbac(everyone)));
    assert_eq!(
        found,
        ["Dev", "Fargate", "Nodes"].map(|name| format!("new medium access-changed {name}"))
    );
}

#[test]
fn the_first_reading_of_service_accounts_is_a_baseline() {
    let as_account = Row::new(&role("Ci"), "system:serviceaccount:shop:strong", &[]);
    let cluster =
        with_dev().mode(Mode::ApiAndConfigMap).row(as_account).rbac(strong_account("shop"));
    let mut scans = Scans::baseline(&cluster.clone().without_service_accounts());
    scans.after(|_| cluster);
    assert_eq!(scans.alerts(), ["new can-become-admin Dev"]);
}

#[test]
fn a_trust_policy_that_admits_more_is_a_change_of_its_own() {
    let admin = role("Admin");
    let main = subject(GITHUB, "repo:acme/app:ref:refs/heads/main");
    let mut scans = Scans::new(&api("prod"));
    let mut trusting = |statements: &[_]| {
        scans.fleet = Fleet::new().trusting(&admin, statements);
        let scan = scans.scan();
        (changes(&scan), scans.alerts())
    };
    let guarded = |ids: &[&str]| allow(HUB).when("StringEquals", "sts:ExternalId", ids);
    trusting(&[main.clone(), guarded(&["a", "b"])]);
    assert_eq!(trusting(&[guarded(&["a"]), main.clone()]).1, NOTHING);
    assert_eq!(trusting(&[allow(HUB), main.clone()]).1, ["new access-changed Admin"]);
    assert_eq!(
        trusting(&[guarded(&["c"]), main.clone()]),
        (vec!["open high access-changed Admin".into()], vec![])
    );
    assert_eq!(trusting(&[guarded(&["c"]), allow(&role("Eve"))]).1, ["worse access-changed Admin"]);
    assert_eq!(trusting(std::slice::from_ref(&main)).1, ["resolved access-changed Admin"]);
    trusting(&[main, allow(&role("Eve"))]);

    let open = scans.fleet.clone();
    scans.fleet = open.clone().unread_in(HUB, Source::Iam);
    scans
        .scan()
        .prints("The trust policy of role/Admin now admits arn:aws:iam::111111111111:role/Eve");
    scans.fleet = open;
    let scan = scans.after(|cluster| cluster.entry(Entry::viewer(&admin)));
    assert_eq!(changes(&scan).len(), 2);
    scans.state.acknowledge(|finding| finding.summary.contains("trust policy"), "", scans.now);
    assert_eq!(
        changes(&scans.scan()),
        ["open medium access-changed Admin", "resolved high access-changed Admin"]
    );
}

#[test]
fn naming_a_role_of_a_trusted_account_or_dropping_a_condition_admits_more() {
    let mfa = allow(HUB).when("Bool", "aws:MultiFactorAuthPresent", true);
    for (before, after, words) in [
        (allow(HUB), vec![allow(HUB), allow(&role("Eve"))], "role/Eve"),
        (mfa, vec![allow(HUB)], "without the condition"),
    ] {
        let mut scans = Scans::new(&api("prod"));
        scans.fleet = Fleet::new().trusting(&role("Admin"), &[before]);
        scans.scan();
        scans.fleet = Fleet::new().trusting(&role("Admin"), &after);
        let scan = scans.scan();
        assert_eq!(changes(&scan), ["new high access-changed Admin"]);
        scan.prints(words);
    }
}

#[test]
fn a_role_that_is_built_in_only_by_name_counts() {
    let mut scans = Scans::baseline(&with_dev());
    let argo = cluster_role("system:argo", &[rule(&["argoproj.io"], &["applications"], &["*"])]);
    scans
        .after(|cluster| cluster.rbac(argo).rbac(bind("devs", "system:argo")))
        .prints("gains read, write on the whole cluster");
}

#[test]
fn identity_center_is_read_once_a_day_and_its_changes_go_to_the_timeline() {
    let sso = |name| role(&format!("{SSO_PATH}/AWSReservedSSO_{name}_0123456789abcdef"));
    let roles = [sso("Admin"), sso("View")].map(|arn| crate::testing::principal(&arn));
    let read = |role: &str, people: &[&str]| {
        let fleet =
            Fleet::new().assigning(role, Some(&role[role.len() - 22..]), people).snapshot([]);
        fleet.directory.unwrap().value().unwrap().clone()
    };
    let hub = HUB.parse().unwrap();
    let mut people = crate::state::People::default();
    let hours = |count| NOW + SignedDuration::from_hours(count);
    people.record(read(&sso("Admin"), &["ana", "bo"]), NOW);
    assert_eq!(people.due(hub, &roles, &[], hours(23)), roles[1..]);
    assert!(matches!(people.clone().reading(hub, &roles, None), Reading::Copy { .. }));
    people.record(read(&sso("View"), &["cy"]), hours(23));
    assert!(people.due(hub, &roles, &[], hours(23)).is_empty());
    assert_eq!(people.due(hub, &roles, &[], hours(24)), roles);
    people.record(read(&sso("Admin"), &["ana", "di"]), hours(24));

    let mut scans = Scans::baseline(&api("prod").entry(Entry::admin(&sso("Admin"))));
    scans.fleet = Fleet::new().with_directory(people.reading(hub, &roles[..1], None));
    scans.scan();
    scans.scan();
    assert_eq!(scans.alerts(), NOTHING);
    let timeline = scans.timeline();
    assert_eq!(
        timeline.lines().map(|line| line.split(" was ").last().unwrap()).collect::<Vec<_>>(),
        ["given to di", "taken from bo"]
    );
}
