//! Records the grants that a logged write gave, and that no reading saw.

use jiff::Timestamp;

use crate::access::{Difference, Effective, Escalation, Grant, StandardGrant, Via};
use crate::drift::changes::effects::{Effect, ReplayInputs};
use crate::drift::changes::recorded::shortened;
use crate::drift::changes::rows::Mapping;
use crate::drift::changes::{Changes, Log, Transient, TransientGrant};
use crate::model::{AuthorSource, EntryType, PrincipalKey};
use crate::parse::log_event::Write;

const MAX_GRANTS: usize = 20;

impl Changes {
    /// Records what a write gave, unless one of the grants that readings around it `held` covers
    /// it.
    pub(super) fn record_transient(
        &mut self,
        Mapping { principal, via, grant }: &Mapping,
        effect @ &Effect { write, is_proof, .. }: &Effect<'_>,
        held: &[&Grant],
        gone_at: Timestamp,
        inputs: ReplayInputs<'_>,
    ) {
        let (key, rbac) = (principal.key(), inputs.seen.access.rbac.as_ref());
        let grant = &shortened(grant.clone());
        self.presence.record_ended(key.clone(), gone_at);
        let covers = |held: &Grant| {
            let (held, mut given) = (shortened(held.clone()), grant.clone());
            // A call that names no username or type leaves the entry its own.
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
            // A scan saw it, and announced nothing.
            Some(quiet) => quiet.before.as_ref().is_some_and(covers),
            None => held.iter().copied().chain(recorded.map(|it| &it.grant)).any(covers),
        };
        if is_covered || grant.excludes(principal) {
            return;
        }
        let effective = Effective::new(principal, *via, grant.clone(), rbac);
        let added_by = write.author();
        let is_call = added_by.source == AuthorSource::Cloudtrail;
        // Anyone who can write aws-auth can take one of EKS's usernames.
        let is_standard = is_call
            || StandardGrant::Node.covers(principal, grant)
            || (principal.is_service_linked()
                && StandardGrant::ServiceLinked.covers(principal, grant));
        if write.writer.is_eks && is_standard && !effective.is_admin() {
            return;
        }
        let is_trusted = inputs.trusts(write)
            && inputs.seen.routes.in_kubernetes(principal, &effective) == Escalation::None;
        // The lookup will show who really made the call.
        if is_trusted && !is_proof && is_call && inputs.has(Log::Cloudtrail) {
            return;
        }

        let mut known = self.transients.get_mut(&key).into_iter().flat_map(|it| &mut it.grants);
        if let Some(known) = known.find(|it| it.added_at == write.at && it.grant == *grant) {
            if is_proof && !known.is_proved {
                (known.is_proved, known.added_by, known.removed_by) = (true, added_by, None);
            }
            return;
        }
        if !self.replay.is_new(write, &[key.as_str(), &grant.to_string()]) {
            return;
        }
        let note = format!("{principal} had access that no scan saw: {via} with {grant}");
        self.timeline.record_by(inputs.seen.at, &note, write);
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
        grants.sort_by_key(|it| it.added_at);
        if grants.len() > MAX_GRANTS {
            // The oldest, but never an admin before anything less.
            grants.remove(grants.iter().position(|it| !it.is_admin).unwrap_or(0));
        }
    }

    /// Records a write to aws-auth whose body is not logged, or past a limit of the parser. If it
    /// `is_unseen` by any scan too, it may have granted anything.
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
        // The write that replaced it may be logged later than this one.
        if is_unseen && !inputs.trusts(write) && self.replay.is_new(write, &["never read"]) {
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
        for known in self.transients.get_mut(key).into_iter().flat_map(|it| &mut it.grants) {
            // CloudTrail's times are whole seconds, so a later call may have the same.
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
