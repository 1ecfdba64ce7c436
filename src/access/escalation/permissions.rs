//! Picks out the permissions of one identity that can be a step toward admin.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::access::permissions::{Decision, Granted, Request};
use crate::model::{Confidence, PolicyRule};

pub(super) const RBAC: &str = "rbac.authorization.k8s.io";
pub(super) const READ: &[&str] = &["get", "list", "watch"];
pub(super) const CHANGE: &[&str] = &["update", "patch"];
pub(super) const WRITE: &[&str] = &["create", "update", "patch"];
/// The workload resources, by API group. Each creates pods that run as whichever service account
/// its template names.
pub(in crate::access) const CONTROLLERS: [(&str, &[&str]); 3] = [
    ("apps", &["deployments", "daemonsets", "statefulsets", "replicasets"]),
    ("batch", &["jobs", "cronjobs"]),
    ("", &["replicationcontrollers"]),
];
pub(super) const ADMISSION: &str = "admissionregistration.k8s.io";
pub(super) const WEBHOOKS: &[&str] =
    &["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];

/// Whether the rule allows anything that a step toward admin needs.
pub(crate) fn is_step(rule: &PolicyRule) -> bool {
    let others: [(&str, &[&str], &[&str]); 8] = [
        ("", &["users", "groups", "serviceaccounts"], &["impersonate"]),
        ("", &["secrets"], READ),
        ("", &["pods/exec", "pods/attach", "nodes/proxy"], &["get", "create"]),
        (
            "",
            &["secrets", "configmaps", "pods", "pods/ephemeralcontainers", "serviceaccounts/token"],
            WRITE,
        ),
        ("", &["configmaps"], &["delete", "deletecollection"]),
        (RBAC, &["roles", "clusterroles"], &["bind", "escalate"]),
        (RBAC, &["roles", "clusterroles", "rolebindings", "clusterrolebindings"], WRITE),
        (ADMISSION, WEBHOOKS, WRITE),
    ];
    let controllers = CONTROLLERS.map(|(group, resources)| (group, resources, WRITE));
    let mut all = others.into_iter().chain(controllers);
    all.any(|(group, resources, verbs)| rule.allows_some(verbs, group, resources))
}

/// A policy or binding that allows a request.
#[derive(Clone, Copy)]
pub(super) struct Allowed<'a> {
    pub by: &'a dyn fmt::Display,
    pub confidence: Confidence,
}

impl Allowed<'_> {
    pub(super) fn at_most(self, confidence: Confidence) -> Self {
        Self { confidence: self.confidence.min(confidence), ..self }
    }

    /// Adds a second permission that the step needs. Returns `None` if that one is missing.
    pub(super) fn and(self, other: Option<Self>) -> Option<Self> {
        Some(self.at_most(other?.confidence))
    }
}

/// Which object a request is for.
#[derive(Clone, Copy)]
pub(super) enum Object<'a> {
    Named(&'a str),
    /// Any object will do, so a rule with `resourceNames` counts too.
    Some,
}

/// An identity's policies and bindings that have at least one known rule that can be a step.
#[derive(Clone, Default)]
pub(super) struct EscalationPermissions<'a> {
    /// The permissions that apply to the whole cluster, or to a pattern of namespaces.
    wide: Vec<Granted<'a>>,
    /// The permissions for one namespace. They are indexed because a group may be bound in hundreds
    /// of namespaces.
    by_namespace: BTreeMap<&'a str, Vec<Granted<'a>>>,
}

impl<'a> FromIterator<Granted<'a>> for EscalationPermissions<'a> {
    fn from_iter<I: IntoIterator<Item = Granted<'a>>>(all: I) -> Self {
        let has_step = |granted: &Granted<'_>| granted.permission.known_rules().iter().any(is_step);
        let mut permissions = Self::default();
        for granted in all.into_iter().filter(has_step) {
            match granted.permission.namespace.filter(|name| !name.contains('*')) {
                Some(name) => permissions.by_namespace.entry(name).or_default().push(granted),
                None => permissions.wide.push(granted),
            }
        }
        permissions
    }
}

impl<'a> EscalationPermissions<'a> {
    pub(super) fn granted(&self) -> impl Iterator<Item = Granted<'a>> {
        self.wide.iter().chain(self.by_namespace.values().flatten()).copied()
    }

    /// Returns the namespaces that the permissions name, and those in `known` where a cluster-wide
    /// permission or a pattern applies.
    pub(super) fn namespaces(&self, known: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut all: BTreeSet<_> =
            self.granted().filter_map(|granted| granted.permission.namespace).collect();
        if !self.wide.is_empty() {
            all.extend(known.filter(|name| self.granted_in(Some(name)).next().is_some()));
        }
        all
    }

    /// Lists the permissions that apply in a namespace or, for `None`, on the whole cluster.
    fn granted_in(
        &self,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = (Granted<'a>, Confidence)> {
        let own = namespace.and_then(|name| self.by_namespace.get(name));
        let candidates = self.wide.iter().chain(own.into_iter().flatten());
        candidates.filter_map(move |&granted| match granted.permission.applies_in(namespace) {
            Decision::No => None,
            Decision::Unknown => Some((granted, Confidence::Medium)),
            Decision::Yes => Some((granted, Confidence::High)),
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.granted().next().is_none()
    }

    pub(super) fn admin(&self) -> Option<Allowed<'a>> {
        let admin = self
            .granted()
            .find(|granted| granted.permission.allows(Request::ANYTHING) == Decision::Yes);
        admin.map(|granted| Allowed { by: granted.origin, confidence: Confidence::High })
    }

    /// Returns the `resourceNames` of the rules that allow one of the verbs on this resource.
    pub(super) fn names(&self, verbs: &[&str], group: &str, resource: &str) -> Vec<&'a str> {
        let rules = self.granted().flat_map(|granted| granted.permission.known_rules());
        let rules = rules.filter(|rule| rule.allows_some(verbs, group, &[resource]));
        rules.flat_map(|rule| &rule.resource_names).map(String::as_str).collect()
    }

    /// Returns the most certain policy or binding that allows one of the verbs on one of the
    /// resources.
    pub(super) fn may(
        &self,
        verbs: &[&str],
        group: &str,
        resources: &[&str],
        object: Object<'_>,
        namespace: Option<&str>,
    ) -> Option<Allowed<'a>> {
        surest(self.all_that_allow(verbs, group, resources, object, namespace))
    }

    fn all_that_allow(
        &self,
        verbs: &[&str],
        group: &str,
        resources: &[&str],
        object: Object<'_>,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = Allowed<'a>> {
        let allows = move |rule: &PolicyRule, verb: &str, resource: &str| {
            // Kubernetes checks these two verbs without an object name, so a rule with
            // `resourceNames` allows neither.
            let has_name = resource.contains('/') || !matches!(verb, "create" | "deletecollection");
            let is_named = |name: &String| match object {
                Object::Named(wanted) => has_name && name == wanted,
                Object::Some => has_name,
            };
            rule.allows_some(&[verb], group, &[resource])
                && (rule.resource_names.is_empty() || rule.resource_names.iter().any(is_named))
        };
        self.granted_in(namespace).filter_map(
            move |(Granted { origin, permission }, confidence)| {
                let is_allowed = permission.known_rules().iter().any(|rule| {
                    verbs
                        .iter()
                        .any(|verb| resources.iter().any(|resource| allows(rule, verb, resource)))
                });
                is_allowed.then_some(Allowed { by: origin, confidence })
            },
        )
    }

    /// Lists the policies and bindings that let the identity change aws-auth. Permission to create
    /// it counts only if it does not exist or can be deleted.
    pub(super) fn aws_auth_writers(&self, exists: bool) -> Vec<Allowed<'a>> {
        let name = Object::Named("aws-auth");
        let namespace = Some("kube-system");
        let can_create = !exists
            || self
                .may(&["delete", "deletecollection"], "", &["configmaps"], name, namespace)
                .is_some();
        let verbs = if can_create { WRITE } else { CHANGE };
        self.all_that_allow(verbs, "", &["configmaps"], name, namespace).collect()
    }
}

/// Returns the one with the highest confidence, and the first of them if there is a tie.
pub(super) fn surest<'a>(all: impl IntoIterator<Item = Allowed<'a>>) -> Option<Allowed<'a>> {
    all.into_iter().min_by_key(|allowed| std::cmp::Reverse(allowed.confidence))
}
