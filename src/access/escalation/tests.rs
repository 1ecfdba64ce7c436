//! Tests each kind of step toward admin, beside near misses that must find no route.

use serde_json::Value;

use super::Escalation;
use crate::access::ClusterAnalysis;
use crate::access::trust::TrustIndex;
use crate::model::Confidence::{self, High, Low, Medium};
use crate::model::{Mode, Source};
use crate::testing::rbac::{
    Subject, cluster_role, cluster_role_binding, named, role_binding, rule,
};
use crate::testing::{Cluster, Entry, api, bind, principal, role, text};

const RBAC: &str = "rbac.authorization.k8s.io";

/// The service account `ci/deployer` is admin, and so are the user `root` and the group `ops`.
fn cluster() -> Cluster {
    (api("prod").entry(Entry::standard(&role("Dev")).groups(&["devs"])))
        .rbac(cluster_role_binding(
            "deployer",
            "cluster-admin",
            Subject::ServiceAccount("ci", "deployer"),
        ))
        .rbac(cluster_role_binding("root", "cluster-admin", Subject::User("root")))
        .rbac(bind("ops", "cluster-admin"))
}

/// Binds the rules to the subject in `namespace`, or on the whole cluster if that is empty.
fn giving(cluster: Cluster, subject: Subject<'_>, namespace: &str, rules: &[Value]) -> Cluster {
    let name = format!("given-{namespace}-{}", text(&rules[0]["resources"][0]));
    cluster.rbac(cluster_role(&name, rules)).rbac(match namespace {
        "" => cluster_role_binding(&name, &name, subject),
        _ => role_binding(namespace, &name, "ClusterRole", &name, subject),
    })
}

fn dev_with(namespace: &str, rules: &[Value]) -> Cluster {
    giving(cluster(), Subject::Group("devs"), namespace, rules)
}

fn escalation(cluster: &Cluster) -> Escalation {
    let snapshot = cluster.snapshot();
    let trust = TrustIndex::new(&snapshot);
    let analysis = ClusterAnalysis::new(&snapshot.clusters[0], &trust).unwrap();
    let dev = analysis.access().get(&principal(&role("Dev")).key()).unwrap();
    analysis.routes().in_kubernetes(&dev.principal, dev.effective.as_ref().unwrap())
}

#[track_caller]
fn assert_route(cluster: &Cluster, confidence: Confidence, steps: &[&str]) {
    let Escalation::Route(route) = escalation(cluster) else {
        panic!("{steps:?}: {:?}", escalation(cluster))
    };
    let matches = route.steps.iter().zip(steps).all(|(step, words)| step.action.contains(words));
    assert!(
        matches && route.steps.len() == steps.len() && route.confidence == confidence,
        "{steps:?}: {route:?}"
    );
}

fn core(resource: &str, verbs: &[&str]) -> Value {
    rule(&[""], &[resource], verbs)
}

fn rbac(resource: &str, verbs: &[&str]) -> Value {
    rule(&[RBAC], &[resource], verbs)
}

#[test]
fn each_way_to_a_service_account_counts_only_where_a_strong_one_is() {
    for (rule, confidence, words) in [
        (
            core("pods", &["create"]),
            High,
            "run a workload as the service account ci/deployer, which is admin",
        ),
        (named(rule(&["apps"], &["deployments"], &["patch"]), &["web"]), High, "run a workload"),
        (rule(&["batch"], &["cronjobs"], &["create"]), High, "run a workload"),
        (named(core("serviceaccounts/token", &["create"]), &["deployer"]), High, "request a token"),
        (core("serviceaccounts", &["impersonate"]), High, "impersonate the service account"),
        (core("secrets", &["create", "watch"]), High, "create a token Secret"),
        (core("*/exec", &["create"]), Medium, "exec into"),
        (core("pods", &["patch"]), Medium, "change the containers"),
        (core("pods/exec", &["get"]), Low, "exec into"),
        (core("secrets", &["list"]), Low, "read any token Secret"),
    ] {
        assert_route(&dev_with("ci", std::slice::from_ref(&rule)), confidence, &[words]);
        assert_eq!(escalation(&dev_with("shop", &[rule])), Escalation::None, "{words}");
    }
}

#[test]
fn cluster_wide_steps() {
    let impersonate = |resource, name| named(core(resource, &["impersonate"]), &[name]);
    let webhooks =
        rule(&["admissionregistration.k8s.io"], &["mutatingwebhookconfigurations"], &["create"]);
    let bindings = |verb| rbac("clusterrolebindings", &[verb]);
    let cases: [(&[Value], _, &[&str]); 9] = [
        (&[core("users", &["impersonate"])], High, &["impersonate the user root"]),
        (
            &[impersonate("users", "x"), core("groups", &["impersonate"])],
            High,
            &["group system:masters"],
        ),
        (&[impersonate("users", "x"), impersonate("groups", "ops")], High, &["group ops"]),
        (
            &[impersonate("users", "system:kube-controller-manager")],
            High,
            &["impersonate", "request a token"],
        ),
        (
            &[rbac("clusterroles", &["bind"]), bindings("create")],
            High,
            &["bind itself to the ClusterRole cluster-admin"],
        ),
        (
            &[rbac("clusterroles", &["bind"]), named(bindings("patch"), &["ops"])],
            High,
            &["bind itself"],
        ),
        (&[rbac("clusterroles", &["escalate", "patch"])], High, &["add any rule"]),
        (&[core("nodes/proxy", &["get"])], Low, &["nodes/proxy"]),
        (&[webhooks], Low, &["webhook"]),
    ];
    for (rules, confidence, steps) in cases {
        assert_route(&dev_with("", rules), confidence, steps);
        assert_eq!(escalation(&dev_with("shop", rules)), Escalation::None, "{steps:?}");
    }
}

#[test]
fn half_of_a_step_is_no_route() {
    let cases: [&[Value]; 9] = [
        &[rbac("clusterroles", &["bind"])],
        &[rbac("clusterroles", &["escalate"])],
        &[rbac("clusterrolebindings", &["*"]), rbac("clusterroles", &["create", "update"])],
        &[
            named(rbac("clusterroles", &["bind"]), &["view"]),
            rbac("clusterrolebindings", &["create"]),
        ],
        &[named(rbac("clusterroles", &["escalate", "update"]), &["unbound"])],
        &[named(core("pods", &["create"]), &["web"])],
        &[named(core("secrets", &["get"]), &["database"])],
        &[named(core("users", &["impersonate"]), &["nobody"])],
        &[core("configmaps", &["*"])],
    ];
    for rules in cases {
        assert_eq!(escalation(&dev_with("", rules)), Escalation::None, "{rules:?}");
    }
}

#[test]
fn a_route_may_take_several_steps_and_a_cycle_ends() {
    let pods = [core("pods", &["create"])];
    let hop = |cluster, from, to| giving(cluster, Subject::ServiceAccount(from, "app"), to, &pods);
    let cycle = hop(hop(dev_with("a", &pods), "a", "b"), "b", "a");
    assert_eq!(escalation(&cycle), Escalation::None);
    assert_route(&hop(cycle, "b", "ci"), High, &["a/app", "b/app", "ci/deployer"]);

    let binder =
        [named(rbac("clusterroles", &["bind"]), &["edit"]), rbac("rolebindings", &["create"])];
    assert_route(&dev_with("ci", &binder), High, &["ClusterRole edit in ci", "run a workload"]);
    let author =
        [rbac("roles", &["create", "escalate", "bind"]), rbac("rolebindings", &["create"])];
    assert_route(&dev_with("ci", &author), High, &["new role", "request a token"]);
    let by_group = dev_with("shop", &pods).rbac(bind("system:serviceaccounts", "cluster-admin"));
    assert_route(&by_group, High, &["shop/default"]);
}

#[test]
fn a_certain_route_is_preferred_to_a_shorter_one() {
    let both = giving(
        dev_with("", &[core("nodes/proxy", &["get"])]),
        Subject::Group("devs"),
        "kube-system",
        &[core("pods", &["create"])],
    );
    assert_route(&both, High, &["kube-system/clusterrole-aggregation-controller", "add any rule"]);
}

#[test]
fn rewriting_aws_auth_is_a_step_only_outside_api_mode() {
    let writer = giving(
        dev_with("a", &[core("pods", &["create"])]),
        Subject::ServiceAccount("a", "app"),
        "kube-system",
        &[core("configmaps", &["patch"])],
    );
    assert_eq!(escalation(&writer), Escalation::None);
    assert_route(&writer.mode(Mode::ApiAndConfigMap), High, &["a/app", "rewrite aws-auth"]);
}

#[test]
fn access_policies_have_routes_too() {
    let with = |policy, scope: &[&str]| {
        api("prod").entry(Entry::standard(&role("Dev")).policy(policy, scope))
    };
    assert_route(&with("AWSBackupFullAccessPolicyForRestore", &[]), High, &["bind itself"]);
    assert_route(
        &with("AmazonEKSSecretAdminPolicy", &["kube-*"]),
        High,
        &["token Secret", "add any rule"],
    );
    assert_route(
        &with("AmazonEKSEditPolicy", &["*-system"]),
        Medium,
        &["workload", "add any rule"],
    );
    assert_route(&with("AmazonEKSAdminViewPolicy", &[]), Low, &["token Secret", "add any rule"]);
    for policy in ["AmazonEKSViewPolicy", "AmazonEKSArgoCDClusterPolicy", "AmazonEKSACKPolicy"] {
        assert_eq!(escalation(&with(policy, &[])), Escalation::None, "{policy}");
    }
    assert_eq!(escalation(&with("AmazonEKSClusterAdminPolicy", &["shop"])), Escalation::None);
}

#[test]
fn what_was_not_read_is_unknown() {
    let editor = dev_with("shop", &[core("pods", &["create"])]);
    let binder =
        [named(rbac("clusterroles", &["bind"]), &["unbound"]), rbac("rolebindings", &["create"])];
    for (cluster, words) in [
        (editor.clone().unread(Source::Rbac), "RBAC could not be read"),
        (editor.without_service_accounts(), "lacks the bindings of service accounts"),
        (dev_with("ci", &binder), "ClusterRole unbound"),
        (dev_with("", &[core("groups", &["impersonate"])]), "system:masters"),
        (
            api("prod").entry(Entry::standard(&role("Dev")).policy("AmazonEKSComputePolicy", &[])),
            "does not publish",
        ),
    ] {
        let found = escalation(&cluster);
        assert!(
            matches!(&found, Escalation::Unknown(why) if why[0].contains(words)),
            "{words}: {found:?}"
        );
    }
}
