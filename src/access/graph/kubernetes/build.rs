//! Builds a cluster's graph, by following every step that its entrants can take.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use by_address::ByAddress;

use super::cluster_graph::{ADMIN, ClusterGraph, Move, Source, Tokens, Words};
use super::impersonation;
use super::parts::{Goal, part_of};
use super::permissions::{Held, Holder, Part};
use super::places::{Accounts, Step, Target, Way};
use super::service_accounts::{applies_in, as_service_account};
use super::steps::StepFinder;
use super::stock::{self, STOCK_CONTROLLER};
use crate::access::bindings::{Bound, EVERYONE};
use crate::access::entrants::{ANONYMOUS, UNAUTHENTICATED};
use crate::access::graph::search::{CERTAIN, Certainty};
use crate::access::{Access, Effective, Entrant};
use crate::model::{
    Cluster, Confidence, PolicyRule, RbacSubject, RoleRef, ServiceAccounts,
    service_account_username,
};

/// What a node stands for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Holder(Holder),
    Subject(RbacSubject),
    /// The holder at this node has gained the role, perhaps after other roles.
    Gained(usize, RoleRef, Option<String>),
    /// The subject, limited to these rules in these namespaces.
    Constrained(RbacSubject, BTreeSet<(Option<String>, Vec<PolicyRule>)>),
    Accounts(Accounts),
}

/// A node whose edges have yet to be added.
enum Work {
    /// `origin` is the node at which the holder had not gained any role.
    Holder {
        holder: Holder,
        origin: usize,
    },
    Subject(RbacSubject),
    Accounts(Accounts),
}

struct Builder<'a> {
    finder: StepFinder<'a>,
    goal: Goal<'a>,
    graph: ClusterGraph,
    nodes: BTreeMap<Place, usize>,
    parts: BTreeMap<Source, ByAddress<Arc<Part>>>,
    pending: VecDeque<(usize, Work)>,
}

impl ClusterGraph {
    /// `extra` is access that no entrant has, such as an earlier grant.
    pub(in crate::access::graph) fn new(
        cluster: &Cluster,
        access: &Access,
        entrants: &Arc<[Entrant]>,
        extra: Option<&Effective>,
        goal: Goal<'_>,
    ) -> Self {
        let mut builder = Builder {
            finder: StepFinder::new(access),
            goal,
            graph: Self::empty(cluster, Arc::clone(entrants)),
            nodes: BTreeMap::new(),
            parts: BTreeMap::new(),
            pending: VecDeque::new(),
        };
        for (node, entrant) in (1..).zip(entrants.iter()) {
            builder.add_entrant(node, entrant);
        }
        let whole = entrants.iter().filter_map(|entrant| entrant.effective.as_ref()).chain(extra);
        for effective in whole.filter(|effective| !effective.is_admin()) {
            builder.start(effective);
        }
        while let Some((node, work)) = builder.pending.pop_front() {
            match work {
                Work::Holder { holder, origin } => builder.follow_holder(node, &holder, origin),
                Work::Subject(subject) => builder.follow_subject(node, &subject),
                Work::Accounts(accounts) => builder.follow_accounts(node, &accounts),
            }
        }
        builder.graph
    }
}

impl Builder<'_> {
    fn link(&mut self, from: usize, to: usize, certainty: Certainty, words: Words) {
        self.graph.edges_into[to].push(Move { from, certainty, words, needs_aws_auth: false });
    }

    fn doubt(&mut self, from: usize, why: &str) {
        self.link(from, ADMIN, None, Words::Doubt(why.into()));
    }

    fn link_admin(&mut self, from: usize, reason: &str) {
        let words = Words::More(format!(", which is admin by {reason}").into());
        self.link(from, ADMIN, CERTAIN, words);
    }

    /// Returns the place's node, which is added if it is new.
    fn node(&mut self, place: Place, work: impl FnOnce(usize) -> Work) -> usize {
        if let Some(node) = self.nodes.get(&place) {
            return *node;
        }
        let node = self.graph.edges_into.len();
        self.graph.edges_into.push(Vec::new());
        self.pending.push_back((node, work(node)));
        self.nodes.insert(place, node);
        node
    }

    fn holder(&mut self, holder: Holder) -> usize {
        self.node(Place::Holder(holder.clone()), |origin| Work::Holder { holder, origin })
    }

    fn subject(&mut self, subject: RbacSubject) -> usize {
        self.node(Place::Subject(subject.clone()), |_| Work::Subject(subject))
    }

    fn accounts(&mut self, accounts: Accounts) -> usize {
        self.node(Place::Accounts(accounts.clone()), |_| Work::Accounts(accounts))
    }

    fn add_entrant(&mut self, node: usize, entrant: &Entrant) {
        let Some(effective) = entrant.beyond_standard().filter(|_| entrant.works) else { return };
        if effective.is_admin() {
            self.link_admin(node, &effective.admin_reasons().swap_remove(0));
            return;
        }
        let holder = self.start(&effective);
        self.link(node, holder, CERTAIN, Words::Nothing);
        if let Some(why) = effective.unknowns(self.finder.rbac).first() {
            self.doubt(node, why);
        }
    }

    fn start(&mut self, effective: &Effective) -> usize {
        let sources = Source::of(effective);
        let everyone = stock::bindings_of(&RbacSubject::Group(EVERYONE.to_owned()));
        let stock = everyone.map(|bindings| Source::Bindings(ByAddress(bindings)));
        let holder = self.holder_of(sources.iter().cloned().chain(stock));
        let node = self.holder(holder);
        self.graph.holders.insert(sources, node);
        node
    }

    fn holder_of(&mut self, sources: impl Iterator<Item = Source>) -> Holder {
        let goal = self.goal;
        let part = |source: &Source| ByAddress(Arc::new(source.part(goal)));
        Holder(sources.map(|it| self.parts.entry(it).or_insert_with_key(part).clone()).collect())
    }

    /// Returns the permissions of a subject, with those of the groups that it is always in.
    fn holder_for(&mut self, subject: &RbacSubject) -> Holder {
        let is_anonymous = *subject == RbacSubject::User(ANONYMOUS.to_owned());
        let mut groups = vec![if is_anonymous { UNAUTHENTICATED } else { EVERYONE }.to_owned()];
        if let Some((namespace, _)) = as_service_account(subject) {
            groups.push("system:serviceaccounts".to_owned());
            groups.push(format!("system:serviceaccounts:{namespace}"));
        }
        let rbac = self.finder.rbac;
        let subjects = groups.into_iter().map(RbacSubject::Group).chain([subject.clone()]).rev();
        let bindings = subjects.flat_map(|subject| {
            [rbac.and_then(|rbac| rbac.bindings_of(&subject)), stock::bindings_of(&subject)]
        });
        self.holder_of(bindings.flatten().map(|bindings| Source::Bindings(ByAddress(bindings))))
    }

    fn follow_subject(&mut self, node: usize, subject: &RbacSubject) {
        let holder = self.holder_for(subject);
        let admin = holder.0.iter().filter(|part| part.is_admin).flat_map(|part| &part.bindings);
        if let Some(binding) = { admin }.find(|binding| binding.is_admin()) {
            self.link_admin(node, &binding.to_string());
            return;
        }
        let kept = self.finder.rbac.map(|rbac| rbac.service_accounts);
        if as_service_account(subject).is_some() && kept == Some(ServiceAccounts::Unread) {
            self.doubt(node, "the snapshot lacks the bindings of service accounts; scan again");
        }
        let holder = self.holder(holder);
        self.link(node, holder, CERTAIN, Words::Nothing);
    }

    fn follow_holder(&mut self, node: usize, holder: &Holder, origin: usize) {
        if holder.0.iter().any(|part| part.is_admin) {
            self.link(node, ADMIN, CERTAIN, Words::Nothing);
            return;
        }
        if holder.0.iter().any(|part| part.is_goal) {
            self.graph.goals.push(node);
        }
        if holder.held().next().is_none() {
            return;
        }
        if impersonation::may_impersonate_masters(holder) {
            let why = "it may impersonate system:masters together with any user that it may \
                       impersonate";
            self.doubt(node, why);
        }
        let (shared, scopes) = holder.shared_part_and_own_scopes();
        if let Some(shared) = shared {
            let shared = self.holder(shared);
            self.link(node, shared, CERTAIN, Words::Nothing);
        }
        for Step { to, action, allowed } in self.finder.steps(holder, &scopes) {
            let needs_aws_auth = matches!(to, Target::AdminByAwsAuth);
            let Some(to) = self.arrive(to, node, holder, origin) else { continue };
            self.graph.edges_into[to].push(Move {
                from: node,
                certainty: Some(allowed.confidence),
                words: Words::Step { action, by: allowed.by },
                needs_aws_auth,
            });
        }
    }

    /// Returns the node that a step of `holder` leads to, or `None` if that cannot be known.
    fn arrive(&mut self, to: Target, from: usize, holder: &Holder, origin: usize) -> Option<usize> {
        Some(match to {
            Target::Admin | Target::AdminByAwsAuth => ADMIN,
            Target::Subject(subject) => self.subject(subject),
            Target::Accounts(accounts) => self.accounts(accounts),
            Target::Role(role, scope) => {
                let Some(rules) = self.finder.roles.rules_of(&role, scope.as_deref()) else {
                    self.doubt(from, &format!("it may bind the {role}, whose rules were not read"));
                    return None;
                };
                let held = Held { by: "the role that it gained".into(), namespace: scope, rules };
                let place = Place::Gained(origin, role, held.namespace.clone());
                let holder = holder.with(part_of(vec![held], self.goal));
                self.node(place, |_| Work::Holder { holder, origin })
            }
            Target::Constrained(subject, limits) => {
                let whole = self.holder_for(&subject);
                let written = limits.iter().map(|it| (it.namespace.clone(), it.rules().to_vec()));
                let place = Place::Constrained(subject, written.collect());
                let allowed = whole.held().flat_map(|held| {
                    limits.iter().filter_map(move |limit| impersonation::within(held, limit))
                });
                let mut part = part_of(allowed.collect(), self.goal);
                part.bindings = whole.0.iter().flat_map(|it| &it.bindings).cloned().collect();
                // One request cannot impersonate twice.
                part.constrains_impersonation = false;
                self.node(place, |origin| Work::Holder { holder: Holder::of(part), origin })
            }
        })
    }

    fn follow_accounts(&mut self, node: usize, accounts: &Accounts) {
        let Accounts { namespace, name, way } = accounts;
        let bound = &self.finder.accounts.by_namespace;
        // Every namespace has a `default` service account, which gets whatever is bound to the
        // service account groups.
        let names = name.clone().map_or_else(
            || {
                bound
                    .get(namespace)
                    .into_iter()
                    .flatten()
                    .cloned()
                    .chain(["default".into()])
                    .collect()
            },
            |name| vec![name],
        );
        let is_pattern = namespace.contains('*');
        let others = bound.keys().take_while(|_| is_pattern);
        let matches: Vec<_> = others
            .filter_map(|other| Some((other.clone(), applies_in(namespace, other)?)))
            .collect();
        for (namespace, confidence) in matches {
            let narrower = self.accounts(Accounts { namespace, ..accounts.clone() });
            self.link(node, narrower, Some(confidence), Words::Nothing);
        }
        for name in names {
            let subject = RbacSubject::User(service_account_username(namespace, &name));
            let lacks_pods = *way == Way::RunningPod && self.is_control_plane(&subject);
            let confidence = if lacks_pods { Confidence::Low } else { Confidence::High };
            let words = Words::More(format!(" the {subject}").into());
            let subject = self.subject(subject);
            self.link(node, subject, Some(confidence), words);
        }
        if *way != Way::KubernetesOnly {
            let tokens = Tokens { node, namespace: namespace.clone(), name: name.clone() };
            if is_pattern {
                self.graph.tokens_by_pattern.push(tokens);
            } else {
                self.graph.tokens.entry(namespace.clone()).or_default().push(tokens);
            }
        }
    }

    /// Whether the service account belongs to one of Kubernetes' own controllers. Those run in the
    /// control plane, so no pod has their token.
    fn is_control_plane(&self, account: &RbacSubject) -> bool {
        let is_stock = |bound: &Bound| bound.binding.name.starts_with("system:controller:");
        let bindings = self.finder.rbac.and_then(|rbac| rbac.bindings_of(account));
        account.name() == STOCK_CONTROLLER
            || bindings.is_some_and(|it| it.bound.iter().any(is_stock))
    }
}
