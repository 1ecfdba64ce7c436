//! Lists the edges from the pods of a cluster to the roles that IRSA and Pod Identity give them.

use std::sync::Arc;

use itertools::Itertools;

use super::edges::{LimitKind, Walk};
use super::fleet::{Graph, associations};
use super::kubernetes::{ADMIN, ClusterGraph, Tokens, applies_in};
use super::node::{Edge, Link, Node, PodLink, Session};
use super::search::{Certainty, STEP};
use crate::access::trust::{Callers, PodRequest, Provider, TrustPolicy, Trustee};
use crate::model::{Cluster, PodIdentity, Source, service_account_username};

impl Graph<'_> {
    /// Returns the undecided conditions under which the association's pods get the credentials of
    /// `role`, or `None` if a trust policy refuses them.
    pub(super) fn admission(
        &self,
        cluster: &Cluster,
        pods: &PodIdentity,
        role: &TrustPolicy,
    ) -> Option<Vec<String>> {
        let mut request = PodRequest {
            cluster: &cluster.arn,
            namespace: &pods.namespace,
            service_account: &pods.service_account,
            has_tags: Some(pods.has_session_tags),
            is_for_target: false,
        };
        let fewest_conditions =
            |policy: &TrustPolicy, callers: &Callers, request: &PodRequest<'_>| {
                if let Err(why) = &policy.trustees {
                    return Some(vec![format!("if {} admits it, but {why}", policy.role.short())]);
                }
                let undecided = |trustee: &Trustee| {
                    let narrowed = self.trust.limited_to(trustee, callers.clone(), &policy.role)?;
                    let narrowed = narrowed.for_pod(request)?;
                    let Some(caller) = narrowed.principal(&policy.role.partition) else {
                        return Some(narrowed.undecided());
                    };
                    let verdict = self.assumption(&narrowed, &caller, &policy.role);
                    (!verdict.is_no()).then_some(verdict.reasons)
                };
                let assuming = policy.known_trustees().iter().filter_map(|it| undecided(it));
                let mut conditions = assuming.min_by_key(Vec::len)?;
                if pods.has_session_tags {
                    let tagging = self.trust.tagging(policy).iter().filter_map(undecided);
                    conditions.extend(tagging.min_by_key(Vec::len)?);
                }
                Some(conditions.into_iter().unique().collect())
            };
        let first = self.trust.policy(&pods.role);
        let mut conditions = fewest_conditions(&first, &Callers::pod_identity(), &request)?;
        if pods.target_role.is_some() {
            request.is_for_target = true;
            conditions.extend(fewest_conditions(role, &Callers::from(&first.role), &request)?);
        }
        Some(conditions)
    }
}

impl Walk<'_> {
    pub(super) fn pods_of(&mut self, role: &TrustPolicy, session: Session) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (cluster, pods) in self.graph.associations_of(&role.role.key()) {
            if pods.has_session_tags == (session == Session::TaggedPod) {
                edges.extend(self.by_association(cluster, pods, role));
            }
        }
        if session == Session::Pod {
            for trustee in role.known_trustees() {
                edges.extend(self.by_irsa(trustee, role));
                if trustee.is_pod_identity() {
                    edges.extend(self.by_unread_associations(trustee, role));
                }
            }
        }
        edges
    }

    /// Returns the graph of a cluster whose pods can assume `role`.
    fn enter(&mut self, cluster: &Cluster, role: &TrustPolicy) -> Option<Arc<ClusterGraph>> {
        if let Some((_, home)) = self.home.filter(|(home, _)| home.arn == cluster.arn) {
            return Some(Arc::clone(home));
        }
        let mut sources = cluster.sources();
        if let Some(unread) = sources.find(|status| {
            let is_needed = cluster.is_essential(status.source) || status.source == Source::Rbac;
            is_needed && status.unread.is_some()
        }) {
            let cause = format!(
                "pods of {} can assume {}, and who can run them is unknown without its {}",
                cluster.arn.short(),
                role.role.short(),
                unread.source.label()
            );
            self.stop(LimitKind::Unread, cause);
        }
        self.graph.inside(cluster)
    }

    fn by_association(
        &mut self,
        cluster: &Cluster,
        pods: &PodIdentity,
        role: &TrustPolicy,
    ) -> Vec<Edge> {
        let Some(conditions) = self.graph.admission(cluster, pods, role) else { return Vec::new() };
        let Some(inside) = self.enter(cluster, role) else { return Vec::new() };
        let certainty = Session::Pod.certainty(conditions.is_empty());
        let link = Arc::new(PodLink {
            cluster: cluster.arn.clone(),
            account: service_account_username(&pods.namespace, &pods.service_account),
            first_role: pods.target_role.as_ref().map(|_| pods.role.clone()),
            conditions,
            doubt: None,
        });
        let holders = tokens_in(&inside, &pods.namespace).filter_map(|(node, namespace, name)| {
            let is_for_account = name.is_none_or(|name| name == pods.service_account);
            Some((node, applies_in(namespace, &pods.namespace).filter(|_| is_for_account)?))
        });
        let edge = |(node, sure)| edge(&inside, node, certainty.min(Some(sure)), Arc::clone(&link));
        holders.map(edge).collect()
    }

    /// Lists the edges that an association may give, in the clusters where none could be seen.
    fn by_unread_associations(&mut self, trustee: &Trustee, role: &TrustPolicy) -> Vec<Edge> {
        let account = role.role.account;
        if self.graph.fleet.accounts.contains_key(&account) && !self.graph.has_all_of(account) {
            let cause = format!(
                "{} trusts Pod Identity, and this run did not read every cluster of its account",
                role.role
            );
            self.stop(LimitKind::ClusterNotScanned, cause);
        }
        let mut edges = Vec::new();
        for cluster in self.graph.clusters_in(account).filter(|it| associations(it).is_none()) {
            let Some(inside) = self.enter(cluster, role) else { continue };
            // A read that failed has a gap of its own.
            if cluster.pod_identities.is_none() {
                let cause = "a role that trusts Pod Identity leads to the cluster, and the \
                             snapshot lacks the associations";
                self.stop(LimitKind::AssociationsNotListed, cause.to_owned());
            }
            let why = "if a Pod Identity association that was not read gives it that role";
            for (node, namespace, name) in tokens_in(&inside, "*") {
                let service_account = name.unwrap_or("*");
                let request = PodRequest {
                    cluster: &cluster.arn,
                    namespace,
                    service_account,
                    has_tags: None,
                    is_for_target: false,
                };
                let link = trustee.for_pod(&request).map(|_| PodLink {
                    cluster: cluster.arn.clone(),
                    account: service_account_username(namespace, service_account),
                    first_role: None,
                    conditions: Vec::new(),
                    doubt: Some(why.to_owned()),
                });
                edges.extend(link.map(|link| edge(&inside, node, None, Arc::new(link))));
            }
        }
        edges
    }

    fn by_irsa(&mut self, trustee: &Trustee, role: &TrustPolicy) -> Vec<Edge> {
        let Callers::Oidc { issuer, .. } = &trustee.callers else { return Vec::new() };
        let home = self.home.map(|(home, _)| home).filter(|it| it.oidc_issuer() == Some(issuer));
        let Some(cluster) = home.or_else(|| self.graph.cluster_with_issuer(issuer)) else {
            if Provider::of(issuer) == Provider::Eks && !self.graph.is_whole_fleet() {
                let cause = format!(
                    "pods of a cluster that this run did not read can assume {}",
                    role.role
                );
                self.stop(LimitKind::ClusterNotScanned, cause);
            }
            return Vec::new();
        };
        let sets = trustee.service_accounts();
        let Some(inside) = sets.first().and_then(|_| self.enter(cluster, role)) else {
            return Vec::new();
        };
        let mut edges = Vec::new();
        for trusted in sets {
            // The search takes the best roles first. So whoever can get every token of a namespace
            // needs no edge to a second role that admits the same namespaces as surely.
            let namespaces = (cluster.arn.clone(), trusted.namespace.clone(), trustee.is_certain());
            let is_linked = !trustee.tests_subject() && !self.linked_namespaces.insert(namespaces);
            let tokens = tokens_in(&inside, &trusted.namespace);
            for (node, scope, name) in tokens.filter(|(.., name)| name.is_some() || !is_linked) {
                let Some(accounts) = trusted.within(scope, name) else { continue };
                let one = self.graph.trust.for_service_accounts(trustee, &accounts, &role.role);
                let sure = applies_in(scope, &accounts.namespace.replace(['*', '?'], "x"));
                let Some((one, sure)) = one.zip(sure) else { continue };
                // A namespace that matches a pattern may not exist.
                let exists = trusted.namespace == "*" || !accounts.namespace.contains(['*', '?']);
                let certainty = Session::Pod.certainty(one.is_certain() && exists);
                let link = PodLink {
                    cluster: cluster.arn.clone(),
                    account: accounts.username(),
                    first_role: None,
                    conditions: if one.is_certain() { Vec::new() } else { one.undecided() },
                    doubt: None,
                };
                edges.push(edge(&inside, node, certainty.min(Some(sure)), Arc::new(link)));
            }
        }
        edges
    }
}

/// Lists the nodes that may give a token in a namespace or pattern, each with its own namespace or
/// pattern, and the account's name if it gives only one. An admin can get every token.
fn tokens_in<'a>(
    cluster: &'a ClusterGraph,
    namespace: &str,
) -> impl Iterator<Item = (usize, &'a str, Option<&'a str>)> + use<'a> {
    let exact: Vec<&Tokens> = if namespace.contains(['*', '?']) {
        cluster.tokens.values().flatten().collect()
    } else {
        cluster.tokens.get(namespace).into_iter().flatten().collect()
    };
    let all = exact.into_iter().chain(&cluster.tokens_by_pattern);
    all.map(|it| (it.node, &*it.namespace, it.name.as_deref())).chain([(ADMIN, "*", None)])
}

fn edge(
    cluster: &Arc<ClusterGraph>,
    node: usize,
    certainty: Certainty,
    link: Arc<PodLink>,
) -> Edge {
    let length = if node == ADMIN { STEP } else { 0 };
    Edge { from: Node::inside(cluster, node), certainty, length, link: Link::Pod(link) }
}
