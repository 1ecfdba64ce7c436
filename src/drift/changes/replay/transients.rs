//! Records the grants that a logged write gave, and that no reading saw.

use jiff::Timestamp;

use crate::access::{Difference, Effective, Escalation, Grant, StandardGrant, Via};
use crate::drift::changes::effects::{Effect, ReplayInputs};
use crate::drift::changes::recorded::shortened;
use crate::drift::changes::rows::Mapping;
use crate::drift::changes::rows::is_only_for_nodes;
use crate::drift::changes::{Changes, Log, Transient, TransientGrant};
use crate::model::{AuthorSource, EntryType, PrincipalKey};
use crate::parse::log_event::Write;

const MAX_GRANTS: usize = 20;

impl Changes {
    /// Records what a write gave as transient access, unless a scan has already seen as much.
    /// `held` are the grants that the readings around the write saw.
    pub(super) fn record_transient(
        &mut self,
        mapping: &Mapping,
        effect: &Effect<'_>,
        held: &[&Grant],
        gone_at: Timestamp,
        inputs: ReplayInputs<'_>,
    ) {
        let Mapping { principal, via, grant } = mapping;
        let &Effect { write, is_proof, .. } = effect;
        let key = principal.key();
        let rbac = inputs.seen.access.rbac.as_ref();
        let grant = &shortened(grant.clone());
        self.presence.record_ended(key.clone(), gone_at);
        let covers = |held: &Grant| {
            let held = shortened(held.clone());
            let mut given = grant.clone();
            // A call that names no username or type keeps those that the entry already has.
            if *via == Via::AccessEntry && given.username == principal.default_username() {
                given.username.clone_from(&held.username);
            }
            if given.entry_type == Some(EntryType::Standard) && held.entry_type.is_some() {
                given.entry_type.clone_from(&held.entry_type);
            }
            !Difference::between(principal, Some(&held), Some(&given), rbac).may_gain()
        };
        let recorded = match self.principals.get(&key) {
            Some(open) => {
                open.now.as_ref().filter(|_| open.trust.is_none() || inputs.is_trusted.is_none())
            }
            None => self.accepted.get(&key),
        };
        let is_covered = match self.accepted_early(&key, effect).filter(|_| !inputs.trusts(write)) {
            // A scan saw this grant, but took it for a trusted writer's and announced nothing. So
            // only the access from before that change can cover it.
            Some(quiet) => quiet.before.as_ref().is_some_and(covers),
            None => held.iter().copied().chain(recorded.map(|access| &access.grant)).any(covers),
        };
        if is_covered || grant.excludes(principal) {
            return;
        }
        let effective = Effective::new(principal, *via, grant.clone(), rbac);
        let added_by = write.author();
        let is_call = added_by.source == AuthorSource::Cloudtrail;
        // The writer's name alone is not enough, because anyone who can write aws-auth can take one
        // of EKS's usernames.
        let is_standard = is_call
            || StandardGrant::Node.covers(principal, grant)
            || (inputs.as_in_iam(principal).has_service_path()
                && StandardGrant::ServiceLinked.covers(principal, grant));
        if write.writer.is_eks && is_standard && !effective.is_admin() {
            return;
        }
        let is_trusted = inputs.trusts(write)
            && inputs.seen.routes.in_kubernetes(&effective) == Escalation::None;
        // A forwarded event can be forged, so wait for CloudTrail to show who really made the call.
        if is_trusted && !is_proof && is_call && inputs.has(Log::Cloudtrail) {
            return;
        }

        let mut known =
            self.transients.get_mut(&key).into_iter().flat_map(|transient| &mut transient.grants);
        if let Some(known) = known.find(|known| known.added_at == write.at && known.grant == *grant)
        {
            if is_proof && !known.is_proved {
                known.is_proved = true;
                known.added_by = added_by;
                known.removed_by = None;
            }
            return;
        }
        if !self.replay.is_new(write, &[key.as_str(), &grant.to_string()]) {
            return;
        }
        let note = format!("{principal} had access that no scan saw: {via} with {grant}");
        self.timeline.record_by(inputs.seen.at, &note, write);
        self.timeline
            .mark_last_routine(!effective.is_admin() && is_only_for_nodes(principal, grant));
        if is_trusted && is_proof {
            return;
        }

        let transient = self.transients.entry(key).or_insert_with(|| Transient {
            principal: inputs.as_in_iam(principal),
            grants: Vec::new(),
            sequence: 0,
        });
        let grants = &mut transient.grants;
        if grants.iter().all(|earlier| earlier.until() < write.at) {
            self.sequence = self.sequence.saturating_add(1);
            transient.sequence = self.sequence;
        }
        grants.push(TransientGrant {
            via: *via,
            grant: grant.clone(),
            is_admin: effective.is_admin(),
            added_at: write.at,
            added_by,
            removed_by: None,
            gone_at,
            is_proved: is_proof,
        });
        grants.sort_by_key(|known| known.added_at);
        if grants.len() > MAX_GRANTS {
            // Drop the oldest grant that is not admin, or the oldest of all if every one is admin.
            grants.remove(grants.iter().position(|known| !known.is_admin).unwrap_or(0));
        }
    }

    /// Records a write to aws-auth whose body is not logged, or is over a limit of the parser. If
    /// no scan saw its result either (`is_unseen`), it may have granted anything, whoever made it.
    pub(super) fn record_unlogged(
        &mut self,
        write: &Write,
        is_unseen: bool,
        inputs: ReplayInputs<'_>,
    ) {
        let note =
            "aws-auth was created or written, with data that cannot be read from the audit log";
        if self.replay.is_new(write, &["no body"]) {
            self.timeline.record_by(inputs.seen.at, note, write);
        }
        // Only a later replay may learn that the result went unseen, because the write that
        // replaced it may be logged later. So this fact is recorded apart from the note.
        if is_unseen && self.replay.is_new(write, &["never read"]) {
            self.sequence = self.sequence.saturating_add(1);
            self.unlogged = Some((write.author(), self.sequence));
        }
    }

    /// Records a write as the end of the earlier grants that it `ends`.
    pub(super) fn end_transient(
        &mut self,
        key: &PrincipalKey,
        &Effect { write, is_proof, .. }: &Effect<'_>,
        ends: impl Fn(&Grant) -> bool,
    ) {
        let author = write.author();
        for known in
            self.transients.get_mut(key).into_iter().flat_map(|transient| &mut transient.grants)
        {
            // CloudTrail's times are whole seconds, so a later call may have the same time.
            let is_later = write.at > known.added_at
                || (write.at == known.added_at && author.source == AuthorSource::Cloudtrail);
            if is_later
                && (is_proof || !known.is_proved)
                && write.at <= known.until()
                && ends(&known.grant)
            {
                known.removed_by = Some(author.clone());
            }
        }
    }
}
