//! Tests each kind of step toward admin, beside near misses that must find no route.

use serde_json::Value;

use crate::access::ClusterAnalysis;
use crate::access::Escalation;
use crate::access::Graph;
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
    let graph = Graph::new(&snapshot);
    let analysis = ClusterAnalysis::new(&snapshot.clusters[0], &graph).unwrap();
    let dev = analysis.access().get(&principal(&role("Dev")).key()).unwrap();
    analysis.routes().in_kubernetes(dev.effective.as_ref().unwrap())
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

#[test]
fn a_controller_applies_what_others_write_only_if_it_is_bound() {
    for (group, resource, namespace, account, elsewhere) in [
        (
            "kustomize.toolkit.fluxcd.io",
            "kustomizations",
            "flux-system",
            "kustomize-controller",
            true,
        ),
        ("helm.toolkit.fluxcd.io", "helmreleases", "gitops", "helm-controller", true),
        ("argoproj.io", "applications", "argocd", "argocd-application-controller", false),
        ("argoproj.io", "applicationsets", "cd", "main-argocd-application-controller", false),
    ] {
        let writer = |scope, verb| dev_with(scope, &[rule(&[group], &[resource], &[verb])]);
        let controller = Subject::ServiceAccount(namespace, account);
        let installed =
            |cluster: Cluster, role| cluster.rbac(cluster_role_binding("gitops", role, controller));
        let applied =
            format!("applied by the service account {namespace}/{account}, which is admin");
        for scope in [namespace, ""] {
            assert_route(&installed(writer(scope, "patch"), "cluster-admin"), Medium, &[&applied]);
        }
        let from_shop = escalation(&installed(writer("shop", "create"), "cluster-admin"));
        assert_eq!(from_shop.route().is_some(), elsewhere, "{resource}");
        assert!(from_shop.route().is_none_or(|route| route.steps[0].by.contains("; unless ")));
        assert_route(
            &installed(writer(namespace, "create"), "edit"),
            Medium,
            &["applied by", "ci/deployer"],
        );
        for cluster in [
            writer(namespace, "create"),
            installed(writer(namespace, "create"), "view"),
            installed(writer(namespace, "get"), "cluster-admin"),
        ] {
            assert_eq!(escalation(&cluster), Escalation::None, "{resource}");
        }
    }
}

#[test]
fn constrained_impersonation_allows_what_both_the_limit_and_the_identity_allow() {
    let identity = |mode, resource| {
        rule(&["authentication.k8s.io"], &[resource], &[&format!("impersonate:{mode}")])
    };
    let limit = |mode, resource, verb| {
        rule(&["*"], &[resource], &[&format!("impersonate-on:{mode}:{verb}")])
    };
    let accounts = identity("serviceaccount", "serviceaccounts");
    let users = identity("user-info", "users");
    let cases: [(&[Value], &[&str]); 3] = [
        (
            &[accounts.clone(), limit("serviceaccount", "*", "create")],
            &["ci/deployer", "bind itself"],
        ),
        (
            &[accounts.clone(), limit("serviceaccount", "pods", "create")],
            &["ci/deployer", "run a workload"],
        ),
        (&[users.clone(), limit("user-info", "*", "create")], &["the user root", "bind itself"]),
    ];
    for (rules, steps) in cases {
        assert_route(&dev_with("", rules), High, steps);
    }
    for rules in [
        vec![accounts.clone()],
        vec![limit("serviceaccount", "*", "create")],
        vec![accounts.clone(), limit("user-info", "*", "create")],
        vec![accounts, limit("serviceaccount", "pods", "list")],
        vec![named(users, &["nobody"]), limit("user-info", "*", "create")],
    ] {
        assert!(
            rules.iter().all(|rule| super::is_step(&serde_json::from_value(rule.clone()).unwrap()))
        );
        assert_eq!(escalation(&dev_with("", &rules)), Escalation::None, "{rules:?}");
    }
}

#[test]
fn a_mutating_policy_needs_a_binding() {
    let may = |resources: &[&str], verb| {
        dev_with("", &[rule(&["admissionregistration.k8s.io"], resources, &[verb])])
    };
    let [policies, bindings] = ["mutatingadmissionpolicies", "mutatingadmissionpolicybindings"];
    assert_route(&may(&[policies, bindings], "create"), Low, &["mutating admission policy"]);
    assert_route(&may(&[policies], "patch"), Low, &["mutating admission policy"]);
    assert_eq!(escalation(&may(&[policies], "create")), Escalation::None);
    assert_eq!(escalation(&may(&[bindings], "create")), Escalation::None);
}

#[test]
fn two_halves_of_a_step_may_come_from_a_shared_group_and_an_own_binding() {
    let shared = ["a", "b", "ci"].into_iter().fold(cluster(), |cluster, namespace| {
        giving(cluster, Subject::Group("devs"), namespace, &[core("secrets", &["create"])])
    });
    for scope in [&["ci"][..], &["c*"], &[]] {
        let own = Entry::standard(&role("Dev")).policy("AmazonEKSSecretReaderPolicy", scope);
        assert_route(
            &shared.clone().entry(own.groups(&["devs"])),
            High,
            &["create a token Secret"],
        );
    }
}

#[test]
fn an_impersonated_identity_has_the_groups_that_the_api_server_adds() {
    let anonymous = dev_with("", &[named(core("users", &["impersonate"]), &["system:anonymous"])]);
    assert_eq!(escalation(&anonymous), Escalation::None);
    let open = anonymous.rbac(bind("system:unauthenticated", "cluster-admin"));
    assert_route(&open, High, &["impersonate the user system:anonymous"]);

    let accounts =
        rule(&["authentication.k8s.io"], &["serviceaccounts"], &["impersonate:serviceaccount"]);
    let limit = rule(&["*"], &["*"], &["impersonate-on:serviceaccount:create"]);
    let constrained = giving(dev_with("shop", &[accounts]), Subject::Group("devs"), "", &[limit]);
    assert_eq!(escalation(&constrained), Escalation::None);
    let by_group = constrained.rbac(bind("system:serviceaccounts:shop", "cluster-admin"));
    assert_route(&by_group, High, &["shop/default", "bind itself"]);
}
