//! Tests how two grants compare.

use std::sync::Arc;

use super::permissions::policy;
use crate::access::Relation::{Both, Narrower, Same, Unknown, Wider};
use crate::access::{Difference, Grant, NodeKind, RbacIndex, Relation, everything};
use crate::model::{Binding, EntryType, PolicyRule, Principal, Rbac, RbacSubject, RoleRef};

fn principal() -> Principal {
    "arn:aws:iam::111122223333:role/Ops".parse().unwrap()
}

fn row(username: &str, groups: &[&str]) -> Grant {
    let groups = groups.iter().map(ToString::to_string).collect();
    Grant { entry_type: None, username: username.to_owned(), groups, policies: [].into() }
}

fn groups(names: &[&str]) -> Grant {
    row("ops", names)
}

fn entry(policies: &[(&str, &[&str])]) -> Grant {
    let policies = policies.iter().map(|(name, scope)| policy(name, scope)).collect();
    Grant { entry_type: Some(EntryType::Standard), policies, ..groups(&[]) }
}

fn only(name: &str, namespaces: &[&str]) -> Grant {
    entry(&[(name, namespaces)])
}

fn node_row(kind: NodeKind) -> Grant {
    row(kind.username(), kind.groups())
}

fn node_entry(entry_type: EntryType) -> Grant {
    Grant { entry_type: Some(entry_type), ..row(NodeKind::Linux.username(), &["system:nodes"]) }
}

fn rbac() -> RbacIndex {
    let rule = |resource: &str, verbs: &[&str]| {
        let verbs = verbs.iter().map(ToString::to_string).collect();
        vec![PolicyRule {
            verbs,
            api_groups: vec![String::new()],
            resources: vec![resource.to_owned()],
            ..PolicyRule::default()
        }]
    };
    let group = |name: &str| RbacSubject::Group(name.to_owned());
    let bindings = [
        (group("readers"), None, rule("pods", &["get", "list"])),
        (group("viewers"), None, rule("pods", &["list", "get"])),
        (group("getters"), None, rule("pods", &["get"])),
        (group("listers"), None, rule("pods", &["list"])),
        (group("dev-readers"), Some("dev"), rule("pods", &["get", "list"])),
        (group("secret-readers"), None, rule("secrets", &["get", "list", "watch"])),
        (group("admins"), None, everything().into()),
        (group("missing-role"), None, Vec::new()),
        (RbacSubject::User("reader".to_owned()), None, rule("pods", &["get", "list"])),
    ];
    let binding = |subject, namespace: Option<&str>, rules| {
        Arc::new(Binding {
            name: "binding".to_owned(),
            namespace: namespace.map(str::to_owned),
            subjects: vec![subject],
            role: RoleRef::ClusterRole("role".to_owned()),
            rules,
        })
    };
    let bindings = bindings.map(|(subject, namespace, rules)| binding(subject, namespace, rules));
    RbacIndex::new(&Rbac { bindings: bindings.into(), ..Rbac::default() })
}

/// Checks each relation in the table, and its opposite with the grants swapped.
#[track_caller]
fn assert_relations(rbac: Option<&RbacIndex>, table: &[(Grant, Grant, Relation)]) {
    for (before, after, expected) in table {
        let difference = Difference::between(&principal(), Some(before), Some(after), rbac);
        assert_eq!(difference.relation(), *expected, "{before} to {after}: {difference}");
        let reverse = match expected {
            Wider => Narrower,
            Narrower => Wider,
            other => *other,
        };
        let difference = Difference::between(&principal(), Some(after), Some(before), rbac);
        assert_eq!(difference.relation(), reverse, "{after} to {before}: {difference}");
    }
}

#[test]
fn policies_compare_by_what_they_allow_whether_or_not_rbac_is_read() {
    let table = [
        (only("View", &["a"]), only("View", &["a", "b"]), Wider),
        (only("View", &["dev-a", "dev-b"]), only("View", &["dev-*"]), Wider),
        (only("View", &["dev-a", "dev-*"]), only("View", &["dev-*"]), Same),
        (only("View", &["*"]), only("View", &[]), Wider),
        (only("View", &["a"]), only("View", &["b"]), Both),
        (only("View", &[]), only("Edit", &[]), Wider),
        (only("View", &["*-dev"]), only("Edit", &["*-dev"]), Wider),
        (only("View", &["a-dev"]), only("View", &["*-dev"]), Unknown),
        (only("Edit", &["a"]), only("Admin", &["a"]), Wider),
        (only("View", &[]), only("AdminView", &[]), Wider),
        (only("View", &[]), only("Edit", &["a"]), Both),
        (only("Edit", &[]), only("AdminView", &[]), Both),
        (entry(&[("View", &[]), ("Edit", &[])]), only("Edit", &[]), Same),
        (only("ClusterAdmin", &["a"]), only("ClusterAdmin", &[]), Wider),
        (groups(&["system:masters"]), only("ClusterAdmin", &[]), Same),
    ];
    assert_relations(Some(&rbac()), &table);
    assert_relations(None, &table);
}

#[test]
fn groups_and_usernames_compare_by_their_bindings() {
    assert_relations(
        Some(&rbac()),
        &[
            (groups(&["readers"]), groups(&["viewers"]), Same),
            (groups(&["readers"]), groups(&["getters", "listers"]), Same),
            (groups(&["dev-readers"]), groups(&["readers"]), Wider),
            (groups(&["dev-readers"]), groups(&["getters"]), Both),
            (groups(&["readers"]), only("View", &[]), Wider),
            (groups(&["secret-readers"]), only("SecretReader", &[]), Same),
            (groups(&["readers"]), row("reader", &[]), Same),
            (groups(&[]), row("other", &["system:authenticated"]), Same),
            (groups(&["admins", "unbound"]), only("ClusterAdmin", &[]), Same),
            // Only the session named `reader` would keep the access.
            (row("{{SessionName}}", &[]), groups(&["readers"]), Wider),
            (groups(&[]), row("system:serviceaccount:ci:deployer", &[]), Unknown),
        ],
    );
}

#[test]
fn a_group_that_is_bound_to_nothing_is_a_difference() {
    assert_relations(
        Some(&rbac()),
        &[
            (groups(&[]), groups(&["unbound"]), Wider),
            (groups(&[]), groups(&["missing-role"]), Wider),
            (groups(&["unbound"]), groups(&["other"]), Both),
            (groups(&["unbound"]), only("Edit", &[]), Both),
        ],
    );
}

#[test]
fn what_is_unknown_is_never_the_same_as_something_else() {
    assert_relations(
        None,
        &[
            (groups(&["readers"]), groups(&["viewers"]), Unknown),
            (groups(&["readers"]), only("View", &[]), Unknown),
            (groups(&["readers"]), row("other", &["readers"]), Unknown),
            (groups(&["readers"]), groups(&["readers", "viewers"]), Wider),
            (groups(&["readers"]), only("ClusterAdmin", &[]), Wider),
            (only("Edit", &[]), only("New", &[]), Unknown),
            (only("New", &[]), only("Newer", &[]), Unknown),
            (only("New", &["a"]), only("New", &["a", "b"]), Wider),
            (only("New", &[]), entry(&[("New", &[]), ("View", &[])]), Wider),
            (only("ACK", &[]), entry(&[("ACK", &[]), ("KRO", &[])]), Wider),
            (only("New", &[]), only("ClusterAdmin", &[]), Wider),
        ],
    );
}

#[test]
fn nodes_compare_by_the_types_that_can_join() {
    let broken = || row(NodeKind::Linux.username(), &["system:nodes"]);
    let table = [
        (node_row(NodeKind::Linux), node_entry(EntryType::Ec2Linux), Same),
        (node_row(NodeKind::Fargate), node_entry(EntryType::FargateLinux), Same),
        (node_row(NodeKind::Linux), node_entry(EntryType::Ec2Windows), Wider),
        (node_row(NodeKind::Linux), node_entry(EntryType::FargateLinux), Both),
        (node_row(NodeKind::Linux), only("ClusterAdmin", &[]), Both),
        (broken(), node_entry(EntryType::Ec2Linux), Wider),
        (broken(), node_entry(EntryType::FargateLinux), Both),
    ];
    assert_relations(Some(&rbac()), &table);
    let row = broken();
    let entry = node_entry(EntryType::Ec2Windows);
    assert!(Difference::between(&principal(), Some(&row), Some(&entry), None).is_equivalent());
    assert!(!Difference::between(&principal(), Some(&entry), Some(&row), None).is_equivalent());
}

#[test]
fn only_what_is_not_covered_is_named() {
    let words = |before: Option<Grant>, after: Option<Grant>| {
        Difference::between(&principal(), before.as_ref(), after.as_ref(), Some(&rbac()))
            .to_string()
    };
    assert_eq!(
        words(Some(only("Edit", &["a", "b"])), Some(only("Edit", &["b", "c"]))),
        "loses AmazonEKSEditPolicy in a; gains AmazonEKSEditPolicy in c"
    );
    assert_eq!(
        words(Some(only("View", &["a"])), Some(only("Edit", &["a"]))),
        "gains AmazonEKSEditPolicy in a"
    );
    assert_eq!(
        words(Some(groups(&["getters", "secret-readers"])), Some(only("View", &[]))),
        "loses group secret-readers; gains AmazonEKSViewPolicy on the whole cluster"
    );
    assert_eq!(words(Some(groups(&[])), None), "loses signing in");
}
