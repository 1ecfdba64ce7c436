//! Picks out the permissions of one identity that can be a step toward admin.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use by_address::ByAddress;

use super::controllers::CONTROLLERS;
use crate::access::Effective;
use crate::access::permissions::{Decision, Permission, RBAC, Request, Rules};
use crate::model::{Binding, Confidence, PolicyRule};

pub(super) const AUTHENTICATION: &str = "authentication.k8s.io";
pub(super) const READ: &[&str] = &["get", "list", "watch"];
pub(super) const CHANGE: &[&str] = &["update", "patch"];
pub(super) const WRITE: &[&str] = &["create", "update", "patch"];
/// The workload resources, by API group. Each creates pods that run as whichever service account
/// its template names.
pub(in crate::access) const WORKLOADS: [(&str, &[&str]); 3] = [
    ("apps", &["deployments", "daemonsets", "statefulsets", "replicasets"]),
    ("batch", &["jobs", "cronjobs"]),
    ("", &["replicationcontrollers"]),
];
pub(super) const ADMISSION: &str = "admissionregistration.k8s.io";
pub(super) const WEBHOOKS: &[&str] =
    &["mutatingwebhookconfigurations", "validatingwebhookconfigurations"];
pub(super) const MUTATING_POLICIES: &str = "mutatingadmissionpolicies";
pub(super) const MUTATING_BINDINGS: &str = "mutatingadmissionpolicybindings";
/// The scope that stands for every namespace, but not for cluster-scoped resources.
pub(super) const EVERY_NAMESPACE: &str = "*";

/// Whether the rule allows anything that a step toward admin needs.
pub(crate) fn is_step(rule: &PolicyRule) -> bool {
    let others: [(&str, &[&str], &[&str]); 10] = [
        ("", &["users", "groups", "serviceaccounts"], &["impersonate"]),
        (
            AUTHENTICATION,
            &["users", "groups", "serviceaccounts"],
            &["impersonate:user-info", "impersonate:serviceaccount"],
        ),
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
        (ADMISSION, &[MUTATING_POLICIES, MUTATING_BINDINGS], WRITE),
    ];
    let workloads = WORKLOADS.map(|(group, resources)| (group, resources, WRITE));
    let mut all = others.into_iter().chain(workloads);
    all.any(|(group, resources, verbs)| rule.allows_some(verbs, group, resources))
        || CONTROLLERS.iter().any(|known| rule.allows_some(WRITE, &known.group, &[&known.resource]))
        || constrains_impersonation(rule)
}

/// Whether the rule says what its holder may do while it impersonates someone.
fn constrains_impersonation(rule: &PolicyRule) -> bool {
    rule.verbs.iter().any(|verb| verb.starts_with("impersonate-on:"))
}

/// A policy or binding that allows a request.
#[derive(Clone)]
pub(super) struct Allowed {
    pub by: Arc<str>,
    pub confidence: Confidence,
}

impl Allowed {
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

/// The rules of a binding, a role or an access policy, without a copy of them.
pub(super) type SharedRules = Arc<dyn AsRef<[PolicyRule]> + Send + Sync>;

/// Rules, where they apply, and the policy or binding that gives them.
#[derive(Clone)]
pub(super) struct Held {
    pub by: Arc<str>,
    /// A name or a pattern. `None` for the whole cluster.
    pub namespace: Option<String>,
    pub rules: SharedRules,
}

impl AsRef<[PolicyRule]> for Binding {
    fn as_ref(&self) -> &[PolicyRule] {
        &self.rules
    }
}

impl Held {
    pub(super) fn rules(&self) -> &[PolicyRule] {
        (*self.rules).as_ref()
    }

    pub(super) fn permission(&self) -> Permission<'_> {
        Permission { rules: Rules::Exactly(self.rules()), namespace: self.namespace.as_deref() }
    }
}

/// What one subject, access policy or gained role adds to an identity. It keeps only the
/// permissions that have a rule that can be a step.
#[derive(Default)]
pub(super) struct Part {
    /// The permissions for the whole cluster, or for a pattern of namespaces.
    wide: Vec<Held>,
    /// The permissions for one namespace. A group may be bound in a thousand namespaces.
    by_namespace: BTreeMap<String, Vec<Held>>,
    /// All of the subject's bindings, including those with no rule that can be a step.
    pub bindings: Vec<Arc<Binding>>,
    pub is_admin: bool,
    /// Whether the part has the permission for which the graph is being built.
    pub is_goal: bool,
    pub constrains_impersonation: bool,
}

impl FromIterator<Held> for Part {
    fn from_iter<I: IntoIterator<Item = Held>>(all: I) -> Self {
        let mut part = Self::default();
        for held in all.into_iter().filter(|held| held.rules().iter().any(is_step)) {
            part.is_admin |= held.permission().allows(Request::ANYTHING) == Decision::Yes;
            part.constrains_impersonation |= held.rules().iter().any(constrains_impersonation);
            match held.namespace.clone().filter(|name| !name.contains('*')) {
                Some(name) => part.by_namespace.entry(name).or_default().push(held),
                None => part.wide.push(held),
            }
        }
        part
    }
}

impl Part {
    fn held(&self) -> impl Iterator<Item = &Held> {
        self.wide.iter().chain(self.by_namespace.values().flatten())
    }

    /// Lists the namespaces and patterns that the permissions name.
    fn scopes(&self) -> impl Iterator<Item = &str> {
        self.held().map(|held| held.namespace.as_deref().unwrap_or(EVERY_NAMESPACE))
    }
}

/// The permissions of one identity.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Holder(pub Vec<ByAddress<Arc<Part>>>);

impl Holder {
    pub(super) fn of(part: Part) -> Self {
        Self(vec![ByAddress(Arc::new(part))])
    }

    pub(super) fn with(&self, part: Part) -> Self {
        Self(self.0.iter().cloned().chain(Self::of(part).0).collect())
    }

    pub(super) fn held(&self) -> impl Iterator<Item = &Held> {
        self.0.iter().flat_map(|part| part.held())
    }

    /// Splits the search for steps. Returns the part with the most namespaces, whose own steps many
    /// holders share, and the scopes in which this holder may have more steps than that part.
    pub(super) fn shared_part_and_own_scopes(&self) -> (Option<Self>, BTreeSet<&str>) {
        let largest = self.0.iter().max_by_key(|part| part.by_namespace.len());
        let shared = largest.filter(|largest| self.0.len() > 1 && largest.by_namespace.len() > 1);
        let others = self.0.iter().filter(|part| Some(*part) != shared);
        let mut own: BTreeSet<_> = others.clone().flat_map(|part| part.scopes()).collect();
        // A step may take one permission from the shared part, and a wider one from another.
        for wide in others.flat_map(|part| &part.wide) {
            let overlaps = |scope: &&str| {
                scope.contains('*') || wide.permission().applies_in(Some(scope)) != Decision::No
            };
            own.extend(shared.into_iter().flat_map(|part| part.scopes()).filter(overlaps));
        }
        (shared.map(|part| Self(vec![part.clone()])), own)
    }

    /// Lists the permissions that apply in a namespace or, for `None`, on the whole cluster.
    fn held_in(&self, namespace: Option<&str>) -> impl Iterator<Item = (&Held, Confidence)> {
        let candidates = self.0.iter().flat_map(move |part| {
            let own = namespace.and_then(|name| part.by_namespace.get(name));
            part.wide.iter().chain(own.into_iter().flatten())
        });
        candidates
            .filter_map(move |held| Some((held, confidence_in(held.permission(), namespace)?)))
    }

    /// Returns the `resourceNames` of the rules that allow one of the verbs on this resource.
    pub(super) fn names(
        &self,
        verbs: &[&str],
        group: &str,
        resource: &str,
        namespace: Option<&str>,
    ) -> BTreeSet<&str> {
        let rules = self.held_in(namespace).flat_map(|(held, _)| held.rules());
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
    ) -> Option<Allowed> {
        let allows = |rule: &PolicyRule, verb: &str, resource: &str| {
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
        let allowing = self.held_in(namespace).filter(|(held, _)| {
            held.rules().iter().any(|rule| {
                verbs.iter().any(|verb| resources.iter().any(|name| allows(rule, verb, name)))
            })
        });
        surest(allowing.map(|(held, confidence)| Allowed { by: Arc::clone(&held.by), confidence }))
    }

    /// Returns the policy or binding that lets the identity change aws-auth. Permission to create
    /// it counts only if it does not exist or can be deleted.
    pub(super) fn may_write_aws_auth(&self, exists: bool) -> Option<Allowed> {
        let may = |verbs| {
            self.may(verbs, "", &["configmaps"], Object::Named("aws-auth"), Some("kube-system"))
        };
        let can_create = !exists || may(&["delete", "deletecollection"]).is_some();
        may(if can_create { WRITE } else { CHANGE })
    }
}

impl Effective {
    /// Names a policy or binding that lets the principal change aws-auth.
    pub(crate) fn aws_auth_write_reason(&self, aws_auth_exists: bool) -> Option<String> {
        let relevant = self.granted("a step in kube-system", |permission| {
            permission.applies_in(Some("kube-system")) != Decision::No
                && permission.known_rules().iter().any(is_step)
        });
        let held = relevant.map(|granted| Held {
            by: granted.origin.to_string().into(),
            namespace: granted.permission.namespace.map(str::to_owned),
            rules: Arc::new(granted.permission.known_rules().to_vec()),
        });
        Some(Holder::of(held.collect()).may_write_aws_auth(aws_auth_exists)?.by.to_string())
    }
}

/// Returns how sure it is that a permission applies in a namespace, or `None` if it does not.
pub(super) fn confidence_in(
    permission: Permission<'_>,
    namespace: Option<&str>,
) -> Option<Confidence> {
    match permission.applies_in(namespace) {
        Decision::Yes => Some(Confidence::High),
        Decision::Unknown => Some(Confidence::Medium),
        Decision::No => None,
    }
}

/// Returns the one with the highest confidence, and the first of them if there is a tie.
pub(super) fn surest(all: impl IntoIterator<Item = Allowed>) -> Option<Allowed> {
    all.into_iter().min_by_key(|allowed| std::cmp::Reverse(allowed.confidence))
}
