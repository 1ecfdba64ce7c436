//! `--can VERB RESOURCE`: whether a grant allows one request, by its policies and RBAC together.

use std::fmt;

use super::resources::{built_in, subresources};
use crate::access::escalation::CONTROLLERS;
use crate::access::permissions::{Decision, Granted, Request};
use crate::access::{Effective, MASTERS, RbacIndex, Route, Routes};
use crate::model::is_label;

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
/// The verbs of every resource.
const COMMON_VERBS: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Action {
    verb: String,
    group: String,
    /// With any subresource.
    resource: String,
    place: Place,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Place {
    Namespace(String),
    SomeNamespace,
    /// For a resource that is in no namespace.
    Cluster,
}

pub(in crate::access) struct Verdict {
    pub decision: Decision,
    /// What allows it, or what leaves it unknown.
    pub reasons: Vec<String>,
}

fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    known.into_iter().min_by_key(|it| strsim::damerau_levenshtein(it, given)).unwrap_or_default()
}

impl Action {
    /// A misspelt word is an error, since only wildcards would match it.
    pub(crate) fn new(verb: &str, resource: &str, namespace: Option<&str>) -> Result<Self, String> {
        let (verb, written) = (verb.to_lowercase(), resource.to_lowercase());
        if !VERBS.contains(&&*verb) {
            return Err(format!(
                "{verb:?} is no verb of RBAC; did you mean {}?",
                nearest(&verb, VERBS)
            ));
        }
        if let Some(namespace) =
            namespace.filter(|it| !is_label(it, "-") || it.to_lowercase() != *it)
        {
            return Err(format!(
                "{namespace:?} is not the name of a namespace; leave it out for any"
            ));
        }
        // kubectl puts the subresource after the group, and RBAC's rules before it.
        let (head, subresource) = written.split_once('/').unwrap_or((&written, ""));
        let (name, group) = head.split_once('.').unwrap_or((head, ""));
        let (subresource, late_group) = subresource.split_once('.').unwrap_or((subresource, ""));
        let group = if group.is_empty() { late_group } else { group };
        let known =
            built_in().find(|it| it.name == name && (group.is_empty() || it.group == group));
        let is_crd = group.contains('.') && !built_in().any(|it| it.group == group);
        let group = match known {
            Some(known) => known.group,
            None if name == "*" => Some(group).filter(|it| !it.is_empty()).unwrap_or("*"),
            None if is_label(name, "-")
                && (is_crd || (group.ends_with(".k8s.io") && !is_misspelt(name))) =>
            {
                group
            }
            None => {
                let meant = nearest(name, built_in().map(|it| it.name));
                return Err(format!(
                    "{written:?} is no built-in resource; did you mean {meant}? Write any other as \
                     PLURAL.GROUP, such as certificates.cert-manager.io"
                ));
            }
        };
        if known.is_some() && !subresource.is_empty() && !subresources().any(|it| it == subresource)
        {
            let meant = nearest(subresource, subresources());
            return Err(format!(
                "{subresource:?} is no built-in subresource; did you mean {meant}?"
            ));
        }
        let place = match namespace {
            // A RoleBinding can allow requests for its own namespace's object.
            _ if known.is_some_and(|it| !it.is_namespaced)
                && (name != "namespaces" || namespace.is_none()) =>
            {
                Place::Cluster
            }
            Some(namespace) => Place::Namespace(namespace.to_owned()),
            None => Place::SomeNamespace,
        };
        let resource = [name, subresource].join("/").trim_end_matches('/').to_owned();
        Ok(Self { verb, group: group.to_owned(), resource, place })
    }

    /// The steps that give it the permissions of someone who may.
    pub(in crate::access) fn route(
        &self,
        effective: &Effective,
        routes: Routes<'_>,
    ) -> Option<Route> {
        routes.to_permission(effective, &|granted| self.allowed_by(granted, "") == Decision::Yes)
    }

    fn allowed_by(&self, granted: &Granted<'_>, name: &str) -> Decision {
        let namespace = match &self.place {
            Place::Namespace(namespace) => Some(namespace.as_str()),
            Place::SomeNamespace => granted.permission.namespace,
            Place::Cluster => None,
        };
        let Self { verb, group, resource, .. } = self;
        granted.permission.allows(Request::Resource { verb, group, resource, name, namespace })
    }

    fn origins(&self, effective: &Effective, decision: Decision) -> Vec<String> {
        let matching = effective.granted().filter(|it| self.allowed_by(it, "") == decision);
        let mut origins: Vec<_> = matching.map(|it| it.origin.to_string()).collect();
        origins.dedup();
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

    /// How a grant that does not allow the request still gets some or all of what it would give.
    pub(in crate::access) fn workaround(&self, effective: &Effective) -> Option<String> {
        let same_result: &[&str] = match &*self.verb {
            // The reply to a change has the object.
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
            effective.granted().filter(|_| has_name).find_map(|granted| {
                let names =
                    granted.permission.known_rules().iter().flat_map(|rule| &rule.resource_names);
                let allowed = names.filter(|name| self.allowed_by(&granted, name) == Decision::Yes);
                let names: Vec<_> = allowed.map(String::as_str).collect();
                (!names.is_empty()).then(|| {
                    format!("can {self}, but only {}: {}", names.join(", "), granted.origin)
                })
            })
        };
        let by_pod = || {
            let is_mountable = matches!(
                (&*self.verb, &*self.group, &*self.resource),
                ("get", "", "secrets" | "configmaps")
            );
            let controllers =
                CONTROLLERS.iter().flat_map(|(group, all)| all.iter().map(move |it| (*group, *it)));
            let changes =
                controllers.flat_map(|it| ["create", "patch", "update"].map(|verb| (verb, it)));
            let ways = [("create", ("", "pods"))]
                .into_iter()
                .chain(changes)
                .chain([("create", ("", "pods/exec"))]);
            ways.filter(|_| is_mountable).find_map(|(verb, (group, resource))| {
                let way = Self {
                    verb: verb.into(),
                    group: group.into(),
                    resource: resource.into(),
                    place: self.place.clone(),
                };
                let origin = way.origins(effective, Decision::Yes).into_iter().next()?;
                Some(format!("can {way}, and a pod can mount them: {origin}"))
            })
        };
        by_verb.or_else(by_name).or_else(by_pod)
    }

    /// What it may do that is closest: the same elsewhere, or something else to the resource.
    pub(in crate::access) fn nearest_miss(&self, effective: &Effective) -> Option<String> {
        let anywhere = Self { place: Place::SomeNamespace, ..self.clone() };
        let elsewhere =
            effective.granted().filter(|it| anywhere.allowed_by(it, "") == Decision::Yes);
        let mut namespaces: Vec<_> = elsewhere.filter_map(|it| it.permission.namespace).collect();
        namespaces.dedup();
        if !namespaces.is_empty() && self.place != Place::Cluster {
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

/// A built-in group has more resources than the table, but none so close to one in it.
fn is_misspelt(name: &str) -> bool {
    built_in().any(|it| strsim::damerau_levenshtein(it.name, name) <= 2)
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if !matches!(&*self.group, "" | "*") {
            write!(f, ".{}", self.group)?;
        }
        match &self.place {
            Place::Namespace(namespace) => write!(f, " in {namespace}"),
            Place::SomeNamespace | Place::Cluster => Ok(()),
        }
    }
}
