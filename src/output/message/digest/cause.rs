//! Groups the alerts that have one cause, however many clusters they are in.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;

use itertools::Itertools;
use jiff::Timestamp;

use super::alert_group::{AlertGroup, Transition};
use crate::model::{Subject, stable_id};
use crate::output::message::console;
use crate::output::message::content::{Link, Tone};
use crate::output::message::text::count;

/// Alert groups that have the same cause and the same transition.
pub(super) struct SharedCause<'a> {
    pub worst: AlertGroup<'a>,
    pub others: Vec<AlertGroup<'a>>,
}

impl<'a> SharedCause<'a> {
    pub(super) fn of(worst: AlertGroup<'a>) -> Self {
        Self { worst, others: Vec::new() }
    }

    /// Sorts the groups into causes, and returns the most urgent cause first.
    pub(super) fn group(mut groups: Vec<AlertGroup<'a>>) -> Vec<Self> {
        groups.sort_by_key(|group| (Reverse(group.urgency()), group.subject.cluster()));
        let mut causes = BTreeMap::<_, Self>::new();
        for group in groups {
            let key = (group.transition(), group.ending(), group.cause_key());
            if let Some(cause) = causes.get_mut(&key) {
                cause.others.push(group);
            } else {
                causes.insert(key, Self::of(group));
            }
        }
        let mut causes: Vec<_> = causes.into_values().collect();
        causes.sort_by_key(|Self { worst, others }| {
            (worst.transition() == Transition::Resolved, Reverse((worst.urgency(), others.len())))
        });
        causes
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &AlertGroup<'a>> {
        self.leads().flat_map(AlertGroup::members)
    }

    /// Returns the leading group of each incident.
    fn leads(&self) -> impl Iterator<Item = &AlertGroup<'a>> {
        once(&self.worst).chain(&self.others)
    }

    /// Returns the groups other than the worst. An IAM policy may cause several findings about one
    /// principal in one cluster, and the most urgent stands for them all. It may also be given to
    /// several principals, so each one comes once before any comes again.
    pub(super) fn worth_listing(&self) -> Vec<&AlertGroup<'a>> {
        let mut listed = BTreeMap::<_, BTreeSet<_>>::new();
        let ranked = self.leads().filter_map(|group| {
            let Some(finding) = group.finding().filter(|it| it.cause.is_some()) else {
                return Some((0, group));
            };
            let clusters = listed.entry(&finding.principal).or_default();
            clusters.insert(&finding.cluster).then_some((clusters.len(), group))
        });
        ranked.skip(1).sorted_by_key(|(rank, _)| *rank).map(|(_, group)| group).collect()
    }

    pub(super) fn is_shared(&self) -> bool {
        !self.others.is_empty()
    }

    pub(super) fn tone(&self) -> Tone {
        match self.worst.subject {
            _ if self.worst.transition() == Transition::Resolved => Tone::Resolved,
            Subject::Finding(_) => Tone::Finding(self.worst.urgency()),
            Subject::Gap(_) => Tone::Gap,
        }
    }

    /// Names the location, or counts the locations if there are several.
    pub(super) fn extent(&self) -> String {
        let locations: BTreeSet<_> = self.leads().map(AlertGroup::location).collect();
        let noun = match self.worst.subject {
            _ if locations.len() == 1 => return self.worst.short_location(),
            Subject::Gap(gap) if gap.cluster.is_none() && gap.region.is_some() => "Region",
            Subject::Gap(gap) if gap.cluster.is_none() => "account",
            _ => "cluster",
        };
        count(locations.len(), noun)
    }

    pub(super) fn link(&self) -> Option<Link> {
        let cluster = self.worst.subject.cluster()?;
        let label = format!("Open {} in the console (account {})", cluster.name, cluster.account);
        Some(Link { label, url: console::access_tab(cluster)? })
    }

    /// Returns a heading for commands that apply only to the cluster that is shown in full.
    pub(super) fn heading(&self, text: &str) -> String {
        if self.is_shared() { format!("{text} (for the one above)") } else { text.to_owned() }
    }
}

pub(super) fn latest(causes: &[SharedCause]) -> Option<Timestamp> {
    causes.iter().flat_map(SharedCause::groups).map(|group| group.at).max()
}

/// Returns the ID of a message about `causes`, and the IDs of its alerts. A message with one alert
/// takes that alert's ID.
pub(super) fn identify(causes: &[SharedCause]) -> (String, Vec<String>) {
    let events = causes.iter().flat_map(SharedCause::groups).flat_map(|group| &group.events);
    let mut ids: Vec<_> = events.map(|event| event.event_id.as_str()).collect();
    ids.sort_unstable();
    let id = if let [only] = ids[..] { only.to_owned() } else { stable_id(&ids) };
    (id, ids.into_iter().map(str::to_owned).collect())
}
