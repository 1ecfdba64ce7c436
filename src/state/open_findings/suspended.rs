//! Remembers the findings that an outage has hidden.
//!
//! An edit that locks everyone out also ends each finding about too much access. The repair brings
//! those findings back, and people have heard of them already.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::known::Known;
use super::{OpenFinding, OpenFindings};
use crate::model::{Consequence, Severity, Status};

/// After this long, the access may have been removed on purpose.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The hidden findings, by ID.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Suspended(BTreeMap<String, Hidden>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Hidden {
    /// The ID of the outage's finding.
    outage: String,
    since: Timestamp,
    severity: Severity,
    sequence: u64,
    first_seen: Option<Timestamp>,
    known: Option<Box<Known>>,
    told: BTreeSet<String>,
}

impl Suspended {
    /// If the new finding was hidden and is no worse, gives it back what was recorded about it.
    pub(super) fn restore(&mut self, open: &mut OpenFinding) {
        let is_no_worse = |hidden: &Hidden| {
            open.finding.severity <= hidden.severity && open.sequence <= hidden.sequence
        };
        if let Some(hidden) = self.0.remove(&open.finding.id).filter(is_no_worse) {
            open.finding.first_seen = hidden.first_seen;
            open.known = hidden.known;
            open.heard_by = hidden.told;
        }
    }
}

impl OpenFindings {
    /// Remembers the findings that are about to end, if this scan has found a new outage. Forgets
    /// those whose outage is over.
    pub(super) fn suspend(&mut self, ending: &[String], at: Timestamp) {
        self.suspended.0.retain(|_, Hidden { outage, since, .. }| {
            self.findings.contains_key(outage)
                && !ending.contains(outage)
                && at.duration_since(*since) < KEPT_FOR
        });
        let mut new =
            self.findings.values().map(|open| &open.finding).filter(|it| it.status == Status::New);
        let Some(outage) = new.find(|it| it.consequence() == Consequence::Outage) else { return };
        let outage = outage.id.clone();
        for id in ending {
            let Some(open) = self.findings.get(id) else { continue };
            // People who are told that a finding has ended must also be told that it is back.
            if open.finding.is_end_worth_telling() || self.has_unsent_update(id) {
                continue;
            }
            let hidden = Hidden {
                outage: outage.clone(),
                since: at,
                severity: open.finding.severity,
                sequence: open.sequence,
                first_seen: open.finding.first_seen,
                known: open.known.clone(),
                told: open.notified.names(),
            };
            self.suspended.0.insert(id.clone(), hidden);
        }
    }
}
