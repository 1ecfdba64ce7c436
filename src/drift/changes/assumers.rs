//! Tracks changes in who can use a role that leads to the cluster: in its trust policy, in the
//! permissions of its callers, and in Identity Center's assignments.

use jiff::Timestamp;

use super::iam::Exemptions;
use super::role_trust::{RoleTrust, WiderTrust};
use super::{Changes, Observation, Topic};
use crate::access::{PrincipalAccess, StandardGrant};
use crate::model::text_safety::some_of;
use crate::model::{Principal, PrincipalKey, Reading};

impl Changes {
    pub(crate) fn observe_assumers(
        &mut self,
        seen: Observation<'_>,
        is_trusted_writer: &dyn Fn(&Principal) -> bool,
    ) {
        // The auditor's template writes the trust policy of the auditor's role.
        let mapped = seen.access.working().map(|(who, _)| who);
        let mapped = mapped.filter(|who| who.standard != Some(StandardGrant::Auditor));
        self.observe_trust_policies(mapped.map(PrincipalAccess::true_arn), seen);
        if seen.cluster.entries.live().is_ok() {
            let is_newly_trusting = &|role: &PrincipalKey| {
                let wider = self.role_trust.get(role).and_then(|known| known.wider.as_ref());
                wider.is_some_and(|wider| wider.seen_at == seen.at)
            };
            let exemptions = Exemptions { is_trusted_writer, is_newly_trusting };
            self.iam.observe(seen, &exemptions, &mut self.sequence, &mut self.timeline);
        }
        let targets = self.iam.targets.clone();
        self.observe_trust_policies(targets.iter(), seen);
        if seen.access.complete().is_ok() {
            self.role_trust.retain(|key, known| {
                seen.access.get(key).is_some_and(|who| who.effective.is_some())
                    || targets.contains(&known.role)
            });
        }
        self.observe_people(seen);
    }

    fn observe_trust_policies<'r>(
        &mut self,
        roles: impl Iterator<Item = &'r Principal>,
        seen: Observation<'_>,
    ) {
        // The policies are compared with this scan's organization, and a new policy may be the
        // first that needs it to be stored.
        let organization = seen.fleet.organization.as_ref().and_then(Reading::value);
        self.role_trust.values_mut().for_each(|known| known.remember(organization));
        // AWS writes the trust policies of its own roles.
        for role in roles.filter(|role| !role.has_service_path() && !role.is_of_identity_center()) {
            let Some(account) = seen.fleet.accounts.get(&role.account) else { continue };
            let policy = account.iam.live().ok().flatten().and_then(|iam| iam.trust_policy(role));
            if let Some((policy, listed_at)) = policy.zip(account.iam.at()) {
                self.observe_trust_policy(role, policy, listed_at.min(seen.at), seen.at);
            }
        }
        for known in self.role_trust.values_mut() {
            known.accept_if_no_wider();
            known.remember(organization);
        }
    }

    fn observe_trust_policy(
        &mut self,
        role: &Principal,
        policy: &str,
        listed_at: Timestamp,
        at: Timestamp,
    ) {
        let known = self.role_trust.entry(role.key()).or_insert_with(|| RoleTrust {
            role: role.clone(),
            accepted: policy.to_owned(),
            listed_at,
            wider: None,
            organization: None,
        });
        if known.latest() == policy || listed_at < known.listed_at {
            return;
        }
        // A policy that cannot be understood is reported as a gap. It neither opens nor ends a
        // change.
        let Some(total) = known.compare(&known.accepted, policy) else { return };
        let is_further = known.compare(known.latest(), policy).is_some_and(|step| !step.is_empty());
        let what = if is_further { "admits more" } else { "has changed, and admits no more" };
        self.timeline.record(at, Topic::Note, &format!("the trust policy of {role} {what}"));
        known.listed_at = listed_at;
        let policy = policy.to_owned();
        known.wider = match known.wider.take() {
            _ if total.is_empty() => {
                known.accepted = policy;
                None
            }
            Some(open) if !is_further => Some(WiderTrust { policy, ..open }),
            _ => {
                self.sequence = self.sequence.saturating_add(1);
                Some(WiderTrust { policy, seen_at: at, sequence: self.sequence })
            }
        };
    }

    pub(crate) fn accept_trust_policy(&mut self, key: &PrincipalKey) {
        if let Some(known) = self.role_trust.get_mut(key) {
            known.accept();
        }
    }

    /// Records who gained or lost a mapped role in Identity Center. People join and leave groups
    /// every day, so this goes only to the timeline.
    fn observe_people(&mut self, seen: Observation<'_>) {
        let Some(reading) =
            seen.fleet.directory.as_ref().filter(|reading| reading.at() > self.people_seen_at)
        else {
            return;
        };
        self.people_seen_at = reading.at();
        let changes = reading.value().into_iter().flat_map(|directory| &directory.changes);
        for (key, change) in changes {
            let Some(who) = seen.access.get(key).filter(|who| who.effective.is_some()) else {
                continue;
            };
            for (verb, names) in [("given to", &change.added), ("taken from", &change.removed)] {
                if !names.is_empty() {
                    let what = format!(
                        "in Identity Center, {} was {verb} {}",
                        who.principal.short(),
                        some_of(names)
                    );
                    self.timeline.record(seen.at, Topic::Note, &what);
                }
            }
        }
    }
}
