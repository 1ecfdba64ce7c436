//! Works out whom one trust policy admits: the principals of its Allow statements, without those
//! that a condition or a Deny rules out.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::budget::{Budget, Size};
use super::callers::{
    Callers, PRINCIPAL_ACCOUNT, PRINCIPAL_ORG, PRINCIPAL_ORG_PATHS, PolicyContext,
};
use super::statement::{Deny, Named, actions_of, conditions_of, named_by, services_of};
use crate::access::iam::condition::KeyValue;
use crate::access::iam::pattern::is_exact;
use crate::access::permissions::Decision;
use crate::model::Principal;
use crate::parse::iam_policy::{Condition, Statement};

/// The cost of one more trustee, apart from its conditions. Every search has to visit it.
const TRUSTEE_COST: usize = 10_000;
/// A Deny is turned into alternatives only while a trustee has at most this many.
const MOST_ALTERNATIVES: usize = 8;

/// Callers that a trust policy admits, if the conditions that could not be decided hold.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Trustee {
    pub callers: Callers,
    /// The undecided conditions, all of which must hold.
    pub(super) requires: Vec<Condition>,
    /// The undecided Deny statements. Each applies if all of its conditions hold.
    pub(super) unless: Vec<Vec<Condition>>,
    /// Whether the caller also needs permission from the policies in its own account.
    pub is_delegated: bool,
    /// Whether the caller's permissions boundary must allow the call, even if it is not delegated.
    pub(in crate::access) is_bounded: bool,
}

/// Returns the trustees of a policy. `true_arn` adds a role's path, which a session's ARN lacks.
pub(super) fn trustees(
    statements: &[Statement],
    context: PolicyContext<'_>,
    true_arn: &impl Fn(Principal) -> Principal,
) -> Vec<Trustee> {
    let (allows, denies): (Vec<_>, Vec<_>) =
        statements.iter().partition(|statement| statement.is_allow);
    let denies: Vec<_> = denies.iter().map(|deny| Deny::new(deny, context, true_arn)).collect();
    let budget = Budget::new();
    let mut found = Vec::new();
    let mut positions = HashMap::<Callers, Vec<usize>>::new();
    for allow in allows {
        let actions = actions_of(allow);
        let conditions = conditions_of(allow, context);
        let named = allow.principals.iter().flat_map(|principal| named_by(principal, true_arn));
        let named = named.chain(services_of(allow).map(|service| service as Named<'_>));
        for named in named.filter(|named| actions.contains(&named.callers.action())).unique() {
            let is_whole_account = matches!(
                &named.callers,
                Callers::Iam { account: Some(_), resource } if resource == "*"
            );
            let trustee = Trustee {
                requires: conditions.iter().cloned().chain(named.session_name()).collect(),
                unless: denies
                    .iter()
                    .flat_map(|deny| deny.denials(&named.callers))
                    .cloned()
                    .collect(),
                is_delegated: is_whole_account,
                is_bounded: named.is_whole_role(),
                callers: named.callers,
            };
            for trustee in trustee.narrowed(context, &budget) {
                let alike = positions.entry(trustee.callers.clone()).or_default();
                if !alike.iter().any(|&position| found[position] == trustee) {
                    alike.push(found.len());
                    found.push(trustee);
                }
            }
        }
    }
    found
}

impl Trustee {
    /// Splits the trustee by its conditions on who the caller is, and drops the conditions that
    /// this decides.
    fn narrowed(self, context: PolicyContext<'_>, budget: &Budget) -> Vec<Self> {
        let whole = self.limited_to(self.callers.clone(), context);
        let divide = |whole: Self| match whole.subsets(&context.role.partition, budget) {
            Some(all) => all.into_iter().filter_map(|it| whole.limited_to(it, context)).collect(),
            None => vec![whole],
        };
        whole.into_iter().flat_map(Self::without_exceptions).flat_map(divide).collect()
    }

    /// "Deny unless X or Y" admits the same callers as "allow if X" and "allow if Y" together.
    fn without_exceptions(mut self) -> Vec<Self> {
        let denials = std::mem::take(&mut self.unless);
        let mut all = vec![self];
        for denial in denials {
            let exceptions: Option<Vec<_>> =
                denial.iter().map(Condition::without_negation).collect();
            match exceptions.filter(|it| it.len() * all.len() <= MOST_ALTERNATIVES).as_deref() {
                Some([only]) => all.iter_mut().for_each(|it| it.requires.push(only.clone())),
                Some(several) => {
                    let pairs = all.into_iter().cartesian_product(several);
                    let require = |(mut trustee, exception): (Self, &Condition)| {
                        trustee.requires.push(exception.clone());
                        trustee
                    };
                    all = pairs.map(require).collect();
                }
                None => all.iter_mut().for_each(|it| it.unless.push(denial.clone())),
            }
        }
        all
    }

    /// Divides the callers by each condition on who they are. A condition that the budget cannot
    /// pay for divides nothing, and so stays undecided. Returns `None` if none divides them.
    fn subsets(&self, partition: &str, budget: &Budget) -> Option<Vec<Callers>> {
        let mut conditions: Vec<_> =
            self.requires.iter().filter(|condition| self.callers.is_identity(condition)).collect();
        if conditions.is_empty() {
            return None;
        }
        // Accounts go first, because each account must be checked for being external.
        conditions.sort_by_key(|condition| !condition.has_key(PRINCIPAL_ACCOUNT));
        let size = self.size();
        let mut subsets = vec![self.callers.clone()];
        let mut cost_of_subsets = None;
        for condition in conditions {
            let values = Size::of_conditions([condition]);
            if !budget.spend(subsets.iter().map(|callers| values.times(callers.into())).sum()) {
                continue;
            }
            let narrow = |callers: &Callers| {
                callers.narrowed_by(condition, partition).unwrap_or_else(|| vec![callers.clone()])
            };
            let mut cost = 0;
            let is_affordable = |callers: &Callers| {
                cost += TRUSTEE_COST + size.times(callers.into());
                budget.has(cost)
            };
            let narrower =
                subsets.iter().flat_map(narrow).unique().take_while(is_affordable).collect();
            if budget.has(cost) {
                (subsets, cost_of_subsets) = (narrower, Some(cost));
            }
        }
        budget.spend_up_to(cost_of_subsets?);
        Some(subsets)
    }

    /// Returns the size of the undecided conditions.
    pub(super) fn size(&self) -> Size {
        Size::of_conditions(self.requires.iter().chain(self.unless.iter().flatten()))
    }

    /// Narrows the trustee to some of its callers. Returns `None` if it does not admit them.
    pub(super) fn limited_to(&self, callers: Callers, context: PolicyContext<'_>) -> Option<Self> {
        if !self.callers.covers(&callers) {
            return None;
        }
        let own = Some(context.role.account);
        let is_foreign = matches!(callers, Callers::Iam { account, .. } if account != own);
        let rest = self.decided_by(|condition| callers.value_of(condition, context))?;
        Some(Self { callers, is_delegated: self.delegates_to_account() || is_foreign, ..rest })
    }

    /// Drops the conditions that can be decided from what `value_of` says their keys hold. Returns
    /// `None` if they keep the callers out.
    pub(in crate::access) fn decided_by(
        &self,
        value_of: impl Fn(&Condition) -> KeyValue,
    ) -> Option<Self> {
        let requires = undecided_among(&self.requires, &value_of)?;
        let mut unless = Vec::new();
        for denial in &self.unless {
            match undecided_among(denial, &value_of) {
                Some(undecided) if undecided.is_empty() => return None,
                undecided => unless.extend(undecided),
            }
        }
        Some(Self { callers: self.callers.clone(), requires, unless, ..*self })
    }

    /// Whether every caller needs permission from its own account. That is not so for the principal
    /// `*`, where callers in the role's own account need none.
    pub(crate) fn delegates_to_account(&self) -> bool {
        self.is_delegated && !matches!(self.callers, Callers::Iam { account: None, .. })
    }

    /// Returns the role or user, if the trustee is exactly one.
    pub(crate) fn principal(&self, partition: &str) -> Option<Principal> {
        self.callers.arn(partition).filter(|arn| is_exact(arn))?.parse().ok()
    }

    /// Describes what must still hold for the callers to get in: the undecided conditions and, for
    /// a named caller, its own policies.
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

    /// Describes each condition that could not be decided.
    pub(crate) fn conditions(&self) -> Vec<String> {
        let unless = |denial: &Vec<Condition>| format!("unless {}", denial.iter().join(" and "));
        let requires = self.requires.iter().map(|condition| format!("if {condition}"));
        requires.chain(self.unless.iter().map(unless)).collect()
    }

    /// Whether the callers certainly get in. A condition on the audience is no obstacle, because a
    /// pipeline or pod can ask for any audience.
    pub(crate) fn is_certain(&self) -> bool {
        let is_audience =
            |condition| self.callers.claim(condition).is_some_and(|claim| claim == "aud");
        !self.is_delegated && self.unless.is_empty() && self.requires.iter().all(is_audience)
    }

    /// Returns the organization IDs or paths that the caller must be in one of, if a condition
    /// requires that.
    pub(in crate::access) fn organizations(&self) -> Option<Vec<&str>> {
        let is_about_organization = |condition: &Condition| {
            condition.has_key(PRINCIPAL_ORG) || condition.has_key(PRINCIPAL_ORG_PATHS)
        };
        let is_one = |path: &str| path.split('/').next().is_some_and(is_exact);
        let limit = self.enforced(is_about_organization).find(|limit| limit.allows_only(is_one))?;
        Some(limit.values.iter().map(String::as_str).collect())
    }

    /// Returns the required conditions on the wanted keys that a caller cannot escape by lacking
    /// the key. Another condition on the same key, such as `Null`, may be what refuses that caller.
    pub(super) fn enforced(
        &self,
        has_wanted_key: impl Fn(&Condition) -> bool,
    ) -> impl Iterator<Item = &Condition> {
        let wanted: Vec<_> =
            self.requires.iter().filter(|condition| has_wanted_key(condition)).collect();
        let required = wanted.iter().copied().filter(|condition| !condition.holds_if_absent());
        let denied = self.unless.iter().filter_map(|denial| denial.iter().exactly_one().ok());
        let denied = denied.filter(|denial| has_wanted_key(denial) && denial.holds_if_absent());
        let keys: HashSet<_> =
            required.chain(denied).map(|condition| condition.key.to_lowercase()).collect();
        wanted.into_iter().filter(move |condition| keys.contains(&condition.key.to_lowercase()))
    }
}

/// Returns the conditions that cannot be decided for the callers, or `None` if one of them fails.
fn undecided_among(
    conditions: &[Condition],
    value_of: impl Fn(&Condition) -> KeyValue,
) -> Option<Vec<Condition>> {
    let mut undecided = Vec::new();
    for condition in conditions {
        match condition.decide(&value_of(condition)) {
            Decision::No => return None,
            Decision::Unknown => undecided.push(condition.clone()),
            Decision::Yes => {}
        }
    }
    undecided.shrink_to_fit();
    Some(undecided)
}
