//! Tracks changes in who can use a role that leads to the cluster: in its trust policy, in the
//! permissions of its callers, and in Identity Center's assignments.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::iam::OtherFacts;
use super::role_trust::{RoleTrust, WiderTrust};
use super::tracked::KEPT_UNUSED;
use super::{Changes, NewAdmin, Observation, QuietKind, RecordedAccess, Timeline, Topic};
use crate::access::trust::Callers;
use crate::access::{PrincipalAccess, StandardGrant};
use crate::model::{AUDITOR_GROUP, Principal, PrincipalKey, Reading};

/// A whole group may be given a role at once, and must not fill the summary.
const MAX_PEOPLE_NAMED: usize = 10;
/// This many usernames fit in one event, even if each is as long as Identity Center allows.
const PEOPLE_PER_EVENT: usize = 12;

impl Changes {
    pub(crate) fn observe_assumers(
        &mut self,
        seen: Observation<'_>,
        is_trusted_writer: &dyn Fn(&Principal) -> bool,
    ) {
        // A role that is cut off by an open change, such as a typo in aws-auth, is still tracked,
        // because undoing that change lets its callers in again.
        let is_mapped = |who: &&PrincipalAccess| who.effective.is_some() && !is_only_auditor(who);
        let mapped = seen.access.principals().filter(is_mapped).map(PrincipalAccess::true_arn);
        let cut_off = self.principals.iter().filter_map(|(key, change)| {
            RecordedAccess::in_effect(change.before.as_ref())?;
            Some(&self.role_trust.get(key)?.role)
        });
        let mut roles: BTreeSet<_> = mapped.chain(cut_off).cloned().collect();
        self.observe_trust_policies(roles.iter(), seen);
        if seen.cluster.entries.live().is_ok() {
            let accepted_admins = self.accepted.iter().filter(|(_, access)| access.is_admin());
            let accepted_admins: BTreeSet<_> = accepted_admins.map(|(key, _)| key).collect();
            let is_exempt = &|holder: &Principal| {
                let key = holder.key();
                let is_admin = seen.access.get(&key).is_some_and(PrincipalAccess::is_admin);
                is_trusted_writer(holder) || (is_admin && accepted_admins.contains(&key))
            };
            let widened = self.role_trust.iter().filter(|(_, known)| {
                known.wider.as_ref().is_some_and(|wider| wider.seen_at == seen.at)
            });
            let admitted: BTreeMap<_, _> = widened.map(|(key, it)| (key, it.added())).collect();
            let is_newly_trusted = &|holder: &Principal, role: &Principal| {
                let mut admitted = admitted.get(&role.key()).into_iter().flatten();
                admitted.any(|it| it.trustee.callers.covers(&Callers::from(holder)))
            };
            let has_open_loss = self.has_open_loss_of_admin();
            let others = OtherFacts { is_exempt, is_newly_trusted, has_open_loss };
            self.iam.observe(seen, &others, &mut self.sequence, &mut self.timeline);
        }
        let targets = self.iam.targets.clone();
        self.observe_trust_policies(targets.iter(), seen);

        roles.extend(targets);
        let in_use: BTreeSet<_> = roles.iter().map(Principal::key).collect();
        self.role_trust.retain(|key, known| {
            if in_use.contains(key) {
                known.unused_since = None;
            } else if seen.access.complete().is_ok() {
                known.unused_since.get_or_insert(seen.at);
            }
            known.unused_since.is_none_or(|since| seen.at.duration_since(since) < KEPT_UNUSED)
        });
        for NewAdmin { name, role, .. } in
            self.people.observe(seen, self.saw_rbac, &mut self.sequence)
        {
            let what = format!("{name} became cluster admin through {}", role.short());
            self.timeline.record(seen.at, Topic::Note, &what);
        }
        self.record_assignments(seen);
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
            unused_since: None,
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

    /// Records who gained or lost a role in Identity Center. People join and leave groups every
    /// day, so the summary names only those who gained a route to admin.
    fn record_assignments(&mut self, seen: Observation<'_>) {
        let Some(reading) =
            seen.fleet.directory.as_ref().filter(|reading| reading.at() > self.people_seen_at)
        else {
            return;
        };
        self.people_seen_at = reading.at();
        let changes = reading.value().into_iter().flat_map(|directory| &directory.changes);
        for (key, change) in changes {
            let target = self.iam.targets.iter().find(|role| role.key() == *key);
            let with_route = target.or_else(|| Some(&self.iam.holders.get(key)?.latest()?.holder));
            let mapped = seen.access.get(key).filter(|who| who.effective.is_some());
            let Some(role) = with_route.or(mapped.map(|who| &who.principal)) else { continue };
            // An auditor asks for every name, so a long list takes several events.
            let record = |timeline: &mut Timeline, verb: &str, names: &[String]| {
                for names in names.chunks(PEOPLE_PER_EVENT).map(|names| names.join(", ")) {
                    let what = format!("in Identity Center, {} was {verb} {names}", role.short());
                    timeline.record(seen.at, Topic::Note, &what);
                }
            };
            let timeline = &mut self.timeline;
            if with_route.is_some() && !self.people.has_role(key) {
                for name in change.added.iter().take(MAX_PEOPLE_NAMED) {
                    record(timeline, "given to", std::slice::from_ref(name));
                    timeline.count_last(QuietKind::PersonGainedRoute, name);
                }
                if let Some(rest @ [_, ..]) = change.added.get(MAX_PEOPLE_NAMED..) {
                    record(timeline, "given to", rest);
                    let name = format!("{} others", rest.len());
                    timeline.count_last(QuietKind::PersonGainedRoute, &name);
                }
            } else {
                record(timeline, "given to", &change.added);
            }
            record(timeline, "taken from", &change.removed);
        }
    }
}

/// Whether the principal is the auditor's role, and has the auditor's grant and nothing more. The
/// auditor's template writes the trust policy of that role.
fn is_only_auditor(who: &PrincipalAccess) -> bool {
    who.standard == Some(StandardGrant::Auditor)
        && who.effective.as_ref().is_some_and(|access| {
            let mut bindings = access.bindings.iter();
            who.is_standard(&access.grant)
                && !access.is_admin()
                && bindings.all(|bound| bound.is_for_everyone() || *bound.held_as == *AUDITOR_GROUP)
        })
}
