//! Answers the questions about the graph that span the whole fleet.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::node::Session;
use super::search::{CERTAIN, Edge, STEP, Tree};
use super::{Graph, Hop};
use crate::access::iam::Action;
use crate::access::near_mapping::meant_roles;
use crate::access::trust::{Callers, Trustee};
use crate::access::{Existence, mapped_principals};
use crate::model::{AccountId, Cluster, Principal};

impl Graph<'_> {
    /// Returns `callers`, then every scanned role that they may assume, nearest first. The
    /// search also starts from each role that trusts a token for which `is_start` is true.
    pub(crate) fn assumable_from(
        &self,
        callers: &[Principal],
        is_start: impl Fn(&Trustee, &Principal) -> bool,
    ) -> Vec<Principal> {
        let mut starts = callers.to_vec();
        let mut by_account = BTreeMap::<_, Vec<_>>::new();
        for role in self.trust.roles_for_callers() {
            for trustee in self.trust.policy(&role).known_trustees() {
                if let Callers::Iam { account, .. } = trustee.callers {
                    by_account.entry(account).or_default().push((trustee.clone(), role.clone()));
                } else if is_start(trustee, &role) {
                    starts.push(role.clone());
                }
            }
        }
        // The search runs against the direction of its edges, so these point the other way.
        let tree = Tree::search(starts, |from| {
            let caller = Callers::from(from);
            let may_delegate = !self.policies.has_read(from.account)
                || self.policies.holder(from).is_some_and(|it| it.caller.may(Action::AssumeRole));
            let mut roles = Vec::new();
            for trusted in [Some(from.account), None] {
                let Some(trustees) = by_account.get_mut(&trusted) else { continue };
                roles.extend(trustees.extract_if(.., |(trustee, role)| {
                    trustee.callers.covers(&caller)
                        && (may_delegate
                            || !trustee.delegates_to_account() && role.account == from.account)
                        && (self.trust.limited_to(trustee, caller.clone(), role))
                            .is_some_and(|one| !self.assumption(&one, from, role).is_no())
                }));
            }
            let edge = |(_, from)| Edge { from, certainty: CERTAIN, length: STEP, link: () };
            roles.into_iter().map(edge).collect()
        });
        tree.reached.into_iter().map(|reached| reached.node).collect()
    }

    /// Returns the Identity Center roles that may lead to a cluster, mapped or not. That includes
    /// those whose mapping is broken, so that `who` can tell their people why they are refused.
    pub(crate) fn identity_center_roles(&self) -> Vec<Principal> {
        let mut hops = self.leading_to_clusters();
        hops.extend(self.behind_any(&meant_roles(self.fleet), Session::Own));
        let roles = hops.iter().map(Hop::role).filter(|role| role.is_of_identity_center());
        roles.cloned().sorted().collect()
    }

    /// Returns the accounts whose Pod Identity associations may give a pod access to a cluster.
    pub(crate) fn pod_identity_accounts(&self) -> BTreeSet<AccountId> {
        let mut accounts = BTreeSet::new();
        for hop in self.leading_to_clusters() {
            accounts.extend(hop.policy.trusts_pod_identity().then_some(hop.role().account));
            // A target role may trust a whole account, and choose among its pods by their tags.
            for trustee in hop.policy.known_trustees().iter().filter(|it| it.tests_pod_tags()) {
                if let Callers::Iam { account, .. } = trustee.callers {
                    accounts.extend(account);
                }
            }
        }
        accounts
    }

    /// Returns the accounts whose IAM is needed to tell who can get into the clusters. Reading one
    /// of them may add more accounts to the answer.
    pub(crate) fn accounts_involved(&self) -> BTreeSet<AccountId> {
        let mut accounts = BTreeSet::new();
        for hop in self.behind_with_holders(self.mapped_or_signed_in(|_| true)) {
            accounts.insert(hop.role().account);
            for trustee in hop.policy.known_trustees() {
                if let Callers::Iam { account, .. } = &trustee.callers {
                    accounts.extend(*account);
                }
            }
        }
        accounts
    }

    fn leading_to_clusters(&self) -> Vec<Hop> {
        self.behind_with_holders(self.mapped_or_signed_in(|it| *it != Existence::Deleted))
    }

    /// Returns the hops behind `starts`, and behind whoever may grant access or take over a
    /// principal in the account of a cluster or of a hop. Some of those have no way in.
    fn behind_with_holders(&self, mut starts: Vec<Principal>) -> Vec<Hop> {
        let of_clusters = self.fleet.clusters.iter().map(|cluster| cluster.arn.account);
        let mut new: BTreeSet<_> = of_clusters.chain(starts.iter().map(|it| it.account)).collect();
        let mut known = BTreeSet::new();
        loop {
            let holders = new.iter().flat_map(|account| self.policies.holders(*account));
            let holders = holders.filter(|holder| holder.may_let_itself_in());
            starts.extend(holders.map(|holder| holder.caller.arn.clone()));
            known.append(&mut new);
            let hops = self.behind_any(&starts, Session::Own);
            new.extend(hops.iter().map(|hop| hop.role().account).filter(|id| !known.contains(id)));
            if new.is_empty() {
                return hops;
            }
        }
    }

    /// Returns the principals that any cluster maps or has seen signing in. The sign-ins matter
    /// when aws-auth could not be read.
    fn mapped_or_signed_in(&self, is_wanted: fn(&Existence) -> bool) -> Vec<Principal> {
        let clusters = || self.fleet.clusters.iter();
        let mapped = clusters()
            .flat_map(|cluster| mapped_principals(cluster, self.fleet))
            .filter(|(_, existence)| is_wanted(existence))
            .map(|(principal, _)| principal);
        let signed_in = clusters()
            .filter_map(Cluster::sign_in_log)
            .flat_map(|log| log.callers.values())
            .map(|last| last.caller.clone());
        mapped.chain(signed_in).unique().collect()
    }
}
