//! Tracks whether a cluster that once admitted the auditor still does.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Observation, Timeline};
use crate::access::Via;
use crate::model::{Principal, PrincipalKey, Refusal, SignIn};

/// If no scan has signed in as a role for this long, the role is no longer taken to be the
/// auditor's.
const UNUSED_AFTER: SignedDuration = SignedDuration::from_hours(14 * 24);

/// The last time that a cluster admitted one caller. Each caller has its own record, because a scan
/// by hand may share the state and use a role that never had access.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Admission {
    pub caller: Principal,
    pub admitted_at: Timestamp,
    /// How the caller was mapped. This is `None` if no source that was read maps the caller, as for
    /// a cluster's creator.
    pub via: Option<Via>,
    /// The revision of aws-auth when the caller was last admitted.
    pub revision: Option<u32>,
    tried_at: Timestamp,
    /// How the caller is refused now, and the time of the first scan that was refused.
    pub refusal: Option<(Refusal, Timestamp)>,
}

pub(super) fn observe_sign_in(
    admissions: &mut BTreeMap<PrincipalKey, Admission>,
    timeline: &mut Timeline,
    seen: Observation<'_>,
) {
    let current_caller = seen.cluster.probe.sign_in.as_ref().map(|sign_in| &sign_in.caller);
    admissions.retain(|_, admission| {
        seen.at.duration_since(admission.tried_at) < UNUSED_AFTER
            || Some(&admission.caller) == current_caller
    });
    let Some(SignIn { caller, refusal }) = &seen.cluster.probe.sign_in else { return };
    let key = caller.key();
    let note = match (refusal, admissions.get_mut(&key)) {
        (Some(_), None) => None,
        (Some(refusal), Some(known)) => {
            let since = known.refusal.map(|(_, since)| since);
            known.tried_at = seen.at;
            known.refusal = Some((*refusal, since.unwrap_or(seen.at)));
            since.is_none().then(|| format!("the auditor is locked out as {caller} ({refusal})"))
        }
        (None, known) => {
            let effective = seen.access.get(&key).and_then(|who| who.effective.as_ref());
            let was_refused = known.as_ref().is_some_and(|known| known.refusal.is_some());
            let admission = Admission {
                caller: caller.clone(),
                admitted_at: seen.at,
                via: effective.map(|effective| effective.via).or(known.and_then(|known| known.via)),
                revision: timeline.revisions.last().map(|revision| revision.number),
                tried_at: seen.at,
                refusal: None,
            };
            admissions.insert(key, admission);
            was_refused.then(|| format!("the auditor is admitted again as {caller}"))
        }
    };
    if let Some(note) = note {
        timeline.record_routine(seen.at, &note);
    }
}
