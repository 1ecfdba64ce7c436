//! Who is behind a role: whom its trust policy admits, and whom theirs admit in turn.
//!
//! Identity policies, SCPs and permissions boundaries are not read. They can only subtract.

mod assumer;
mod callers;
mod condition;
mod exposure;
mod pattern;
mod provider;
#[cfg(test)]
mod tests;
mod trustee;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub(crate) use assumer::{Assumer, AssumerKind};
pub(crate) use callers::Callers;
pub(crate) use trustee::Trustee;

use self::callers::{PRINCIPAL_ARN, Place};
use super::{Access, Existence};
use crate::model::{AccountId, Cluster, Confidence, Principal, PrincipalKind, Reading, Snapshot};
use crate::parse::trust_policy::{self, PolicyError};

/// Past this many roles behind one, the rest is unknown.
const MAX_ROLES: usize = 1_000;

/// Why it is not known who can assume a role.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TrustUnknown {
    #[error("the IAM of account {0} was not read")]
    IamUnread(AccountId),
    #[error("the snapshot has no trust policy for it; scan again")]
    NotCollected,
    #[error("its trust policy is not understood: {0}")]
    NotUnderstood(PolicyError),
    #[error("more than {MAX_ROLES} roles lead to it")]
    TooMany,
}

/// The trust policies of a fleet.
#[derive(Clone, Copy)]
pub(crate) struct Trust<'a> {
    fleet: &'a Snapshot,
    /// Whether a pattern for roles in any account is matched against every account's.
    is_exhaustive: bool,
}

/// A role from which the mapped role can be reached.
#[derive(Debug, Clone)]
pub(crate) struct Hop {
    pub role: Principal,
    /// This role, then each that is assumed next, without the mapped role. Empty for that one.
    pub via: Vec<Principal>,
    /// What is undecided on the way from it to the mapped role.
    pub conditions: Vec<String>,
    pub trustees: Result<Vec<Trustee>, TrustUnknown>,
}

impl<'a> Trust<'a> {
    /// For rules, which run on each cluster and cannot afford to search every account.
    pub(crate) fn new(fleet: &'a Snapshot) -> Self {
        Self { fleet, is_exhaustive: false }
    }

    pub(crate) fn exhaustive(fleet: &'a Snapshot) -> Self {
        Self { fleet, is_exhaustive: true }
    }

    fn place(self, role: &'a Principal) -> Place<'a> {
        Place { role, organization: self.fleet.organization.as_ref().and_then(Reading::value) }
    }

    /// As IAM spells it, if IAM was read.
    pub(crate) fn true_arn(self, principal: Principal) -> Principal {
        match Existence::of(&principal, None, self.fleet) {
            Existence::Exists(real) => real.arn,
            _ => principal,
        }
    }

    /// Whom the role's own policy admits. Nobody can assume a user or a deleted role.
    pub(crate) fn trustees(self, role: &Principal) -> Result<Vec<Trustee>, TrustUnknown> {
        if role.kind != PrincipalKind::Role {
            return Ok(Vec::new());
        }
        let account = self.fleet.accounts.get(&role.account);
        let iam = account.and_then(|it| it.iam.current().ok().flatten());
        let iam = iam.ok_or(TrustUnknown::IamUnread(role.account))?;
        let Some(text) = iam.trust_policy(role) else {
            return iam.by_name(role).map_or(Ok(Vec::new()), |_| Err(TrustUnknown::NotCollected));
        };
        let statements = trust_policy::parse(text).map_err(TrustUnknown::NotUnderstood)?;
        Ok(trustee::trustees(&statements, self.place(role), &|it| self.true_arn(it)))
    }

    /// The role itself, then each role that leads to it, nearest first.
    pub(crate) fn behind(self, mapped: &Principal) -> Vec<Hop> {
        let mapped = self.true_arn(mapped.clone());
        let mut seen = BTreeSet::from([mapped.key()]);
        let mut queue = VecDeque::from([(mapped, Vec::new(), Vec::new())]);
        let mut hops = Vec::new();
        while let Some((role, via, conditions)) = queue.pop_front() {
            let mut trustees = if hops.len() < MAX_ROLES {
                self.trustees(&role)
            } else {
                Err(TrustUnknown::TooMany)
            };
            if let Ok(trustees) = &mut trustees {
                let matched = trustees.iter().flat_map(|it| self.matched_by(it, &role));
                trustees.extend(matched.collect::<Vec<_>>());
            }
            for trustee in trustees.iter().flatten() {
                let Some(next) = trustee.principal(&role.partition) else { continue };
                if next.kind == PrincipalKind::Role && seen.insert(next.key()) {
                    let undecided = trustee.undecided().into_iter();
                    let undecided = undecided.map(|it| format!("to assume {}: {it}", role.short()));
                    let via = std::iter::once(next.clone()).chain(via.iter().cloned()).collect();
                    queue.push_back((
                        next,
                        via,
                        undecided.chain(conditions.iter().cloned()).collect(),
                    ));
                }
            }
            hops.push(Hop { role, via, conditions, trustees });
        }
        hops
    }

    /// The other direction: `callers`, and every scanned role that they may assume, nearest first.
    /// `is_start` picks more roles to start from.
    pub(crate) fn assumable_from(
        self,
        callers: &[Principal],
        is_start: impl Fn(&Trustee, &Principal) -> bool,
    ) -> Vec<Principal> {
        let mut reached = callers.to_vec();
        let mut by_account = BTreeMap::<_, Vec<_>>::new();
        let listings = self.fleet.accounts.values().filter_map(|account| account.iam.value());
        for role in listings.flat_map(|iam| iam.matching(|_| true)) {
            for trustee in self.trustees(&role).into_iter().flatten() {
                if let Callers::Iam { account, .. } = trustee.callers {
                    by_account.entry(account).or_default().push((trustee, role.clone()));
                } else if is_start(&trustee, &role) {
                    reached.push(role.clone());
                }
            }
        }
        let mut seen = BTreeSet::new();
        reached.retain(|it| seen.insert(it.key()));
        let mut next = 0;
        while let Some(from) = reached.get(next) {
            let (account, caller) = (from.account, Callers::from(from));
            for trusted in [Some(account), None] {
                let Some(trustees) = by_account.get_mut(&trusted) else { continue };
                let admitting = trustees.extract_if(.., |(it, role)| {
                    it.callers.covers(&caller)
                        && self.limited_to(it, caller.clone(), role).is_some()
                });
                reached.extend(admitting.map(|(_, role)| role).filter(|it| seen.insert(it.key())));
            }
            next += 1;
        }
        reached
    }

    /// Those that any cluster maps, or that lead to a mapped role.
    pub(crate) fn identity_center_roles(self) -> Vec<Principal> {
        let mut mapped = BTreeSet::new();
        for access in
            self.fleet.clusters.iter().filter_map(|it| Access::resolve(it, self.fleet).ok())
        {
            mapped.extend(access.working().map(|(who, _)| who.true_arn().clone()));
        }
        // The log also shows those of an aws-auth that is unread.
        let logs = self.fleet.clusters.iter().filter_map(Cluster::sign_in_log);
        mapped.extend(logs.flat_map(|log| log.callers.values()).map(|last| last.caller.clone()));
        let roles = mapped.iter().flat_map(|role| self.behind(role)).map(|hop| hop.role);
        roles
            .filter(Principal::is_of_identity_center)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// The accounts whose IAM says something about who can get in to the clusters. Reading one
    /// may show more.
    pub(crate) fn accounts_involved(self) -> BTreeSet<AccountId> {
        let mut mapped = BTreeSet::new();
        for cluster in &self.fleet.clusters {
            let callers = cluster.sign_in_log().into_iter().flat_map(|log| log.callers.values());
            mapped.extend(callers.map(|last| last.caller.clone()));
            if let Ok(access) = Access::resolve(cluster, self.fleet) {
                mapped.extend(access.principals().map(|who| who.principal.clone()));
                mapped.extend(access.mapped_accounts());
            }
        }
        let hops = mapped.iter().flat_map(|role| self.behind(role));
        let trustees = hops.flat_map(|hop| hop.trustees.unwrap_or_default());
        let trusted = trustees.filter_map(|it| match it.callers {
            // A whole account is never listed.
            Callers::Iam { account, resource } if resource != "*" || !it.requires.is_empty() => {
                account
            }
            _ => None,
        });
        trusted.chain(mapped.iter().map(|it| it.account)).collect()
    }

    /// The roles and users that a pattern matches today. A whole account is never listed.
    fn matched_by(self, trustee: &Trustee, role: &Principal) -> Vec<Trustee> {
        let Callers::Iam { account, resource } = &trustee.callers else { return Vec::new() };
        let has_pattern = !pattern::covers(resource, "role/*")
            || trustee.requires.iter().any(|it| it.has_key(PRINCIPAL_ARN) && !it.is_negated);
        if !has_pattern || (account.is_some() && pattern::is_exact(resource)) {
            return Vec::new();
        }
        let accounts = match account {
            Some(id) => self.fleet.accounts.range(id..=id),
            None if self.is_exhaustive => self.fleet.accounts.range::<AccountId, _>(..),
            None => return Vec::new(),
        };
        let pattern = trustee.callers.arn(&role.partition).unwrap_or_default();
        let pattern = wildmatch::WildMatch::new(&pattern);
        let listings = accounts.filter_map(|(_, account)| account.iam.value());
        let matching = listings.flat_map(|iam| iam.matching(|arn| pattern.matches(arn)));
        matching.filter_map(|it| self.limited_to(trustee, &it, role)).collect()
    }

    /// What a trustee of `role` says of one caller. `None` if it does not admit that caller.
    pub(crate) fn limited_to(
        self,
        trustee: &Trustee,
        caller: impl Into<Callers>,
        role: &Principal,
    ) -> Option<Trustee> {
        trustee.limited_to(caller.into(), self.place(role))
    }

    /// Why a trustee of `role` is too broad for an admin role. `is_external` judges an account.
    pub(crate) fn excess(
        self,
        trustee: &Trustee,
        role: &Principal,
        is_external: impl Fn(AccountId) -> Option<Confidence>,
    ) -> Option<(String, Confidence)> {
        let place = self.place(role);
        match &trustee.callers {
            _ if trustee.admits_strangers().is_some() => None,
            Callers::Iam { account: Some(account), .. } => {
                let confidence =
                    is_external(*account).filter(|_| trustee.organizations().is_none());
                Some((format!("the external account {account}"), confidence?))
            }
            Callers::Iam { account: None, .. } => {
                let own = place.organization?.id.as_deref()?;
                let mut ids =
                    trustee.organizations()?.into_iter().filter_map(|it| it.split('/').next());
                let other = ids.find(|id| *id != own && id.starts_with("o-"))?;
                Some((format!("the external organization {other}"), Confidence::High))
            }
            _ => trustee.breadth(place).map(|(what, confidence)| (what.to_owned(), confidence)),
        }
    }
}

/// Callers that a trust policy admits, and an earlier one did not.
pub(crate) struct Admitted {
    pub trustee: Trustee,
    /// If the earlier policy had them too, its conditions that are gone.
    pub dropped: Vec<String>,
}

/// `None` if `after` is not understood. It takes nothing from a scan, so that scans of different
/// scopes agree.
pub(crate) fn newly_admitted(role: &Principal, before: &str, after: &str) -> Option<Vec<Admitted>> {
    let place = Place { role, organization: None };
    let trustees =
        |text| Some(trustee::trustees(&trust_policy::parse(text).ok()?, place, &|it| it));
    let before = trustees(before).unwrap_or_default();
    let added =
        trustees(after)?.into_iter().filter(|new| !before.iter().any(|old| old.covers(new, place)));
    let admitted = |trustee: Trustee| {
        let earlier = before.iter().find_map(|old| old.limited_to(trustee.callers.clone(), place));
        let mut dropped = earlier.map(|old| old.conditions()).unwrap_or_default();
        dropped.retain(|condition| !trustee.conditions().contains(condition));
        Admitted { trustee, dropped }
    };
    Some(added.map(admitted).collect())
}

impl Trustee {
    /// The one role or user that it is about, if it is about one.
    pub(crate) fn principal(&self, partition: &str) -> Option<Principal> {
        self.callers.arn(partition).filter(|arn| pattern::is_exact(arn))?.parse().ok()
    }

    /// Its conditions, and the policies of a named caller, which are not read.
    pub(crate) fn undecided(&self) -> Vec<String> {
        let own = match &self.callers {
            Callers::Iam { account: Some(account), resource }
                if self.is_delegated && resource != "*" =>
            {
                Some(format!("if its policies in account {account} allow it"))
            }
            _ => None,
        };
        self.conditions().into_iter().chain(own).collect()
    }
}
