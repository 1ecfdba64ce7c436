//! Answers `--can VERB RESOURCE`: whether a grant's access policies and RBAC allow one request.

use std::fmt;

use itertools::Itertools;

use super::resources::{Resource, nearest};
use crate::access::bindings::MOST_LISTED;
use crate::access::graph::WORKLOADS;
use crate::access::permissions::{Decision, Granted, Permission, RBAC, Request};
use crate::access::{Effective, Entrant, Escalation, MASTERS, RbacIndex, Routes};
use crate::model::{AccessPolicy, Binding, Confidence, is_label};

const VERBS: [&str; 17] = [
    "get",
    "list",
    "watch",
    "create",
    "update",
    "patch",
    "delete",
    "deletecollection",
    "impersonate",
    "bind",
    "escalate",
    "approve",
    "sign",
    "attest",
    "use",
    "proxy",
    "*",
];
/// How many of the first [`VERBS`] apply to every resource.
const COMMON_VERBS: usize = 8;

/// The request that `--can` asks about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Action {
    verb: String,
    group: String,
    /// The resource, with its subresource if it has one.
    resource: String,
    scope: Scope,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Scope {
    Namespace(String),
    SomeNamespace,
    AllNamespaces,
    /// The resource is cluster-scoped.
    Cluster,
}

pub(in crate::access) struct Verdict {
    pub decision: Decision,
    /// What allows the request, or why the answer is unknown.
    pub reasons: Vec<String>,
}

impl Action {
    /// Refuses a misspelt verb or resource, because only wildcard rules would match it.
    pub(crate) fn new(verb: &str, resource: &str, namespace: Option<&str>) -> Result<Self, String> {
        let verb = verb.to_lowercase();
        if !VERBS.contains(&&*verb) {
            return Err(format!(
                "{verb:?} is not an RBAC verb; did you mean {}?",
                nearest(&verb, VERBS)
            ));
        }
        if let Some(namespace) =
            namespace.filter(|name| !is_label(name, "-") || name.to_lowercase() != *name)
        {
            return Err(format!(
                "{namespace:?} is not the name of a namespace; leave it out for any"
            ));
        }
        let Resource { group, path, is_namespaced } = Resource::parse(resource)?;
        // A Namespace is cluster-scoped, but a RoleBinding in it can allow requests for it.
        let is_namespace = path.split('/').next() == Some("namespaces");
        let scope = match namespace {
            Some(namespace) if is_namespaced || is_namespace => {
                Scope::Namespace(namespace.to_owned())
            }
            None if is_namespaced => Scope::SomeNamespace,
            _ => Scope::Cluster,
        };
        Ok(Self { verb, group, resource: path, scope })
    }

    /// Asks about every namespace at once, as `kubectl --all-namespaces` does.
    pub(in crate::access) fn at_cluster_scope(self) -> Self {
        if self.scope == Scope::Cluster {
            self
        } else {
            Self { scope: Scope::AllNamespaces, ..self }
        }
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        if let Scope::Namespace(namespace) = &self.scope { Some(namespace) } else { None }
    }

    /// Returns the verb and the resource as `kubectl create role` takes them. Returns `None` unless
    /// the request is for one ordinary verb on one resource, in one known place.
    pub(crate) fn as_rule(&self) -> Option<(&str, String)> {
        let (name, subresource) =
            self.resource.split_at(self.resource.find('/').unwrap_or(self.resource.len()));
        let dot = if self.group.is_empty() { "" } else { "." };
        let is_plain = VERBS[..COMMON_VERBS].contains(&&*self.verb)
            && !self.resource.contains('*')
            && self.scope != Scope::SomeNamespace;
        is_plain.then(|| (&*self.verb, format!("{name}{dot}{}{subresource}", self.group)))
    }

    /// Finds the steps by which the entrant can gain permission to make the request. A route of low
    /// confidence counts only if it leads to admin, which callers check first.
    pub(in crate::access) fn route(&self, entrant: &Entrant, routes: Routes<'_>) -> Escalation {
        let is_wanted =
            |permission: Permission<'_>| self.allowed_by(permission, "") == Decision::Yes;
        match routes.to_permission(entrant, self, &is_wanted) {
            Escalation::Route(route) if route.confidence == Confidence::Low => Escalation::None,
            found => found,
        }
    }

    pub(crate) fn is_allowed_by(&self, binding: &Binding) -> bool {
        self.allowed_by(binding.into(), "") == Decision::Yes
    }

    pub(crate) fn is_allowed_by_policy(&self, policy: &AccessPolicy) -> bool {
        policy.permissions().into_iter().any(|it| self.allowed_by(it, "") == Decision::Yes)
    }

    fn allowed_by(&self, permission: Permission<'_>, name: &str) -> Decision {
        let namespace = match &self.scope {
            Scope::Namespace(namespace) => Some(namespace.as_str()),
            Scope::SomeNamespace => permission.namespace,
            Scope::AllNamespaces | Scope::Cluster => None,
        };
        let Self { verb, group, resource, .. } = self;
        permission.allows(Request::Resource { verb, group, resource, name, namespace })
    }

    /// Lists the permissions whose answer to the request is `decision`.
    fn granted<'a>(
        &'a self,
        effective: &'a Effective,
        decision: Decision,
    ) -> impl Iterator<Item = Granted<'a>> {
        effective.granted((self, decision), move |it| self.allowed_by(it, "") == decision)
    }

    /// Names the first policies and bindings whose answer to the request is `decision`.
    fn origins(&self, effective: &Effective, decision: Decision) -> Vec<String> {
        let mut all = self.granted(effective, decision).map(|it| it.origin.to_string()).dedup();
        let mut origins: Vec<_> = all.by_ref().take(MOST_LISTED).collect();
        origins.extend(all.next().map(|_| "more bindings".to_owned()));
        origins
    }

    pub(in crate::access) fn verdict(
        &self,
        effective: &Effective,
        rbac: Option<&RbacIndex>,
    ) -> Verdict {
        let allowing = if effective.grant.groups.contains(MASTERS) {
            vec![format!("the group {MASTERS}")]
        } else {
            self.origins(effective, Decision::Yes)
        };
        if !allowing.is_empty() {
            let reasons = allowing.iter().map(|origin| format!("can {self}: {origin}")).collect();
            return Verdict { decision: Decision::Yes, reasons };
        }
        let mut doubts = effective.unknowns(rbac);
        if doubts.is_empty() {
            let origins = self.origins(effective, Decision::Unknown).into_iter();
            doubts.extend(
                origins.map(|origin| format!("AWS does not say whether {origin} allows it")),
            );
        }
        let decision = if doubts.is_empty() { Decision::No } else { Decision::Unknown };
        let reasons =
            doubts.iter().map(|doubt| format!("may be able to {self}: {doubt}")).collect();
        Verdict { decision, reasons }
    }

    /// Says why Kubernetes may refuse a write to RBAC that the grant allows. It lets a caller hand
    /// out only what RBAC gives that caller, unless the caller has `bind` or `escalate`.
    pub(in crate::access) fn caveat(&self, effective: &Effective) -> Option<String> {
        let (verb, resource, refused) = match &*self.resource {
            "rolebindings" | "clusterrolebindings" => ("bind", "clusterroles", "a binding to view"),
            "roles" | "clusterroles" => ("escalate", &*self.resource, "a role that only reads"),
            _ => return None,
        };
        let exemption = Self { resource: resource.to_owned(), ..self.with_verb(verb) };
        if self.group != RBAC
            || !matches!(&*self.verb, "create" | "update" | "patch")
            || exemption.verdict(effective, None).decision == Decision::Yes
        {
            return None;
        }
        let limit = format!(
            "it lacks the verb {verb}, so Kubernetes lets it hand out only what RBAC bindings give \
             it"
        );
        Some(if effective.grant.policies.is_empty() {
            limit
        } else {
            format!("{limit}. Access policies do not count, so even {refused} may be refused")
        })
    }

    /// Describes how a grant that does not allow the request can still get some or all of its
    /// result.
    pub(in crate::access) fn workaround(&self, effective: &Effective) -> Option<String> {
        let same_result: &[&str] = match &*self.verb {
            // The response to an update or a patch contains the object.
            "get" if !self.resource.contains('/') => &["list", "watch", "patch", "update"],
            "list" | "watch" if !self.resource.contains('/') => &["get", "list", "watch"],
            // Before Kubernetes 1.35, `get` is enough over WebSocket.
            "create"
                if matches!(&*self.resource, "pods/exec" | "pods/attach" | "pods/portforward") =>
            {
                &["get"]
            }
            "update" | "patch" => &["update", "patch"],
            "delete" => &["deletecollection"],
            _ => &[],
        };
        let by_verb = same_result.iter().find_map(|verb| {
            let other = self.with_verb(verb);
            Some(format!("can {other}: {}", other.origins(effective, Decision::Yes).first()?))
        });
        let by_name = || {
            // Kubernetes checks `create` without a name.
            let has_name = self.verb != "create" || self.resource.contains('/');
            let names_in = |permission: Permission<'_>| -> Vec<String> {
                let names = permission.known_rules().iter().flat_map(|rule| &rule.resource_names);
                let is_allowed =
                    |name: &&String| self.allowed_by(permission, name) == Decision::Yes;
                names.filter(is_allowed).cloned().collect()
            };
            let mut granted = effective.granted((self, "by name"), |it| !names_in(it).is_empty());
            let Granted { origin, permission } = granted.next().filter(|_| has_name)?;
            Some(format!("can {self}, but only {}: {origin}", names_in(permission).join(", ")))
        };
        let by_pod = || {
            let is_mountable = matches!(
                (&*self.verb, &*self.group, &*self.resource),
                ("get", "", "secrets" | "configmaps")
            );
            let controllers = WORKLOADS.iter().flat_map(|(group, resources)| {
                resources.iter().map(move |resource| (*group, *resource))
            });
            let changes = controllers.flat_map(|controller| {
                ["create", "patch", "update"].map(|verb| (verb, controller))
            });
            let ways = [("create", ("", "pods"))]
                .into_iter()
                .chain(changes)
                .chain([("create", ("", "pods/exec"))]);
            ways.filter(|_| is_mountable).find_map(|(verb, (group, resource))| {
                let way = Self {
                    verb: verb.into(),
                    group: group.into(),
                    resource: resource.into(),
                    scope: self.scope.clone(),
                };
                let origin = way.origins(effective, Decision::Yes).into_iter().next()?;
                Some(format!("can {way}, and a pod can mount them: {origin}"))
            })
        };
        by_verb.or_else(by_name).or_else(by_pod)
    }

    /// Describes the closest thing that the grant allows: the same request in another namespace, or
    /// other verbs on the same resource.
    pub(in crate::access) fn nearest_miss(&self, effective: &Effective) -> Option<String> {
        let anywhere = Self { scope: Scope::SomeNamespace, ..self.clone() };
        let elsewhere = anywhere.granted(effective, Decision::Yes);
        let namespaces: Vec<_> =
            elsewhere.filter_map(|it| it.permission.namespace).dedup().collect();
        if !namespaces.is_empty() && self.scope != Scope::Cluster {
            return Some(format!("it can in {}", namespaces.join(", ")));
        }
        let is_allowed =
            |verb: &&str| !self.with_verb(verb).origins(effective, Decision::Yes).is_empty();
        let verbs: Vec<_> = VERBS.into_iter().take(COMMON_VERBS).filter(is_allowed).collect();
        (!verbs.is_empty()).then(|| format!("it can {}", self.with_verb(&verbs.join(", "))))
    }

    fn with_verb(&self, verb: &str) -> Self {
        Self { verb: verb.to_owned(), ..self.clone() }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if !matches!(&*self.group, "" | "*") {
            write!(f, ".{}", self.group)?;
        }
        match &self.scope {
            Scope::Namespace(namespace) => write!(f, " in {namespace}"),
            Scope::AllNamespaces => f.write_str(" in all namespaces"),
            Scope::SomeNamespace | Scope::Cluster => Ok(()),
        }
    }
}
