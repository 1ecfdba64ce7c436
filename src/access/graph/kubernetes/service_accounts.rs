//! Finds the steps by which an identity acts as a service account.

use std::collections::{BTreeMap, BTreeSet};

use wildmatch::WildMatch;

use super::controllers::{CONTROLLERS, Controller, Watches};
use super::permissions::{
    Allowed, CHANGE, Holder, Object, READ, WORKLOADS, WRITE, confidence_in, surest,
};
use super::places::{Accounts, Step, Target, Way};
use super::stock::STOCK_CONTROLLER;
use crate::access::RbacIndex;
use crate::access::permissions::{Permission, Rules};
use crate::model::{Confidence, RbacSubject, SERVICE_ACCOUNT};

/// The service accounts that have a binding.
pub(in crate::access::graph) struct BoundAccounts {
    pub by_namespace: BTreeMap<String, BTreeSet<String>>,
    /// Each installed controller, with the namespace and name of its service account.
    controllers: Vec<(&'static Controller, String, String)>,
}

impl BoundAccounts {
    pub(in crate::access::graph) fn new(rbac: Option<&RbacIndex>) -> Self {
        let mut by_namespace = BTreeMap::<_, BTreeSet<_>>::new();
        let usernames = rbac.into_iter().flat_map(RbacIndex::usernames).chain([STOCK_CONTROLLER]);
        let accounts: Vec<_> = usernames.filter_map(service_account).collect();
        for (namespace, name) in &accounts {
            by_namespace.entry((*namespace).to_owned()).or_default().insert((*name).to_owned());
        }
        for namespace in rbac.into_iter().flat_map(RbacIndex::namespaces_bound_as_groups) {
            by_namespace.entry(namespace.to_owned()).or_default();
        }
        // No namespace can have such a name, and it would be taken for a pattern.
        by_namespace.retain(|namespace, _| !namespace.contains('*'));
        let mut controllers = Vec::new();
        for controller in CONTROLLERS.iter() {
            let pattern = WildMatch::new(&controller.service_account);
            for (namespace, name) in accounts.iter().filter(|(_, name)| pattern.matches(name)) {
                controllers.push((controller, (*namespace).to_owned(), (*name).to_owned()));
            }
        }
        Self { by_namespace, controllers }
    }

    /// Lists the steps in which the identity writes an object in `scope` that a controller applies.
    pub(super) fn through_controllers(&self, holder: &Holder, scope: &str) -> Vec<Step> {
        let steps = self.controllers.iter().filter_map(|(controller, namespace, name)| {
            let place = match controller.watches {
                Watches::EveryNamespace => scope,
                Watches::OwnNamespace => applies_in(scope, namespace).map(|_| &**namespace)?,
            };
            let Controller { object, group, resource, closed_by, .. } = controller;
            let Allowed { by, confidence } =
                holder.may(WRITE, group, &[resource], Object::Some, Some(place))?;
            let allowed = Allowed { by: format!("{by}; unless {closed_by}").into(), confidence };
            let to = Accounts {
                namespace: namespace.clone(),
                name: Some(name.clone()),
                way: Way::NewToken,
            };
            let action = format!("write {object} {}, which is applied by", describe(Some(place)));
            Step::to(Target::Accounts(to), &action, Some(allowed.at_most(Confidence::Medium)))
        });
        steps.collect()
    }
}

/// Lists the steps to the service accounts in `scope`. Each action ends before the account's name.
pub(super) fn steps(holder: &Holder, scope: &str) -> Vec<Step> {
    let named = [
        (Way::NewToken, "request a token for", "create", "serviceaccounts/token"),
        (Way::KubernetesOnly, "impersonate", "impersonate", "serviceaccounts"),
    ];
    let to = |name: Option<&str>, way| {
        Target::Accounts(Accounts { namespace: scope.into(), name: name.map(Into::into), way })
    };
    let mut steps = Vec::new();
    for (way, action, allowed) in ways_to_any(holder, scope) {
        let Some(allowed) = allowed else { continue };
        let is_best = way == Way::NewToken && allowed.confidence == Confidence::High;
        steps.extend(Step::to(to(None, way), action, Some(allowed)));
        if is_best {
            return steps;
        }
    }
    for (way, action, verb, resource) in named {
        for name in holder.names(&[verb], "", resource, Some(scope)) {
            let allowed = holder.may(&[verb], "", &[resource], Object::Named(name), Some(scope));
            steps.extend(Step::to(to(Some(name), way), action, allowed));
        }
    }
    steps
}

/// The ways that work for every service account of a namespace, with the best first.
fn ways_to_any(holder: &Holder, scope: &str) -> [(Way, &'static str, Option<Allowed>); 9] {
    use Confidence::{Low, Medium};
    use Way::{KubernetesOnly, NewToken, RunningPod};
    let may = |verbs, group, resources: &[&str]| {
        holder.may(verbs, group, resources, Object::Some, Some(scope))
    };
    let may_any = |verbs: &[&str], resource| {
        holder.may(verbs, "", &[resource], Object::Named(""), Some(scope))
    };
    let limited = |allowed: Option<Allowed>, limit| allowed.map(|allowed| allowed.at_most(limit));
    let workloads = WORKLOADS.iter().filter_map(|(group, resources)| may(WRITE, group, resources));
    let workload = surest(may(&["create"], "", &["pods"]).into_iter().chain(workloads));
    // The response to an update or a patch also contains the Secret.
    let read = may(READ, "", &["secrets"]).or_else(|| may(CHANGE, "", &["secrets"]));
    let read_any = may_any(&[READ, CHANGE].concat(), "secrets");
    let create = may(&["create"], "", &["secrets"]);
    let exec = ["pods/exec", "pods/attach"];
    let change_pod = may(CHANGE, "", &["pods", "pods/ephemeralcontainers"]);
    [
        (NewToken, "request a token for", may_any(&["create"], "serviceaccounts/token")),
        (NewToken, "run a workload as", workload),
        (KubernetesOnly, "create a token Secret for", create.clone().and_then(|it| it.and(read))),
        (KubernetesOnly, "impersonate", may_any(&["impersonate"], "serviceaccounts")),
        (RunningPod, "exec into a pod of", limited(may(&["create"], "", &exec), Medium)),
        (RunningPod, "change the containers of a pod of", limited(change_pod, Medium)),
        // Before Kubernetes 1.35, `get` is enough over WebSocket.
        (RunningPod, "exec into a pod of", limited(may(&["get"], "", &exec), Low)),
        // Since Kubernetes 1.24, a token Secret exists only if somebody created one.
        (KubernetesOnly, "read any token Secret of", limited(read_any, Low)),
        (KubernetesOnly, "have a pod mount a new token Secret for", limited(create, Low)),
    ]
}

/// Returns how sure it is that a scope, which may be a pattern, includes the namespace.
pub(in crate::access::graph) fn applies_in(scope: &str, namespace: &str) -> Option<Confidence> {
    let permission = Permission { rules: Rules::Exactly(&[]), namespace: Some(scope) };
    confidence_in(permission, Some(namespace))
}

/// Describes a scope, or the whole cluster for `None`.
pub(super) fn describe(scope: Option<&str>) -> String {
    match scope {
        None => "on the whole cluster".to_owned(),
        Some("*") => "in any namespace".to_owned(),
        Some(namespace) => format!("in {namespace}"),
    }
}

/// Splits a service account's username into its namespace and name.
pub(in crate::access::graph) fn service_account(username: &str) -> Option<(&str, &str)> {
    username.strip_prefix(SERVICE_ACCOUNT)?.split_once(':')
}

pub(super) fn as_service_account(subject: &RbacSubject) -> Option<(&str, &str)> {
    service_account(subject.name()).filter(|_| matches!(subject, RbacSubject::User(_)))
}
