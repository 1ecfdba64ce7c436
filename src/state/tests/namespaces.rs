//! Tests which new namespaces are routine.

use serde_json::Value;

use super::*;
use crate::testing::rbac::{cluster_role_binding, role_binding};
use crate::testing::{Subject, policies};

const CHANGED: [&str; 1] = ["new medium access-changed Dev"];

fn for_devs(namespace: &str, cluster_role: &str) -> Value {
    role_binding(namespace, "devs", "ClusterRole", cluster_role, Subject::Group("devs"))
}

fn prod() -> Cluster {
    dual("prod")
        .entry(Entry::standard(&role("Dev")).groups(&["devs"]))
        .rbac(for_devs("shop", "edit"))
}

fn adding(object: Value) -> impl FnOnce(Cluster) -> Cluster {
    |cluster| cluster.rbac(object)
}

#[test]
fn a_namespace_with_the_usual_bindings_goes_only_to_the_timeline() {
    let mut scans = Scans::baseline(&prod());
    for (namespace, cluster_role) in [("preview-1", "edit"), ("preview-2", "view")] {
        assert_eq!(changes(&scans.after(adding(for_devs(namespace, cluster_role)))), NOTHING);
        assert_says(&scans.timeline(), &[&format!("the new namespace {namespace} gives role/Dev")]);
    }
    assert_eq!(changes(&scans.after(|_| prod())), NOTHING);
    assert_eq!(scans.alerts(), NOTHING);
}

#[test]
fn a_wider_binding_than_the_others_is_a_change() {
    let scan = Scans::baseline(&prod()).after(adding(for_devs("new", "admin")));
    assert_eq!(changes(&scan), CHANGED);
}

#[test]
fn a_namespace_that_an_earlier_scan_saw_is_not_new() {
    let account = Subject::ServiceAccount("pay", "app");
    for trace in [
        crate::testing::rbac::role("pay", "reader", &[]),
        role_binding("pay", "app", "ClusterRole", "view", account),
        cluster_role_binding("app", "view", account),
    ] {
        let mut scans = Scans::baseline(&prod().rbac(trace.clone()));
        scans.after(|_| prod());
        assert_eq!(changes(&scans.after(adding(for_devs("pay", "edit")))), CHANGED, "{trace}");
    }
    let scan = Scans::baseline(&prod()).after(adding(for_devs("default", "edit")));
    assert_eq!(changes(&scan), CHANGED);
}

#[test]
fn a_namespace_that_opens_a_route_to_admin_is_a_change() {
    let admin =
        cluster_role_binding("ci", "cluster-admin", Subject::ServiceAccount("ci", "runner"));
    let scan = Scans::baseline(&prod()).after(|it| it.rbac(admin).rbac(for_devs("ci", "edit")));
    assert_eq!(changes(&scan), ["new high access-changed Dev"]);
}

#[test]
fn a_namespace_that_breaks_a_policy_is_a_change() {
    let policy =
        "{id: pay, access: {can: get secrets, namespace: pay}, never: ['arn:aws:iam::*:role/Dev']}";
    for (namespace, expected) in [("pay", &CHANGED[..]), ("other", &[])] {
        let mut scans = Scans::new(&prod());
        scans.config.policies = Some(policies(&[policy]));
        scans.scan();
        assert_eq!(changes(&scans.after(adding(for_devs(namespace, "edit")))), expected);
    }
}

#[test]
fn a_binding_that_is_not_accepted_is_no_model_for_a_new_namespace() {
    let mut scans = Scans::baseline(&prod());
    scans.after(adding(for_devs("shop", "admin")));
    let scan = scans.after(|_| prod().rbac(for_devs("new", "admin")));
    assert_eq!(changes(&scan), ["open medium access-changed Dev"]);
}
