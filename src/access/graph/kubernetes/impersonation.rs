//! Finds the steps by which an identity impersonates a user, a group or a service account.

use std::sync::Arc;

use itertools::Itertools;

use super::permissions::{AUTHENTICATION, Allowed, EVERY_NAMESPACE, Held, Holder, Object};
use super::places::{Step, Target};
use super::service_accounts::service_account;
use super::stock::{STOCK_CONTROLLER, STOCK_USER};
use crate::access::RBAC;
use crate::access::entrants::ANONYMOUS;
use crate::access::{MASTERS, RbacIndex};
use crate::model::{PolicyRule, RbacSubject, service_account_username};

/// Lists the steps that use the verb `impersonate`. `service_accounts.rs` has those to service
/// accounts.
pub(super) fn steps(holder: &Holder, rbac: Option<&RbacIndex>) -> Vec<Step> {
    let may = |resource, object: Object<'_>, namespace| {
        holder.may(&["impersonate"], "", &[resource], object, namespace)
    };
    let some_user = may("users", Object::Some, None);
    if some_user.is_none() && may("groups", Object::Some, None).is_none() {
        return Vec::new();
    }
    // The API server lets a caller impersonate a group only together with a user.
    let mut scopes = holder.held().map(|held| held.namespace.as_deref().unwrap_or(EVERY_NAMESPACE));
    let user = some_user
        .or_else(|| scopes.find_map(|scope| may("serviceaccounts", Object::Some, Some(scope))));
    let masters = may("groups", Object::Named(MASTERS), None).and_then(|it| it.and(user.clone()));
    if masters.is_some() {
        let action = format!("impersonate the group {MASTERS}");
        return Vec::from_iter(Step::to(Target::Admin, &action, masters));
    }
    let step = |subject: RbacSubject| {
        let allowed = match &subject {
            RbacSubject::User(name) if service_account(name).is_some() => None,
            RbacSubject::User(name) => may("users", Object::Named(name), None),
            RbacSubject::Group(name) => may("groups", Object::Named(name), None)?.and(user.clone()),
        };
        let action = allowed.as_ref().map(|_| format!("impersonate the {subject}"))?;
        Step::to(Target::Subject(subject), &action, allowed)
    };
    subjects(rbac).filter_map(step).collect()
}

/// Whether the identity may impersonate `system:masters`. That is only half of a step, because it
/// must also be allowed to impersonate a user.
pub(super) fn may_impersonate_masters(holder: &Holder) -> bool {
    holder.may(&["impersonate"], "", &["groups"], Object::Named(MASTERS), None).is_some()
}

/// Lists the steps of constrained impersonation, which is on from Kubernetes 1.36. It takes
/// `impersonate:MODE` on the identity, and `impersonate-on:MODE:VERB` on each request.
/// <https://www.kubernetes.dev/resources/keps/5284/>
pub(super) fn constrained_steps(holder: &Holder, rbac: Option<&RbacIndex>) -> Vec<Step> {
    if !holder.0.iter().any(|part| part.constrains_impersonation) {
        return Vec::new();
    }
    let may = |mode, resource, object: Object<'_>, namespace: Option<&str>| -> Option<Allowed> {
        let verb = format!("impersonate:{mode}");
        holder.may(&[&verb], AUTHENTICATION, &[resource], object, namespace)
    };
    let step = |subject: RbacSubject| {
        let (mode, allowed) = match (&subject, service_account(subject.name())) {
            // Neither mode lets a caller take this group, or a node's name.
            (RbacSubject::Group(name), _) if name == MASTERS => return None,
            (RbacSubject::Group(name), _) => {
                let group = may("user-info", "groups", Object::Named(name), None)?;
                ("user-info", group.and(may("user-info", "users", Object::Some, None)))
            }
            (_, Some((namespace, name))) => {
                let mode = "serviceaccount";
                (mode, may(mode, "serviceaccounts", Object::Named(name), Some(namespace)))
            }
            (RbacSubject::User(name), None) if name.starts_with("system:node:") => return None,
            (RbacSubject::User(name), None) => {
                ("user-info", may("user-info", "users", Object::Named(name), None))
            }
        };
        let action = format!("impersonate the {subject} for some requests, from Kubernetes 1.36");
        let limits = allowed.as_ref().map(|_| limits(holder, mode))?;
        Step::to(Target::Constrained(subject, limits), &action, allowed)
    };
    subjects(rbac).chain(unbound_accounts(holder, rbac)).unique().filter_map(step).collect()
}

/// Lists service accounts that have no binding of their own, but may have those of their groups.
fn unbound_accounts(holder: &Holder, rbac: Option<&RbacIndex>) -> Vec<RbacSubject> {
    let bound = rbac.into_iter().flat_map(RbacIndex::namespaces_bound_as_groups);
    let own = holder.held().filter_map(|held| held.namespace.as_deref());
    let in_namespace = |namespace| {
        let verbs = ["impersonate:serviceaccount"];
        let names = holder.names(&verbs, AUTHENTICATION, "serviceaccounts", Some(namespace));
        names
            .into_iter()
            .chain(["default"])
            .map(move |name| RbacSubject::User(service_account_username(namespace, name)))
    };
    bound.chain(own).chain(["default"]).flat_map(in_namespace).collect()
}

fn subjects(rbac: Option<&RbacIndex>) -> impl Iterator<Item = RbacSubject> {
    let stock =
        [STOCK_USER, STOCK_CONTROLLER, ANONYMOUS].map(|name| RbacSubject::User(name.to_owned()));
    rbac.into_iter().flat_map(RbacIndex::subjects).chain(stock)
}

/// Returns the requests that the identity may make while it impersonates in this mode.
fn limits(holder: &Holder, mode: &str) -> Vec<Held> {
    let prefix = format!("impersonate-on:{mode}:");
    let plain = |rule: &PolicyRule| {
        let verbs = rule.verbs.iter().filter_map(|verb| match &**verb {
            "*" => Some(verb.clone()),
            // RBAC has no wildcard for part of a verb.
            _ => verb.strip_prefix(&prefix).filter(|rest| *rest != "*").map(str::to_owned),
        });
        PolicyRule { verbs: verbs.collect(), ..rule.clone() }
    };
    let limit = |held: &Held| Held {
        rules: Arc::new(held.rules().iter().map(plain).collect::<Vec<_>>()),
        ..held.clone()
    };
    // The API server checks these two verbs later, against the impersonated identity alone.
    let unconstrained = PolicyRule {
        verbs: vec!["bind".to_owned(), "escalate".to_owned()],
        api_groups: vec![RBAC.to_owned()],
        resources: vec!["*".to_owned()],
        ..PolicyRule::default()
    };
    let unconstrained =
        Held { by: "".into(), namespace: None, rules: Arc::new(vec![unconstrained]) };
    holder.held().map(limit).chain([unconstrained]).collect()
}

/// Returns the part of a permission that a limit also allows.
pub(super) fn within(held: &Held, limit: &Held) -> Option<Held> {
    let namespace = match (&held.namespace, &limit.namespace) {
        (Some(own), Some(other)) if own != other => return None,
        (own, other) => own.as_ref().or(other.as_ref()).cloned(),
    };
    let pairs = held.rules().iter().flat_map(|own| limit.rules().iter().map(move |it| (own, it)));
    let rules = pairs.filter_map(|(own, other)| {
        let resource_names = match (&own.resource_names[..], &other.resource_names[..]) {
            ([], names) | (names, []) => names.to_vec(),
            (own, other) => common(own, other)?,
        };
        Some(PolicyRule {
            verbs: common(&own.verbs, &other.verbs)?,
            api_groups: common(&own.api_groups, &other.api_groups)?,
            resources: common(&own.resources, &other.resources)?,
            resource_names,
            ..own.clone()
        })
    });
    Some(Held { by: Arc::clone(&held.by), namespace, rules: Arc::new(rules.collect::<Vec<_>>()) })
}

/// Returns what both lists of a rule match, or `None` if that is nothing.
fn common(first: &[String], second: &[String]) -> Option<Vec<String>> {
    let matches = |wide: &String, item: &String| {
        let subresource = wide.strip_prefix('*').filter(|rest| rest.starts_with('/'));
        wide == "*" || wide == item || subresource.is_some_and(|rest| item.ends_with(rest))
    };
    let mut both = Vec::new();
    for (list, other) in [(first, second), (second, first)] {
        both.extend(
            list.iter().filter(|item| other.iter().any(|wide| matches(wide, item))).cloned(),
        );
    }
    (!both.is_empty()).then_some(both)
}
