//! Replays the audit log's writes to aws-auth. The log is searched only if aws-auth has been
//! written, or does not exist.

use jiff::Timestamp;

use crate::access::Access;
use crate::drift::changes::effects::{Effect, Effects, ReplayInputs};
use crate::drift::changes::logs::{HORIZON, Log, Search, before};
use crate::drift::changes::progress::rows::Cursor;
use crate::drift::changes::rows::{Data, Rows};
use crate::drift::changes::{Changes, Revision};
use crate::model::{PrincipalKey, Source};
use crate::parse::log_event::{LATE_DELIVERY, Target, Write};

/// aws-auth as a scan saw it, or as a write left it.
struct AwsAuthVersion {
    at: Timestamp,
    resource_version: Option<String>,
    data: Data,
    rows: Rows,
}

impl AwsAuthVersion {
    fn of(at: Timestamp, version: Option<&String>, data: &Data, partition: &str) -> Self {
        Self {
            at,
            resource_version: version.cloned(),
            data: data.clone(),
            rows: Rows::parse(data, partition),
        }
    }

    fn of_revision(revision: &Revision, partition: &str) -> Self {
        let config_map = revision.config_map.as_ref();
        let version = config_map.and_then(|config_map| config_map.resource_version.as_ref());
        Self::of(revision.seen_at, version, revision.data().unwrap_or(&Data::new()), partition)
    }
}

/// Returns the data and the resource version that a write gave aws-auth, as far as the log shows
/// them.
fn written(write: &Write) -> (Option<&Data>, Option<&String>) {
    match &write.target {
        Target::AwsAuth { data, resource_version } => (data.as_ref(), resource_version.as_ref()),
        Target::Mode(_) | Target::Entry(..) => (None, None),
    }
}

impl Changes {
    /// Replays the writes after the cursor. Returns whether the log is likely to show more within
    /// minutes.
    pub(super) fn replay_rows<'a>(
        &mut self,
        inputs: ReplayInputs<'a>,
        effects: &mut Effects<'a>,
    ) -> bool {
        let Some(mut cursor) = self.replay.rows.cursor.take() else { return false };
        let mut is_awaited = false;
        // Without the entries, nobody knows which rows are in effect.
        let is_usable = |search: &&Search| {
            search.from <= cursor.from && inputs.seen.cluster.entries.live().is_ok()
        };
        if let Some(search) = inputs.logs.audit_log.as_ref().filter(is_usable) {
            let has_advanced = search.to > cursor.from || search.window != cursor.window;
            self.replay_search(&mut cursor, search, inputs, effects);
            let may_arrive =
                !cursor.has_last_write && before(inputs.now, LATE_DELIVERY) < cursor.to;
            is_awaited = may_arrive || (search.to < cursor.to && has_advanced);
        }

        let unexplained = if !cursor.is_logged {
            (self.timeline.new_revision(inputs.seen.at).is_none() && !cursor.is_unknown).then_some(
                "aws-auth was written and has the same data again; the audit log is off, so \
                    an edit may have been undone unseen",
            )
        } else if cursor.from >= cursor.to {
            (!cursor.has_last_write)
                .then_some("aws-auth was written, and the audit log does not show how")
        } else if cursor.from < before(inputs.now, HORIZON) && !is_awaited {
            self.timeline.coverage.unsearched_until = Some(inputs.seen.at);
            Some(
                "the audit log has not been searched for seven days; an edit of aws-auth \
                may have been undone unseen",
            )
        } else {
            self.replay.rows.cursor = Some(cursor);
            return is_awaited;
        };
        // A controller that keeps updating an annotation must not fill the timeline.
        if let Some(note) = unexplained
            .filter(|note| self.timeline.events.last().is_none_or(|last| last.what != *note))
        {
            self.timeline.record_routine(inputs.seen.at, note);
        }
        false
    }

    fn replay_search<'a>(
        &mut self,
        cursor: &mut Cursor,
        search: &'a Search,
        inputs: ReplayInputs<'a>,
        effects: &mut Effects<'a>,
    ) {
        let partition = &inputs.seen.cluster.arn.partition;
        let compared = self.timeline.revisions.iter().filter(|revision| !revision.is_uncompared);
        let revisions: Vec<_> =
            compared.map(|revision| AwsAuthVersion::of_revision(revision, partition)).collect();
        let first = AwsAuthVersion::of(cursor.from, None, &cursor.data, partition);
        // If no scan has compared a revision, this one could not read the entries or aws-auth.
        let Some(latest) = revisions.last().or(cursor.ends_unread.then_some(&first)) else {
            return;
        };

        let later = search.writes.iter().filter(|write| write.at > cursor.from);
        let mut writes: Vec<_> = later.collect();
        let version = self.replay.rows.resource_version.clone();
        let is_last = |write: &Write| match (written(write), &version) {
            ((_, Some(logged)), Some(read)) => logged == read,
            ((data, _), _) => {
                write.at <= cursor.to && data == Some(&latest.data) && version.is_none()
            }
        };
        // The control plane's clock may be ahead of ours, and so date a write after the reading
        // that saw it.
        if let Some(last) = writes.iter().find(|write| is_last(write)) {
            self.extend_pending_authors(Log::AuditLog, cursor.to, last.at);
            cursor.to = cursor.to.max(last.at);
            cursor.has_last_write = true;
        }
        writes.retain(|write| write.at <= cursor.to);

        let is_final = |position: usize| position + 1 == writes.len() && search.to >= cursor.to;
        let mut versions = Vec::<AwsAuthVersion>::new();
        let mut is_logged = Vec::new();
        for (position, write) in writes.iter().enumerate() {
            let (body, version) = written(write);
            let content = |data: &Data| AwsAuthVersion::of(write.at, version, data, partition);
            let logged = body.map(content).filter(|version| !version.rows.is_over_limit);
            is_logged.push(logged.is_some());
            // If the log lacks the body of a write, only a reading right after the write can show
            // its data.
            let is_read = is_final(position) && !cursor.ends_unread;
            let assumed = if is_read { latest } else { versions.last().unwrap_or(&first) };
            versions.push(logged.unwrap_or_else(|| content(&assumed.data)));
        }
        let mut old = &first;
        let mut is_old_known = !cursor.is_unknown;
        for (position, (write, new)) in writes.iter().zip(&versions).enumerate() {
            // If the previous write had no readable body, either write may have made the
            // difference.
            let is_proof = is_old_known && is_logged[position];
            let is_read = is_logged[position]
                || match writes.get(position + 1) {
                    Some(next) => cursor.readings.iter().any(|at| (write.at..next.at).contains(at)),
                    None => !(is_final(position) && cursor.ends_unread),
                };
            if !is_logged[position] {
                // EKS creates aws-auth with a cluster's first nodes.
                let is_created = write.writer.is_eks && position == 0 && old.data.is_empty();
                // The log has a body, so that body must be over the parser's limit. No scan can
                // read it either.
                let is_over_limit = written(write).0.is_some();
                self.record_unlogged(write, is_over_limit || !(is_read || is_created), inputs);
            } else if Some(write.at) <= cursor.baseline_at {
                self.record_first_edit(write, inputs);
            }
            if is_logged[position] && inputs.trusts(write) {
                self.kept_rows.record_apply(&new.rows);
            }
            if old.data != new.data {
                let effect = |row| Effect { write, row, is_proof };
                // `nearby` is the last revision before the write, and all later ones.
                let last_before = revisions.iter().rposition(|revision| revision.at <= write.at);
                let nearby = &revisions[last_before.unwrap_or(0)..];
                self.record_write(write, old, new, nearby, inputs.seen.at);
                effects.aws_auth.push(effect(None));
                for key in old.rows.altered(&new.rows) {
                    self.replay_row(key, &effect(None), &versions[position..], nearby, inputs);
                    effects
                        .principals
                        .entry(key.clone())
                        .or_default()
                        .push(effect(new.rows.grant(key).cloned()));
                }
            }
            if write.at <= search.complete_to {
                cursor.data.clone_from(&new.data);
                cursor.is_unknown = !is_read;
            }
            old = new;
            is_old_known = is_logged[position];
        }
        cursor.from = cursor.from.max(search.complete_to);
        cursor.window = search.window;
    }

    /// Adds a write to the timeline, with the rows that it added or removed.
    fn record_write(
        &mut self,
        write: &Write,
        old: &AwsAuthVersion,
        new: &AwsAuthVersion,
        nearby: &[AwsAuthVersion],
        seen_at: Timestamp,
    ) {
        // If a scan saw the result of the write, the timeline already has it as a revision.
        if !nearby.iter().skip(1).any(|revision| revision.data == new.data)
            && self.replay.is_new(write, &["unseen"])
        {
            let what = old.rows.describe_all(&new.rows).join("; ");
            let what = if what.is_empty() { "changed no grant" } else { &what };
            self.timeline.record_by(
                seen_at,
                &format!("between scans, a write to aws-auth {what}"),
                write,
            );
            self.timeline.mark_last_routine(old.rows.changes_only_nodes(&new.rows));
        }
        // Deleting the ConfigMap and creating it again is no edit war.
        if old.data.is_empty() || new.data.is_empty() {
            return;
        }
        // EKS removes a row with the last node group or Fargate profile of its role, which is no
        // edit war either.
        for (arn, added) in
            old.rows.flips(&new.rows).filter(|(_, added)| *added || !write.writer.is_eks)
        {
            if self.replay.is_new(write, &["flip", arn]) {
                self.timeline.record_flip(arn, added, write.at, seen_at, Some(write.author()));
            }
        }
    }

    /// Looks for transient access in what one write did to one principal's row. `versions` starts
    /// with the version that this write left.
    fn replay_row(
        &mut self,
        key: &PrincipalKey,
        effect: &Effect<'_>,
        versions: &[AwsAuthVersion],
        nearby: &[AwsAuthVersion],
        inputs: ReplayInputs<'_>,
    ) {
        let access = inputs.seen.access;
        let write = effect.write;
        self.end_transient(key, effect, |grant| grant.entry_type.is_none());
        let Some(mapping) = versions.first().and_then(|version| version.rows.grants.get(key))
        else {
            return;
        };
        // If a scan saw the same grant after its removal, another write gave it again. The
        // exception is a scan that read the audit log's copy of a version from before the removal.
        let removal = versions.iter().position(|version| version.rows.grant(key).is_none());
        let could_see = |revision: &&AwsAuthVersion| {
            removal.is_none_or(|end| {
                revision.at <= versions[end].at
                    || versions[..end].iter().any(|version| {
                        version.resource_version.is_some()
                            && version.resource_version == revision.resource_version
                    })
            })
        };
        let held: Vec<_> = nearby
            .iter()
            .filter(could_see)
            .filter_map(|revision| revision.rows.grant(key))
            .collect();
        if !access.is_out_of_reach(&mapping.principal) && !is_overridden(access, key, write.at) {
            let read_at = inputs.seen.cluster.read_by(Source::AwsAuth).unwrap_or(inputs.now);
            self.record_transient(mapping, effect, &held, read_at.max(write.at), inputs);
        }
    }
}

/// Whether an entry has overridden the principal's row since that time.
fn is_overridden(access: &Access, key: &PrincipalKey, since: Timestamp) -> bool {
    let who = access.get(key).filter(|who| !who.entry_is_stale());
    who.and_then(|who| who.entry.as_ref()?.created_at).is_some_and(|created| created <= since)
}
