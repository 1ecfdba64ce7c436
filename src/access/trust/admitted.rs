//! Compares two versions of a trust policy.

use super::callers::PolicyContext;
use super::trustee::{self, Trustee};
use crate::model::Principal;
use crate::parse::trust_policy;

/// Callers that a trust policy admits, and an earlier one did not.
pub(crate) struct Admitted {
    pub trustee: Trustee,
    /// The conditions that the earlier policy put on these callers and the new one does not.
    pub dropped: Vec<String>,
}

/// Returns the callers that `after` admits and `before` did not, or `None` if `after` is not
/// understood. This uses no data from a scan, so that scans of different scopes agree.
pub(crate) fn newly_admitted(role: &Principal, before: &str, after: &str) -> Option<Vec<Admitted>> {
    let context = PolicyContext { role, organization: None };
    let trustees =
        |text| Some(trustee::trustees(&trust_policy::parse(text).ok()?, context, &|named| named));
    let before = trustees(before).unwrap_or_default();
    let added = trustees(after)?
        .into_iter()
        .filter(|new| !before.iter().any(|old| old.covers(new, context)));
    let admitted = |trustee: Trustee| {
        let earlier =
            before.iter().find_map(|old| old.limited_to(trustee.callers.clone(), context));
        let mut dropped = earlier.map(|old| old.conditions()).unwrap_or_default();
        dropped.retain(|condition| !trustee.conditions().contains(condition));
        Admitted { trustee, dropped }
    };
    Some(added.map(admitted).collect())
}
