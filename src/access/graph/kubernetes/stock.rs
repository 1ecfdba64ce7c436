//! Defines the roles and bindings that every cluster has, so that a route through them is found
//! even if RBAC was not read.

use std::sync::{Arc, LazyLock};

use crate::access::RBAC;
use crate::access::bindings::{EVERYONE, SubjectBindings};
use crate::access::{RbacIndex, everything};
use crate::model::{AccessPolicy, Binding, PolicyRule, Rbac, RbacSubject, RoleRef};

pub(super) const STOCK_CONTROLLER: &str =
    "system:serviceaccount:kube-system:clusterrole-aggregation-controller";
pub(super) const STOCK_USER: &str = "system:kube-controller-manager";

/// The default bindings, each with only the rules that a route needs. The API server restores them
/// when it starts.
static BINDINGS: LazyLock<RbacIndex> = LazyLock::new(|| {
    let owned = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect();
    let rule = |verbs, group, resource| PolicyRule {
        verbs: owned(verbs),
        api_groups: owned(&[group]),
        resources: owned(&[resource]),
        ..PolicyRule::default()
    };
    let binding = |name: &str, subject, rules| Binding {
        name: name.to_owned(),
        namespace: None,
        subjects: vec![subject],
        role: RoleRef::ClusterRole(name.to_owned()),
        rules,
    };
    let bindings = [
        binding(
            "system:controller:clusterrole-aggregation-controller",
            RbacSubject::User(STOCK_CONTROLLER.to_owned()),
            vec![rule(&["escalate", "update", "patch"], RBAC, "clusterroles")],
        ),
        binding(
            STOCK_USER,
            RbacSubject::User(STOCK_USER.to_owned()),
            vec![rule(&["create"], "", "serviceaccounts/token")],
        ),
        binding("system:basic-user", RbacSubject::Group(EVERYONE.to_owned()), Vec::new()),
    ];
    RbacIndex::new(&Rbac { bindings: bindings.map(Arc::new).into(), ..Rbac::default() })
});

pub(super) fn bindings_of(subject: &RbacSubject) -> Option<Arc<SubjectBindings>> {
    BINDINGS.bindings_of(subject)
}

/// Returns the rules of a default `ClusterRole`. A snapshot has a role's rules only if something is
/// bound to that role.
pub(crate) fn role(role: &RoleRef) -> Option<&'static [PolicyRule]> {
    static EVERYTHING: LazyLock<[PolicyRule; 2]> = LazyLock::new(everything);
    let RoleRef::ClusterRole(name) = role else { return None };
    let rules = match name.as_str() {
        "cluster-admin" => &*EVERYTHING,
        "admin" => AccessPolicy::rules_of("AmazonEKSAdminPolicy"),
        "edit" => AccessPolicy::rules_of("AmazonEKSEditPolicy"),
        "view" => AccessPolicy::rules_of("AmazonEKSViewPolicy"),
        _ => return None,
    };
    Some(rules)
}
