//! Remembers the findings that an outage has hidden.
//!
//! An edit that locks everyone out also ends each finding about too much access. The repair brings
//! those findings back, and people have heard of them already.

use jiff::{SignedDuration, Timestamp};

use super::OpenFindings;
use super::record::Hidden;
use crate::model::{Consequence, Status};

/// After this long, the access may have been removed on purpose.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

impl OpenFindings {
    /// Remembers the findings that are about to end, if this scan has found a new outage. Forgets
    /// those whose outage is over.
    pub(super) fn suspend(&mut self, ending: &[String], at: Timestamp) {
        self.suspended.retain(|_, Hidden { outage, since, .. }| {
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
                summary: open.finding.summary.clone(),
                first_seen: open.finding.first_seen,
                known: open.known.clone(),
                told: open.notified.names(),
            };
            self.suspended.insert(id.clone(), hidden);
        }
    }
}
