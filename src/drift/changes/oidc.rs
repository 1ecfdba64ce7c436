//! Tracks a cluster's OIDC providers, and the OIDC users and groups that are or can become admin.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tracked::Tracked;
use super::{Observation, Timeline, Topic};
use crate::access::{Entrance, Escalation};
use crate::model::{Confidence, OidcProvider, ServiceAccounts, is_default};

/// Each list is `None` until its first reading, which is the baseline.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OidcAccess {
    /// The providers, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub providers: Option<BTreeMap<String, Tracked<OidcProvider>>>,
    /// The users and groups, by [`crate::access::Identity::tag`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub admins: Option<BTreeMap<String, Tracked<OidcAdmin>>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct OidcAdmin {
    /// The name that RBAC binds.
    pub name: String,
    pub reach: Reach,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reach {
    Route(Confidence),
    Admin,
}

/// Compares one reading with a list. Returns each key that is new or went further, with `true`, and
/// each that is gone, with `false`.
fn compare<T: Clone>(
    list: &mut Option<BTreeMap<String, Tracked<T>>>,
    seen: BTreeMap<String, T>,
    exceeds: fn(&T, &T) -> bool,
    (at, sequence): (Timestamp, &mut u64),
) -> Vec<(String, bool)> {
    let is_baseline = list.is_none();
    let list = list.get_or_insert_default();
    let gone = list.extract_if(.., |key, _| !seen.contains_key(key));
    let mut events: Vec<_> = gone.map(|(key, _)| (key, false)).collect();
    for (key, now) in seen {
        let known = list.entry(key.clone()).or_insert(Tracked::NEW);
        if known.observe(now, is_baseline, exceeds, (at, sequence)) {
            events.push((key, true));
        }
    }
    events
}

impl OidcAccess {
    /// `sequence` is the cluster's counter of changes.
    pub(super) fn observe(
        &mut self,
        seen: Observation<'_>,
        sequence: &mut u64,
        timeline: &mut Timeline,
    ) {
        let Ok(providers) = seen.cluster.oidc_providers.live() else { return };
        // A provider's status changes by itself, and its settings cannot be edited.
        let settings = providers.into_iter().flatten().map(|provider| {
            (provider.name.clone(), OidcProvider { status: String::new(), ..provider.clone() })
        });
        let clock = (seen.at, &mut *sequence);
        let differs = |now: &OidcProvider, before: &OidcProvider| now != before;
        for (name, is_new) in compare(&mut self.providers, settings.collect(), differs, clock) {
            let what = if is_new { "associated" } else { "disassociated" };
            timeline.record(seen.at, Topic::Note, &format!("the OIDC provider {name} was {what}"));
        }

        // A cluster without providers has no OIDC admins, whatever its RBAC is.
        let has_rbac = seen.cluster.rbac.live().is_ok_and(|rbac| {
            rbac.is_some_and(|rbac| rbac.service_accounts != ServiceAccounts::Unread)
        });
        if !has_rbac && providers.is_some_and(|all| !all.is_empty()) {
            return;
        }
        let clock = (seen.at, &mut *sequence);
        let is_more = |now: &OidcAdmin, before: &OidcAdmin| now.reach > before.reach;
        for (who, is_new) in compare(&mut self.admins, admins(seen), is_more, clock) {
            let what =
                if is_new { "gained admin, or a route to it" } else { "lost its way to admin" };
            timeline.record(seen.at, Topic::Note, &format!("the {who} {what}"));
        }
    }

    /// Accepts the open changes whose key `is_chosen`.
    pub(crate) fn accept(&mut self, is_chosen: impl Fn(&str) -> bool) {
        let providers = self.providers.iter_mut().flatten();
        providers.filter(|(name, _)| is_chosen(name)).for_each(|(_, known)| known.accept());
        let admins = self.admins.iter_mut().flatten();
        admins.filter(|(tag, _)| is_chosen(tag)).for_each(|(_, known)| known.accept());
    }
}

fn admins(seen: Observation<'_>) -> BTreeMap<String, OidcAdmin> {
    let entrants = seen.routes.entrants().iter().filter(|entrant| entrant.via == Entrance::Oidc);
    let admins = entrants.filter_map(|entrant| {
        let reach = match seen.routes.in_kubernetes(entrant.effective.as_ref()?) {
            Escalation::Admin => Reach::Admin,
            Escalation::Route(route) => Reach::Route(route.confidence),
            Escalation::Unknown(_) | Escalation::None => return None,
        };
        let identity = &entrant.identity;
        Some((identity.tag(), OidcAdmin { name: identity.to_string(), reach }))
    });
    admins.collect()
}
