//! Answers the questions about trust that span the whole fleet.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{Callers, TrustIndex, Trustee};
use crate::access::{Existence, mapped_principals};
use crate::model::{AccountId, Cluster, Principal};

impl TrustIndex<'_> {
    /// Returns `callers`, then every scanned role that they may assume, nearest first. The search
    /// also starts from each role that has a non-IAM trustee for which `is_start` is true.
    pub(crate) fn assumable_from(
        &self,
        callers: &[Principal],
        is_start: impl Fn(&Trustee, &Principal) -> bool,
    ) -> Vec<Principal> {
        let mut reached = callers.to_vec();
        let mut by_account = BTreeMap::<_, Vec<_>>::new();
        for role in self.identities() {
            for trustee in self.policy(&role.key(), &role).known_trustees() {
                if let Callers::Iam { account, .. } = trustee.callers {
                    by_account.entry(account).or_default().push((trustee.clone(), role.clone()));
                } else if is_start(trustee, &role) {
                    reached.push(role.clone());
                }
            }
        }
        let mut seen = BTreeSet::new();
        reached.retain(|role| seen.insert(role.key()));
        let mut next = 0;
        while let Some(from) = reached.get(next) {
            let account = from.account;
            let caller = Callers::from(from);
            for trusted in [Some(account), None] {
                let Some(trustees) = by_account.get_mut(&trusted) else { continue };
                let admitting = trustees.extract_if(.., |(trustee, role)| {
                    trustee.callers.covers(&caller)
                        && self.limited_to(trustee, caller.clone(), role).is_some()
                });
                reached
                    .extend(admitting.map(|(_, role)| role).filter(|role| seen.insert(role.key())));
            }
            next += 1;
        }
        reached
    }

    /// Returns the Identity Center roles that a cluster maps, or that lead to a mapped role.
    pub(crate) fn identity_center_roles(&self) -> Vec<Principal> {
        let mut roles = BTreeSet::new();
        for principal in self.mapped_or_signed_in(|existence| *existence != Existence::Deleted) {
            let hops = self.behind(&principal).into_iter();
            roles.extend(
                hops.map(|hop| hop.role.clone()).filter(|role| role.is_of_identity_center()),
            );
        }
        roles.iter().map(|role| Principal::clone(role)).collect()
    }

    /// Returns the accounts in which a role trusts Pod Identity, and is mapped or leads to a mapped
    /// role. An association's role is in its cluster's account, so no other association matters.
    pub(crate) fn pod_identity_accounts(&self) -> BTreeSet<AccountId> {
        let pods = Callers::Service { name: "pods.eks.amazonaws.com".to_owned() };
        let mapped = self.mapped_or_signed_in(|existence| *existence != Existence::Deleted);
        let hops = mapped.iter().flat_map(|principal| self.behind(principal));
        hops.filter(|hop| {
            hop.policy.known_trustees().iter().any(|trustee| trustee.callers.covers(&pods))
        })
        .map(|hop| hop.role.account)
        .collect()
    }

    /// Returns the accounts whose IAM is needed to tell who can get into the clusters. Reading one
    /// of them may add more accounts to the answer.
    pub(crate) fn accounts_involved(&self) -> BTreeSet<AccountId> {
        let mut accounts = BTreeSet::new();
        for principal in self.mapped_or_signed_in(|_| true) {
            accounts.insert(principal.account);
            for hop in self.behind(&principal) {
                for trustee in hop.policy.known_trustees() {
                    // Trust in a whole account needs no reading, because its principals are not
                    // listed.
                    if let Callers::Iam { account, resource } = &trustee.callers
                        && (resource != "*" || !trustee.requires.is_empty())
                    {
                        accounts.extend(*account);
                    }
                }
            }
        }
        accounts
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
