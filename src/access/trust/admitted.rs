//! Compares two versions of a trust policy.

use itertools::Itertools;

use super::budget::{Budget, Size};
use super::callers::{Callers, PolicyContext};
use super::statement::for_tagging;
use super::trustee::{self, Trustee};
use crate::model::{Organization, Principal};
use crate::parse::iam_policy;

/// Callers that a trust policy admits, and an earlier one did not.
pub(crate) struct Admitted {
    pub trustee: Trustee,
    /// The conditions that the earlier policy put on these callers and the new one does not.
    pub dropped: Vec<String>,
}

/// Returns the callers that `after` admits and `before` did not, or `None` if `after` is not
/// understood. When in doubt, callers count as newly admitted.
///
/// `organization` only shows that an account was admitted before as a member of an organization.
pub(crate) fn newly_admitted(
    role: &Principal,
    before: &str,
    after: &str,
    organization: Option<&Organization>,
) -> Option<Vec<Admitted>> {
    let alone = PolicyContext { role, organization: None };
    let in_organization = PolicyContext { role, organization };
    let after = trustees_of(after, alone)?;
    let mut members =
        organization.and_then(|_| trustees_of(before, in_organization)).unwrap_or_default();
    members.retain(is_whole_organization);
    let before = trustees_of(before, alone).unwrap_or_default();
    let by_callers = before.iter().into_group_map_by(|old| &old.callers);
    let mut comparer = Comparer { budget: Budget::new(), last: None };
    let admitted = |new: Trustee| {
        let same = by_callers.get(&new.callers).map(Vec::as_slice).unwrap_or_default();
        if same.contains(&&new) {
            return None;
        }
        let others = before.iter().filter(|old| old.callers != new.callers);
        let earlier = same.iter().copied().chain(others).map(|old| (old, alone));
        let earlier = earlier.chain(members.iter().map(|old| (old, in_organization)));
        let dropped = comparer.dropped_for(&new, earlier)?;
        Some(Admitted { trustee: new, dropped })
    };
    Some(after.into_iter().filter_map(admitted).collect())
}

/// Whether the policy admits accounts for being in an organization. Only then does
/// [`newly_admitted`] need the organization to compare it with a later policy.
pub(crate) fn trusts_an_organization(role: &Principal, policy: &str) -> bool {
    // Every scan asks this of every mapped role, so most policies are not parsed.
    policy.to_lowercase().contains("principalorg")
        && trustees_of(policy, PolicyContext { role, organization: None })
            .is_some_and(|trustees| trustees.iter().any(is_whole_organization))
}

fn is_whole_organization(trustee: &Trustee) -> bool {
    matches!(trustee.callers, Callers::Iam { account: None, .. })
        && trustee.organizations().is_some()
}

fn trustees_of(policy: &str, context: PolicyContext<'_>) -> Option<Vec<Trustee>> {
    let statements = iam_policy::parse_trust(policy).ok()?;
    let mut trustees = trustee::trustees(&statements, context, &|named| named);
    if trustees.iter().any(Trustee::is_pod_identity) {
        let tagging = trustee::trustees(&for_tagging(statements), context, &|named| named);
        if !tagging.iter().any(Trustee::is_pod_identity) {
            let pods = trustees.iter_mut().filter(|trustee| trustee.is_pod_identity());
            pods.for_each(Trustee::require_untagged_pods);
        }
    }
    Some(trustees)
}

/// Compares new trustees with earlier ones, within one budget.
struct Comparer {
    budget: Budget,
    /// The last earlier and new trustee whose conditions were compared, and the result. The
    /// trustees of one statement follow each other, and mostly have the same conditions.
    last: Option<[Trustee; 3]>,
}

impl Comparer {
    /// Returns the conditions that an earlier trustee put on the callers of `new`, and that `new`
    /// lacks. Returns `None` if an earlier trustee admitted every caller that `new` does.
    fn dropped_for<'a>(
        &mut self,
        new: &Trustee,
        earlier: impl Iterator<Item = (&'a Trustee, PolicyContext<'a>)>,
    ) -> Option<Vec<String>> {
        let callers = Size::from(&new.callers);
        let mut first = None;
        for (old, context) in earlier {
            let old = if old.callers == new.callers {
                old.clone()
            } else if !self.budget.spend(callers.times((&old.callers).into())) {
                break;
            } else if !old.callers.covers(&new.callers) {
                continue;
            } else if !self.budget.spend(callers.times(old.size())) {
                break;
            } else {
                let Some(old) = old.limited_to(new.callers.clone(), context) else { continue };
                old
            };
            // Trusting an account does not cover naming one of its roles, because a named role may
            // need no permission of its own.
            let is_as_delegated = new.is_delegated || !old.is_delegated;
            let Some(unmet) = self.unmet(old, new) else { break };
            if is_as_delegated && unmet.requires.is_empty() && unmet.unless.is_empty() {
                return None;
            }
            first.get_or_insert_with(|| unmet.clone());
        }
        let shown = first.filter(|unmet| self.budget.spend(unmet.size().bytes));
        Some(shown.map(|unmet| unmet.conditions()).unwrap_or_default())
    }

    /// Like [`Trustee::beyond`], but does not repeat the last comparison.
    fn unmet(&mut self, old: Trustee, new: &Trustee) -> Option<&Trustee> {
        let is_alike = |one: &Trustee, other: &Trustee| {
            one.requires == other.requires && one.unless == other.unless
        };
        let is_last = |[last_old, last_new, _]: &[Trustee; 3]| {
            is_alike(last_old, &old) && is_alike(last_new, new)
        };
        if !self.last.as_ref().is_some_and(is_last) {
            let unmet = old.beyond(new, &self.budget)?;
            self.last = Some([old, new.clone(), unmet]);
        }
        self.last.as_ref().map(|[.., unmet]| unmet)
    }
}
