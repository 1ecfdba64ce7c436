//! Describes what an edit changed, and how to undo it.

use std::collections::BTreeSet;

use super::{Edit, Incidents};
use crate::drift::changes::{Log, Revision};
use crate::model::text_safety::some_of;
use crate::model::{Author, Consequence, Finding, Incident, Principal, PrincipalKey};
use crate::rules::kit::{REVERT_PENDING, TRANSIENT, rollback};

impl<'a> Incidents<'a> {
    /// Builds the incident of an edit. `open` holds the findings that the edit opened or made
    /// worse. `ends_outage` says whether this scan found an outage to be over.
    pub(super) fn describe(&self, edit: &Edit, open: &[&Finding], ends_outage: bool) -> Incident {
        let id = edit.id();
        let revision = self.revision(edit.seen_at).filter(|_| edit.log == Log::AuditLog);
        let has_new_mode =
            self.changes.mode.as_ref().is_some_and(|mode| mode.seen_at == edit.seen_at);
        let title = match (edit.log, &revision) {
            (Log::AuditLog, Some((Revision { config_map: None, .. }, _))) => "aws-auth was deleted",
            (Log::AuditLog, _) => "aws-auth was edited",
            (Log::Cloudtrail, _) if has_new_mode => "the authentication mode was changed",
            (Log::Cloudtrail, _) => "access entries were changed",
        };
        let mut details = Vec::new();
        let mut rollback = None;
        if let Some((revision, [old, new])) = &revision {
            let is_own =
                |key: &PrincipalKey| self.edits.get(key).is_none_or(|other| other.id() == id);
            if self.main_edit(Log::AuditLog).is_none_or(|main| main.id() == id) {
                details = old.describe_keys(new);
            }
            details.extend(old.describe(new, is_own));
            // A rollback of a repair would bring back the outage, or the row of a deleted role.
            let mut removed = old.grants.iter().filter(|(key, _)| new.grant(key).is_none());
            let is_repair = (ends_outage
                || removed.any(|(_, row)| rollback::is_deleted(&row.principal, self.cx)))
                && open.iter().all(|finding| finding.consequence() != Consequence::Outage);
            // In an edit war, offer no rollback, because the other writer would undo it.
            let can_be_undone = !details.is_empty()
                && !is_repair
                && open
                    .iter()
                    .any(|finding| ![TRANSIENT, REVERT_PENDING].contains(&&*finding.rule))
                && !open.iter().any(|finding| finding.rule == "edit-war");
            // The rollback undoes other writers' edits too, except for the node rows that EKS
            // added.
            let is_other = |key: &PrincipalKey| {
                let is_new_node =
                    old.grant(key).is_none() && self.cx.access.node_uses.contains_key(key);
                !is_own(key) && !is_new_node
            };
            let others = old.describe(new, is_other);
            let good = self.last_good(revision).filter(|_| can_be_undone);
            rollback =
                good.map(|good| (good.number, rollback::to(good, &others, self.changes, self.cx)));
        }
        if edit.log == Log::AuditLog {
            let seen = revision.iter().flat_map(|(_, [old, new])| old.altered(new)).collect();
            details.extend(self.unseen_removals(edit, &seen));
        }
        if open.iter().any(|finding| finding.rule == TRANSIENT && finding.principal.is_some()) {
            details.push("gave access that was gone again before the next scan".to_owned());
        }
        Incident { id, title: title.to_owned(), details, author: edit.author.clone(), rollback }
    }

    /// Describes the node rows that EKS added and this edit removed between the same two scans, so
    /// that no revision shows them.
    fn unseen_removals(&self, edit: &Edit, seen: &BTreeSet<&PrincipalKey>) -> Option<String> {
        let who = |author: &Option<Author>| author.as_ref().map(|author| author.who.clone());
        let removals = self.changes.timeline.flips.iter().filter(|flip| {
            flip.seen_at == edit.seen_at && !flip.added && who(&flip.author) == who(&edit.author)
        });
        let keys: BTreeSet<_> =
            removals.filter_map(|flip| Some(flip.arn.parse::<Principal>().ok()?.key())).collect();
        let unseen = keys.iter().filter(|key| !seen.contains(key));
        let names: Vec<_> = unseen
            .filter_map(|key| Some(self.cx.access.node_uses.get(key)?.first()?.role.short()))
            .collect();
        (!names.is_empty())
            .then(|| format!("removed {}, which had just been added", some_of(&names)))
    }

    /// Returns the revision to roll back to, which is normally the previous one. If `revision`
    /// cannot be parsed, the search skips the unparsable revisions of the 24 hours before it.
    /// Otherwise an unparsable previous revision gives `None`, as does any result that grants
    /// nothing.
    fn last_good(&self, revision: &Revision) -> Option<&'a Revision> {
        let is_broken = |revision: &Revision| {
            !revision.rows(&self.cx.cluster.arn.partition).unparsable.is_empty()
        };
        let is_recent_typo = |earlier: &Revision| {
            is_broken(earlier) && revision.seen_at.duration_since(earlier.seen_at).as_hours() < 24
        };
        let newest_first = self.changes.timeline.revisions.iter().rev();
        let mut earlier = newest_first.filter(|other| other.number < revision.number);
        let good = if is_broken(revision) {
            earlier.find(|other| !is_recent_typo(other))
        } else {
            earlier.next().filter(|previous| !is_broken(previous))
        };
        good.filter(|good| !good.rows(&self.cx.cluster.arn.partition).grants.is_empty())
    }
}
