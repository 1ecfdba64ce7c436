//! What an edit changed, and how to undo it.

use std::collections::BTreeSet;

use super::{Edit, Incidents};
use crate::drift::changes::{Log, Revision};
use crate::model::text_safety::some_of;
use crate::model::{Author, Finding, Incident, Principal, PrincipalKey};
use crate::rules::TRANSIENT;
use crate::rules::kit::rollback;

impl<'a> Incidents<'a> {
    /// `open` are the new and worse findings that the edit caused.
    pub(super) fn describe(&self, edit: &Edit, open: &[&Finding]) -> Incident {
        let id = edit.id();
        let revision = self.revision(edit.seen_at).filter(|_| edit.log == Log::AuditLog);
        let has_new_mode = self.changes.mode.as_ref().is_some_and(|it| it.seen_at == edit.seen_at);
        let title = match (edit.log, &revision) {
            (Log::AuditLog, Some((Revision { config_map: None, .. }, _))) => "aws-auth was deleted",
            (Log::AuditLog, _) => "aws-auth was edited",
            (Log::Cloudtrail, _) if has_new_mode => "the authentication mode was changed",
            (Log::Cloudtrail, _) => "access entries were changed",
        };
        let (mut details, mut rollback) = (Vec::new(), None);
        if let Some((revision, [old, new])) = &revision {
            let is_own = |key: &PrincipalKey| self.edits.get(key).is_none_or(|it| it.id() == id);
            if self.main_edit(Log::AuditLog).is_none_or(|main| main.id() == id) {
                details = old.describe_keys(new);
            }
            details.extend(old.describe(new, is_own));
            // In an edit war, a rollback would be one more round.
            let can_be_undone = !details.is_empty()
                && open.iter().any(|it| it.rule != TRANSIENT)
                && !open.iter().any(|it| it.rule == "edit-war");
            // The rollback keeps what EKS added.
            let is_other = |key: &PrincipalKey| {
                let is_new_node =
                    old.grant(key).is_none() && self.cx.access.node_uses.contains_key(key);
                !is_own(key) && !is_new_node
            };
            let others = old.describe(new, is_other);
            let good = self.last_good(revision).filter(|_| can_be_undone);
            rollback = good.map(|it| (it.number, rollback::to(it, &others, self.changes, self.cx)));
        }
        if edit.log == Log::AuditLog {
            let seen = revision.iter().flat_map(|(_, [old, new])| old.altered(new)).collect();
            details.extend(self.unseen_removals(edit, &seen));
        }
        if open.iter().any(|it| it.rule == TRANSIENT) {
            details.push("gave access that was gone again before the next scan".to_owned());
        }
        Incident { id, title: title.to_owned(), details, author: edit.author.clone(), rollback }
    }

    /// The node rows that EKS added and this edit removed, both between two scans.
    fn unseen_removals(&self, edit: &Edit, seen: &BTreeSet<&PrincipalKey>) -> Option<String> {
        let who = |author: &Option<Author>| author.as_ref().map(|it| it.who.clone());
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

    /// The revision before this one or, if both are broken, before that day's typo.
    fn last_good(&self, revision: &Revision) -> Option<&'a Revision> {
        let is_broken =
            |it: &Revision| !it.rows(&self.cx.cluster.arn.partition).unparsable.is_empty();
        let is_recent_typo = |it: &Revision| {
            is_broken(it) && revision.seen_at.duration_since(it.seen_at).as_hours() < 24
        };
        let mut earlier =
            self.changes.timeline.revisions.iter().rev().filter(|it| it.number < revision.number);
        let good = if is_broken(revision) {
            earlier.find(|it| !is_recent_typo(it))
        } else {
            earlier.next().filter(|it| !is_broken(it))
        };
        good.filter(|it| !it.rows(&self.cx.cluster.arn.partition).grants.is_empty())
    }
}
