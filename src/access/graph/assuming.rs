//! Decides who can assume a role, from its trust policy and the caller's own policies together.

use std::sync::Arc;

use itertools::Itertools;

use super::callers::{CallerSet, Candidate, Member, Members, RoleCallers, RoleClass};
use super::fleet::Graph;
use super::means::{Means, Way};
use crate::access::Decision;
use crate::access::iam::pattern::compare_resource;
use crate::access::iam::{Action, Caller, Holder, Needs, Request, Tags, Verdict};
use crate::access::memo::Memo;
use crate::access::trust::{Callers, PatternTrustee, TrustPolicy, Trustee};
use crate::model::Principal;

impl Graph<'_> {
    /// Decides whether a role or user can assume `role`. `trustee` is narrowed to that caller.
    pub(super) fn assumption(
        &self,
        trustee: &Trustee,
        caller: &Principal,
        role: &Principal,
    ) -> Verdict {
        match self.policies.caller(caller) {
            Some(caller) => self.assumption_by(trustee, &caller, role),
            None => Verdict::YES.doubting(trustee.undecided()),
        }
    }

    fn assumption_by(&self, trustee: &Trustee, caller: &Caller, role: &Principal) -> Verdict {
        let Some(rest) = trustee.decided_by(|condition| caller.known_value(&condition.key)) else {
            let reasons = vec!["a condition of the trust policy refuses it".to_owned()];
            return Verdict { reasons, ..Verdict::NO };
        };
        let needs = match trustee {
            Trustee { is_delegated: true, .. } => Needs::Everything,
            Trustee { is_bounded: true, .. } => Needs::Boundary,
            _ => Needs::Nothing,
        };
        let request = Request::about(Action::AssumeRole, role, self.policies.tags_of(role));
        caller.allows(&Request { needs, ..request }).doubting(rest.conditions())
    }

    /// Lists who can assume the role with a permission of their own. That leaves out the
    /// administrators of a whole organization's accounts.
    pub(super) fn ways_to_assume(&self, role: &Principal) -> Arc<[Way]> {
        self.edges.assumptions.get(role, || {
            let policy = self.trust.policy(role);
            let callers = self.callers(&policy);
            let members = callers.sets.iter().flat_map(|set| {
                set.all.iter().filter(|member| !(member.is_administrator && set.is_everywhere()))
            });
            let named = policy.named.iter().map(|(.., caller)| caller);
            let all = named.chain(members.map(|member| &member.caller));
            let others = all.filter(|caller| **caller != policy.role).unique();
            let holders = others.filter_map(|caller| self.policies.holder(caller));
            holders.filter_map(|holder| self.by_identity_policy(&holder, &policy)).collect()
        })
    }

    /// Finds how the holder can assume the role with a permission of its own.
    pub(super) fn by_identity_policy(&self, holder: &Holder, role: &TrustPolicy) -> Option<Way> {
        let trustees = role.known_trustees().iter();
        let trustees =
            trustees.filter_map(|it| self.trust.limited_to(it, &holder.caller.arn, &role.role));
        let delegated: Vec<_> = trustees.filter(|trustee| trustee.is_delegated).collect();
        Way::of(holder, |caller| {
            let verdicts = delegated.iter().map(|it| self.assumption_by(it, caller, &role.role));
            Means::new(Verdict::best(verdicts), || format!("assume {}", role.role.short()))
        })
    }

    pub(super) fn callers(&self, policy: &TrustPolicy) -> Arc<RoleCallers> {
        let (role, trustees) = (&policy.role, policy.known_trustees());
        self.edges.callers.get(role, || {
            let named = policy.named.iter();
            let named = named.map(|(at, _, caller)| self.assumption(&trustees[*at], caller, role));
            let sets = policy.patterns.iter();
            Arc::new(RoleCallers {
                named: named.map(Arc::new).collect(),
                sets: sets.map(|set| self.members(&trustees[set.position], set, role)).collect(),
            })
        })
    }

    /// Returns `None` unless the set admits this caller, which the scan did not list.
    pub(super) fn as_member(&self, set: &Members, caller: &Principal) -> Option<Member> {
        let candidate =
            self.candidate(&set.trustee, set.is_delegated, caller.clone(), &set.role)?;
        self.member(&candidate, set.is_whole_account, &set.role)
    }

    fn members(
        &self,
        trustee: &Trustee,
        pattern: &PatternTrustee,
        role: &Principal,
    ) -> Arc<Members> {
        let &PatternTrustee { account, is_delegated, is_whole_account, .. } = pattern;
        let key = (trustee.clone(), account, is_delegated, role.partition.clone());
        let set = self.edges.sets.get(&key, || Arc::new(self.caller_set(trustee, pattern, role)));
        set.members.get(&self.class_of(role, &set), || {
            let all = set
                .candidates
                .iter()
                .filter_map(|it| self.member(it, is_whole_account, role))
                .collect();
            let (trustee, role) = (trustee.clone(), role.clone());
            Arc::new(Members { trustee, role, account, is_delegated, is_whole_account, all })
        })
    }

    fn caller_set(
        &self,
        trustee: &Trustee,
        pattern: &PatternTrustee,
        role: &Principal,
    ) -> CallerSet {
        let callers = match &trustee.callers {
            _ if pattern.is_whole_account => {
                let accounts = self.fleet.accounts.keys().copied();
                let accounts = accounts.filter(|id| pattern.account.is_none_or(|only| only == *id));
                let holders = accounts.flat_map(|account| self.policies.holders(account));
                let holders = holders.filter(|holder| holder.may(Action::AssumeRole));
                holders.map(|holder| holder.caller.arn.clone()).collect()
            }
            Callers::Iam { resource, .. } => self.trust.matching(pattern.account, resource),
            _ => Vec::new(),
        };
        // Only AWS can use a service-linked role.
        let usable = (callers.into_iter())
            .filter(|caller| caller.partition == role.partition && !caller.has_service_path());
        let candidates: Vec<_> = usable
            .filter_map(|it| self.candidate(trustee, pattern.is_delegated, it, role))
            .collect();
        let (mut patterns, mut tests_resource) = (Vec::new(), false);
        for caller in candidates.iter().filter_map(|it| self.policies.caller(&it.caller)) {
            patterns.extend(caller.resource_patterns(Action::AssumeRole));
            tests_resource |= caller.tests_resource();
        }
        let patterns = patterns.into_iter().sorted().dedup().collect();
        CallerSet { candidates, patterns, tests_resource, members: Memo::default() }
    }

    fn candidate(
        &self,
        trustee: &Trustee,
        is_delegated: bool,
        caller: Principal,
        role: &Principal,
    ) -> Option<Candidate> {
        let mut trustee = self.trust.limited_to(trustee, &caller, role)?;
        trustee.is_delegated = is_delegated;
        let holder = self.policies.holder(&caller);
        let has_no_policy = holder.is_none() && self.policies.has_read(caller.account);
        (!(is_delegated && has_no_policy)).then_some(Candidate { caller, trustee, holder })
    }

    fn class_of(&self, role: &Principal, set: &CallerSet) -> RoleClass {
        let arn = role.to_string();
        let matches =
            set.patterns.iter().map(|pattern| compare_resource(pattern, &arn)).enumerate();
        let matches = matches.filter(|(_, decision)| *decision != Decision::No);
        let tags = match self.policies.tags_of(role) {
            Tags::Known(tags) if set.tests_resource => Some(tags.clone()),
            _ => None,
        };
        RoleClass {
            patterns: matches.map(|(at, decision)| (at, decision == Decision::Yes)).collect(),
            account_and_tags: set.tests_resource.then_some((role.account, tags)),
        }
    }

    fn member(
        &self,
        candidate: &Candidate,
        is_whole_account: bool,
        role: &Principal,
    ) -> Option<Member> {
        let Candidate { caller, trustee, holder } = candidate;
        let (verdict, is_administrator) = match holder.as_ref().filter(|_| is_whole_account) {
            Some(holder) => {
                let find =
                    |it: &Caller| Means::new(self.assumption_by(trustee, it, role), String::new);
                let way = Way::of(holder, find)?;
                (Arc::unwrap_or_clone(way.means).verdict, way.is_administrator)
            }
            None => (self.assumption(trustee, caller, role), false),
        };
        let verdict = Arc::new(Some(verdict).filter(|verdict| !verdict.is_no())?);
        Some(Member { key: caller.key(), caller: caller.clone(), verdict, is_administrator })
    }
}
