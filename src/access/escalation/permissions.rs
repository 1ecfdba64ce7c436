//! What one identity holds that can be a step toward admin.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::access::permissions::{Decision, Granted, Request, Rules};
use crate::model::{Confidence, PolicyRule};

pub(super) const RBAC: &str = "rbac.authorization.k8s.io";
pub(super) const READ: &[&str] = &["get", "list", "watch"];
pub(super) const CHANGE: &[&str] = &["update", "patch"];
pub(super) const WRITE: &[&str] = &["create", "update", "patch"];
/// Each makes pods, as any service account that its template names.
pub(in crate::access) const CONTROLLERS: [(&str, &[&str]); 3] = [
    ("apps", &["deployments", "daemonsets", "statefulsets", "replicasets"]),
    ("batch", &["jobs", "cronjobs"]),
    ("", &["replicationcontrollers"]),
];
pub(super) const WEBHOOKS: (&str, &[&str]) = (
    "admissionregistration.k8s.io",
    &["mutatingwebhookconfigurations", "validatingwebhookconfigurations"],
);

/// Whether any step asks for something that the rule allows.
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
        (WEBHOOKS.0, WEBHOOKS.1, WRITE),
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

    /// For a step that takes a second permission.
    pub(super) fn and(self, other: Option<Self>) -> Option<Self> {
        Some(self.at_most(other?.confidence))
    }
}

/// Which object a request is for.
#[derive(Clone, Copy)]
pub(super) enum Object<'a> {
    Named(&'a str),
    /// Any one will do, so a rule that is limited to names counts.
    Some,
}

/// The grants with known rules, of which one at least is a step.
#[derive(Clone, Default)]
pub(super) struct EscalationPermissions<'a> {
    /// For the whole cluster, or for a pattern of namespaces.
    wide: Vec<Granted<'a>>,
    /// Indexed, since a group may be bound in hundreds.
    by_namespace: BTreeMap<&'a str, Vec<Granted<'a>>>,
}

impl<'a> FromIterator<Granted<'a>> for EscalationPermissions<'a> {
    fn from_iter<I: IntoIterator<Item = Granted<'a>>>(all: I) -> Self {
        let has_step = |it: &Granted<'_>| matches!(it.permission.rules, Rules::Exactly(rules) if rules.iter().any(is_step));
        let mut permissions = Self::default();
        for granted in all.into_iter().filter(has_step) {
            match granted.permission.namespace.filter(|it| !it.contains('*')) {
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

    /// Those that its grants name, and those of `known` in which a wider grant applies.
    pub(super) fn namespaces(&self, known: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut all: BTreeSet<_> =
            self.granted().filter_map(|it| it.permission.namespace).collect();
        if !self.wide.is_empty() {
            all.extend(known.filter(|it| self.granted_in(Some(it)).next().is_some()));
        }
        all
    }

    /// What applies in a namespace, or with `None` on the whole cluster.
    fn granted_in(
        &self,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = (Granted<'a>, Confidence)> {
        let own = namespace.and_then(|name| self.by_namespace.get(name));
        let candidates = self.wide.iter().chain(own.into_iter().flatten());
        candidates.filter_map(move |&it| match it.permission.applies_in(namespace) {
            Decision::No => None,
            Decision::Unknown => Some((it, Confidence::Medium)),
            Decision::Yes => Some((it, Confidence::High)),
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.granted().next().is_none()
    }

    pub(super) fn admin(&self) -> Option<Allowed<'a>> {
        let admin =
            self.granted().find(|it| it.permission.allows(Request::ANYTHING) == Decision::Yes);
        admin.map(|it| Allowed { by: it.origin, confidence: Confidence::High })
    }

    /// The names to which its rules on this resource are limited.
    pub(super) fn names(&self, verbs: &[&str], group: &str, resource: &str) -> Vec<&'a str> {
        let rules = self.granted().flat_map(|it| it.permission.known_rules());
        let rules = rules.filter(|rule| rule.allows_some(verbs, group, &[resource]));
        rules.flat_map(|rule| &rule.resource_names).map(String::as_str).collect()
    }

    /// The surest grant of one of the verbs on one of the resources.
    pub(super) fn may(
        &self,
        verbs: &[&str],
        (group, resources): (&str, &[&str]),
        object: Object<'_>,
        namespace: Option<&str>,
    ) -> Option<Allowed<'a>> {
        surest(self.all_that_allow(verbs, (group, resources), object, namespace))
    }

    fn all_that_allow(
        &self,
        verbs: &[&str],
        (group, resources): (&str, &[&str]),
        object: Object<'_>,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = Allowed<'a>> {
        let allows = move |rule: &PolicyRule, verb: &str, resource: &str| {
            // Kubernetes checks these two without a name, so a rule with names allows neither.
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

    /// Each policy or binding that lets it change what aws-auth says.
    pub(super) fn aws_auth_writers(&self, exists: bool) -> Vec<Allowed<'a>> {
        let (config_maps, name) = (("", &["configmaps"][..]), Object::Named("aws-auth"));
        let namespace = Some("kube-system");
        let can_create = !exists
            || self.may(&["delete", "deletecollection"], config_maps, name, namespace).is_some();
        let verbs = if can_create { WRITE } else { CHANGE };
        self.all_that_allow(verbs, config_maps, name, namespace).collect()
    }
}

/// The first of the surest.
pub(super) fn surest<'a>(all: impl IntoIterator<Item = Allowed<'a>>) -> Option<Allowed<'a>> {
    all.into_iter().min_by_key(|it| std::cmp::Reverse(it.confidence))
}
