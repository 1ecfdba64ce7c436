//! Whether a cluster that once admitted the auditor still does.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Observation, Timeline, Topic};
use crate::access::Via;
use crate::model::{Principal, PrincipalKey, Refusal, SignIn};

/// A role that no scan has called as for this long is no longer the auditor's.
const UNUSED_AFTER: SignedDuration = SignedDuration::from_hours(14 * 24);

/// Kept for each caller, since a scan by hand may share the state and never have had access.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Admission {
    pub caller: Principal,
    pub admitted_at: Timestamp,
    /// `None` if nothing that was read maps it, as for a cluster's creator.
    pub via: Option<Via>,
    /// The revision of aws-auth at that time.
    pub revision: Option<u32>,
    tried_at: Timestamp,
    /// With the scan that first got it.
    pub refusal: Option<(Refusal, Timestamp)>,
}

pub(super) fn observe_sign_in(
    admissions: &mut BTreeMap<PrincipalKey, Admission>,
    timeline: &mut Timeline,
    seen: Observation<'_>,
) {
    admissions.retain(|_, it| {
        seen.at.duration_since(it.tried_at) < UNUSED_AFTER
            || Some(&it.caller) == seen.cluster.probe.sign_in.as_ref().map(|it| &it.caller)
    });
    let Some(SignIn { caller, refusal }) = &seen.cluster.probe.sign_in else { return };
    let key = caller.key();
    let note = match (refusal, admissions.get_mut(&key)) {
        (Some(_), None) => None,
        (Some(refusal), Some(known)) => {
            let since = known.refusal.map(|(_, since)| since);
            (known.tried_at, known.refusal) = (seen.at, Some((*refusal, since.unwrap_or(seen.at))));
            since.is_none().then(|| format!("the auditor is locked out as {caller} ({refusal})"))
        }
        (None, known) => {
            let effective = seen.access.get(&key).and_then(|who| who.effective.as_ref());
            let was_refused = known.as_ref().is_some_and(|it| it.refusal.is_some());
            let admission = Admission {
                caller: caller.clone(),
                admitted_at: seen.at,
                via: effective.map(|it| it.via).or(known.and_then(|it| it.via)),
                revision: timeline.revisions.last().map(|it| it.number),
                tried_at: seen.at,
                refusal: None,
            };
            admissions.insert(key, admission);
            was_refused.then(|| format!("the auditor is admitted again as {caller}"))
        }
    };
    if let Some(note) = note {
        timeline.record(seen.at, Topic::Note, &note);
    }
}
