//! Every conversion of what an earlier release stored.
//!
//! The store and the reader of snapshots call these functions on each object that they open, so
//! the rest of the code sees only today's form. Each conversion leaves a current object as it is.
//! `tests/fixtures/release-*` holds the files that they are tested on.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::cluster::ClusterState;
use super::fleet::FleetState;
use crate::access::Admin;
use crate::drift::changes::{RecordedAccess, RouteToAdmin};
use crate::model::{ClusterArn, Confidence, Gap, Reading, Snapshot, Source, Version, Versioned};
use crate::parse::iam_policy::WITHHELD;

pub(crate) fn cluster_state(state: &mut ClusterState) {
    record_deleted_principals(state);
    if state.rules_version < 3 {
        withhold_external_ids(state);
    }
    let Some(changes) = &mut state.changes else { return };
    // A state from before the logs were replayed has no cursors. They start at its last readings.
    let read_at = |source| state.read_times.get(source);
    let rows_read = read_at(Source::AwsAuth).or(read_at(Source::Cluster));
    changes.start_replay(rows_read, read_at(Source::AccessEntries));
    // Earlier releases did not record which features EKS offers.
    state.offered.extend(changes.has_fargate_role().then_some(Source::FargateProfiles));
    // The first release did not limit the length of an event.
    changes.timeline.clip_events();
    let first_seen = state.open_findings.findings().filter_map(|finding| finding.first_seen);
    changes.timeline.infer_coverage(first_seen.chain(read_at(Source::Cluster)));
}

/// Before 0.2.0, fewer routes to admin were known, and an Identity Center role was taken to choose
/// its session name. This conversion waits for a scan that can record both afresh, so that neither
/// looks like a change.
pub(super) fn before_new_readings(state: &mut ClusterState) {
    if let Some(changes) = state.changes.as_mut().filter(|_| state.rules_version < 3) {
        changes.edit_accepted(forget_what_the_graph_revises);
    }
}

fn forget_what_the_graph_revises(recorded: &mut RecordedAccess) {
    recorded.route.take_if(|route| *route < RouteToAdmin::Found(Confidence::High));
    let grant = &recorded.grant;
    let has_bare_name = ["{{SessionName}}", "{{SessionNameRaw}}"].contains(&&*grant.username);
    if has_bare_name && recorded.principal.permission_set().is_some() && !grant.is_admin_outright()
    {
        recorded.admin = recorded.admin.min(Admin::Unknown);
    }
}

/// The first release recorded a deleted principal only in its finding.
fn record_deleted_principals(state: &mut ClusterState) {
    if state.rules_version > 0 {
        return;
    }
    let findings = state.open_findings.findings();
    let deleted = findings.filter(|finding| finding.rule == "principal-deleted");
    for (key, at) in deleted.filter_map(|finding| finding.principal_key().zip(finding.last_seen)) {
        state.changes.iter_mut().for_each(|changes| changes.mark_inactive(&key));
        state.known_iam.mark_deleted(key, at);
    }
}

/// Earlier releases printed a condition with its external IDs, as in `sts:ExternalId StringEquals a
/// or b`. The text is in open and resolved findings, in pending alerts and in the timeline.
fn withhold_external_ids(state: &mut ClusterState) {
    const KEY: &str = "sts:externalid ";
    // No external ID has these characters. They end it both in plain text and in JSON.
    let after_value = |text: &str| text.find([' ', ';', '"', '\\']).unwrap_or(text.len());
    let withheld = |text: &str| {
        let mut clean = String::new();
        let mut copied = 0;
        for (start, _) in text.to_ascii_lowercase().match_indices(KEY) {
            let rest = &text[start + KEY.len()..];
            let (operator, rest) = rest.split_at(after_value(rest));
            let is_comparison = operator.starts_with(char::is_uppercase) && operator != "Null";
            let Some(mut rest) = rest.strip_prefix(' ') else { continue };
            if !is_comparison || start < copied {
                continue;
            }
            clean.extend([&text[copied..text.len() - rest.len()], WITHHELD]);
            while let Some(next) = rest[after_value(rest)..].strip_prefix(" or ") {
                rest = next;
            }
            copied = text.len() - rest.len() + after_value(rest);
        }
        (copied > 0).then(|| clean + &text[copied..]).filter(|clean| clean != text)
    };
    let stored = serde_json::to_string(&state.open_findings).unwrap_or_default();
    if let Some(clean) = withheld(&stored).and_then(|clean| serde_json::from_str(&clean).ok()) {
        state.open_findings = clean;
    }
    for event in state.changes.iter_mut().flat_map(|changes| &mut changes.timeline.events) {
        if let Some(clean) = withheld(&event.what) {
            event.what = clean;
        }
    }
}

pub(crate) fn fleet_state(state: &mut FleetState) {
    state.open_findings.edit_gaps(|gap| {
        gap.is_explicit_deny |= gap.source == Source::Region && names_explicit_deny(&gap.cause);
    });
}

/// The first release named a gap's file only in its cause, and the file is now part of the gap's
/// ID. This conversion needs the files of a run's `gaps`, so it waits until the fleet is evaluated.
pub(super) fn name_inputs_of_gaps(state: &mut FleetState, gaps: &[Gap]) {
    let is_reported = |old: &Gap| gaps.iter().any(|gap| gap.id() == old.id());
    state.open_findings.edit_gaps(|old| {
        let of_source = gaps.iter().filter(|gap| gap.source == old.source);
        let inputs = of_source.filter_map(|gap| gap.input.as_ref());
        // One file's name may be part of another's, so the longest name that fits is the right one.
        let named = inputs.filter(|input| old.cause.contains(*input));
        if old.input.is_none()
            && let Some(input) = named.max_by_key(|input| input.len())
            && !is_reported(old)
        {
            old.input = Some(input.clone());
        }
    });
}

pub(crate) fn snapshot(snapshot: &mut Snapshot) {
    for listing in snapshot.accounts.values_mut().flat_map(|account| account.regions.values_mut()) {
        if let Reading::Unread(unread) | Reading::Copy { unread, .. } = listing {
            unread.is_explicit_deny |= names_explicit_deny(&unread.cause);
        }
    }
}

/// Before 0.2.0, only the words of a cause said that a policy had denied the call. These are the
/// words that those releases stored, so they must not follow today's messages.
fn names_explicit_deny(cause: &str) -> bool {
    ["a service control policy or resource control policy denies", "an explicit deny blocks"]
        .iter()
        .any(|opening| cause.starts_with(opening))
}

/// The contents of `times.json`, which nothing writes any more.
///
/// Before 0.2.0, a scan did not rewrite a cluster's state if only times had changed in it. It put
/// the new times in this file, as a patch of the stored bytes. A patch applies only to those bytes,
/// so it lapses when the state is next written.
#[derive(Default, Deserialize)]
pub(crate) struct SavedTimes {
    #[serde(rename = "schema_version")]
    _version: Version<{ SavedTimes::VERSION }>,
    clusters: BTreeMap<ClusterArn, TimePatch>,
}

impl Versioned for SavedTimes {
    const VERSION: u32 = 1;
}

#[derive(Deserialize)]
struct TimePatch {
    /// The first half of the SHA-256 digest of the stored state, in hexadecimal.
    base: String,
    /// Each new time, and where it goes. A position counts the pieces of the stored state when it
    /// is split at every quotation mark.
    times: Vec<(Timestamp, Vec<usize>)>,
}

impl SavedTimes {
    /// Returns the cluster's state with its later times, or `None` if no patch applies to `stored`.
    pub(crate) fn apply(&self, cluster: &ClusterArn, stored: &[u8]) -> Option<Vec<u8>> {
        let patch = self.clusters.get(cluster)?;
        if patch.base != hex::encode(&Sha256::digest(stored)[..16]) {
            return None;
        }
        let mut pieces: Vec<_> =
            str::from_utf8(stored).ok()?.split('"').map(str::to_owned).collect();
        for (time, positions) in &patch.times {
            for position in positions {
                let piece = pieces.get_mut(*position);
                if let Some(piece) = piece.filter(|piece| piece.parse::<Timestamp>().is_ok()) {
                    *piece = time.to_string();
                }
            }
        }
        Some(pieces.join("\"").into_bytes())
    }
}
