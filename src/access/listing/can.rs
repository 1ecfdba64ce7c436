//! Answers `--can VERB RESOURCE`: whether a grant's access policies and RBAC allow one request.

use std::fmt;

use itertools::Itertools;

use super::resources::{BuiltIn, built_in, subresources};
use crate::access::bindings::MOST_LISTED;
use crate::access::graph::WORKLOADS;
use crate::access::permissions::{Decision, Granted, Permission, Request};
use crate::access::{Effective, Entrant, Escalation, MASTERS, RbacIndex, Routes};
use crate::model::{Binding, Confidence, is_label};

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
    /// The resource is cluster-scoped.
    Cluster,
}

pub(in crate::access) struct Verdict {
    pub decision: Decision,
    /// What allows the request, or why the answer is unknown.
    pub reasons: Vec<String>,
}

fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    known
        .into_iter()
        .min_by_key(|word| strsim::damerau_levenshtein(word, given))
        .unwrap_or_default()
}

impl Action {
    /// Refuses a misspelt verb or resource, because only wildcard rules would match it.
    pub(crate) fn new(verb: &str, resource: &str, namespace: Option<&str>) -> Result<Self, String> {
        let verb = verb.to_lowercase();
        let written = resource.to_lowercase();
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
        // kubectl writes the subresource after the group, and RBAC rules write it before.
        let (head, subresource) = written.split_once('/').unwrap_or((&written, ""));
        let (name, group) = head.split_once('.').unwrap_or((head, ""));
        let (subresource, late_group) = subresource.split_once('.').unwrap_or((subresource, ""));
        let group = if group.is_empty() { late_group } else { group };
        let group = without_version(group);
        let last = group.rsplit('.').next().unwrap_or_default();
        if let Some(version) = [subresource, last].into_iter().find(|part| is_version(part)) {
            return Err(format!(
                "RBAC applies to every version; did you mean {written:?} without {version}?"
            ));
        }
        if let Some(meant) =
            built_in().find(|known| known.name == name && is_mistaken_for(group, known))
        {
            let meant = [meant.name, meant.group].join(".");
            let meant = meant.trim_end_matches('.');
            return Err(format!("{name} is not in the API group {group}; did you mean {meant}?"));
        }
        let known = built_in()
            .find(|known| known.name == name && (group.is_empty() || known.group == group));
        let is_built_in = |group| built_in().any(|known| known.group == group);
        let is_crd = group.contains('.')
            && !is_built_in(group)
            && !group.strip_suffix(".k8s.io").is_some_and(is_built_in);
        let group = match known {
            Some(known) => known.group,
            None if name == "*" && matches!(group, "" | "*") => "*",
            None if name == "*" && (is_crd || is_built_in(group)) => group,
            None if name == "*" => {
                let meant = nearest(group, built_in().map(|known| known.group));
                return Err(format!("{group:?} is not an API group; did you mean {meant}?"));
            }
            None if is_label(name, "-") && is_crd => group,
            None => {
                let meant = nearest(name, built_in().map(|known| known.name));
                return Err(format!(
                    "{written:?} is not a built-in resource; did you mean {meant}? Write any other \
                     as PLURAL.GROUP, such as certificates.cert-manager.io"
                ));
            }
        };
        if known.is_some()
            && !subresource.is_empty()
            && !subresources().any(|known| known == subresource)
        {
            let meant = nearest(subresource, subresources());
            return Err(format!(
                "{subresource:?} is not a built-in subresource; did you mean {meant}?"
            ));
        }
        let scope = match namespace {
            // A Namespace is cluster-scoped, but a RoleBinding in it can allow requests for it.
            _ if known.is_some_and(|known| !known.is_namespaced)
                && (name != "namespaces" || namespace.is_none()) =>
            {
                Scope::Cluster
            }
            Some(namespace) => Scope::Namespace(namespace.to_owned()),
            None => Scope::SomeNamespace,
        };
        let resource = [name, subresource].join("/").trim_end_matches('/').to_owned();
        Ok(Self { verb, group: group.to_owned(), resource, scope })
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

    fn allowed_by(&self, permission: Permission<'_>, name: &str) -> Decision {
        let namespace = match &self.scope {
            Scope::Namespace(namespace) => Some(namespace.as_str()),
            Scope::SomeNamespace => permission.namespace,
            Scope::Cluster => None,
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

/// Drops the version from kubectl's `RESOURCE.VERSION.GROUP`. RBAC applies to every version.
fn without_version(group: &str) -> &str {
    let (first, rest) = group.split_once('.').unwrap_or((group, ""));
    if is_version(first) { rest } else { group }
}

fn is_version(text: &str) -> bool {
    let numbers =
        text.strip_prefix('v').map(|it| it.replacen("alpha", "", 1).replacen("beta", "", 1));
    numbers.is_some_and(|it| !it.is_empty() && it.bytes().all(|it| it.is_ascii_digit()))
}

/// Whether a group is a wrong spelling of the one that has a built-in resource of that name. Other
/// projects have resources of such names too, as in `services.serving.knative.dev`, and so do the
/// few groups of Kubernetes that are listed here.
fn is_mistaken_for(group: &str, known: &BuiltIn) -> bool {
    let others = ["authentication.k8s.io", "events.k8s.io", "metrics.k8s.io"];
    let is_of_kubernetes = group.ends_with(".k8s.io") || group == "k8s.io";
    let is_near = !known.group.is_empty()
        && (group
            .strip_prefix(known.group)
            .and_then(|rest| rest.strip_prefix('.'))
            .is_some_and(|rest| rest == "kubernetes.io" || without_version(rest).is_empty())
            || strsim::damerau_levenshtein(group, known.group) <= 2);
    !group.is_empty()
        && group != known.group
        && !others.contains(&group)
        && (is_of_kubernetes || is_near)
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if !matches!(&*self.group, "" | "*") {
            write!(f, ".{}", self.group)?;
        }
        match &self.scope {
            Scope::Namespace(namespace) => write!(f, " in {namespace}"),
            Scope::SomeNamespace | Scope::Cluster => Ok(()),
        }
    }
}
