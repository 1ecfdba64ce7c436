//! Groups the alerts that have one cause, however many clusters they are in.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::iter::once;

use itertools::Itertools;
use jiff::Timestamp;

use super::alert_group::{AlertGroup, Transition};
use super::linked::linked;
use crate::model::text_safety::count;
use crate::model::{Consequence, Finding, Principal, Subject, stable_id};
use crate::output::message::console;
use crate::output::message::content::{Link, Tone};
use crate::rules::common_name;

/// The incidents of several clusters that have one cause.
pub(super) struct SharedCause<'a> {
    pub worst: AlertGroup<'a>,
    pub others: Vec<AlertGroup<'a>>,
}

/// What the incidents of two clusters must share to go in one message.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Cause(String),
    /// One author did the same thing in both, perhaps to principals of different names.
    Author(String, String),
    /// The same kind of outage began or ended in both, perhaps for roles of different names.
    Outage(String),
}

fn keys(lead: &AlertGroup<'_>) -> Vec<Key> {
    // A finding without a principal, such as `manual-edit`, is alike in unrelated incidents.
    let named =
        lead.related.iter().filter(|it| it.finding().is_some_and(|it| it.principal.is_some()));
    let mut keys: Vec<_> = once(lead).chain(named).map(|it| Key::Cause(it.cause_key())).collect();
    let Some(finding) = lead.finding() else { return keys };
    let consequence = finding.consequence();
    let author = lead.changed_by().filter(|author| author.is_from_a_log());
    keys.extend(
        author.map(|author| Key::Author(across_accounts(&author.who), finding.predicate())),
    );
    let is_outage = matches!(consequence, Consequence::Outage | Consequence::PendingOutage);
    keys.extend(is_outage.then(|| Key::Outage(finding.rule.clone())));
    keys
}

/// Returns a name that is the same for one person or pipeline in every account.
fn across_accounts(author: &str) -> String {
    match Principal::of_caller(author) {
        // Identity Center names a session after its user.
        Some(role) if role.permission_set().is_some() => author.rsplit('/').take(1).collect(),
        Some(caller) => common_name(&caller.to_string(), None),
        None => author.to_owned(),
    }
}

impl<'a> SharedCause<'a> {
    pub(super) fn of(worst: AlertGroup<'a>) -> Self {
        Self { worst, others: Vec::new() }
    }

    /// Sorts the incidents of single clusters into causes, and returns the most urgent cause first.
    pub(super) fn group(mut incidents: Vec<AlertGroup<'a>>) -> Vec<Self> {
        incidents.sort_by_cached_key(|lead| (lead.rank(), lead.subject.cluster()));
        let causes = linked(incidents, |lead| {
            let end = lead.transition().is_resolved().then(|| (lead.transition(), lead.ending()));
            keys(lead).into_iter().map(|key| (end, key)).collect()
        });
        let causes = causes.into_iter().map(|mut all| Self { worst: all.remove(0), others: all });
        causes.sorted_by_cached_key(|it| (it.worst.rank(), Reverse(it.others.len()))).collect()
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &AlertGroup<'a>> {
        self.leads().flat_map(AlertGroup::members)
    }

    /// Returns the leading group of each incident.
    fn leads(&self) -> impl Iterator<Item = &AlertGroup<'a>> {
        once(&self.worst).chain(&self.others)
    }

    /// Returns the incidents other than the worst. Those about a principal that no earlier one
    /// names come first, because a message has room for only a few.
    pub(super) fn worth_listing(&self) -> Vec<&AlertGroup<'a>> {
        let mut named = BTreeSet::new();
        let mut repeats = |lead: &AlertGroup<'_>| {
            let known = named.len();
            named.extend(lead.members().map(|it| it.finding().and_then(Finding::common_name)));
            named.len() == known
        };
        let ranked: Vec<_> = self.leads().map(|lead| (repeats(lead), lead)).skip(1).collect();
        ranked.into_iter().sorted_by_key(|(repeats, _)| *repeats).map(|(_, lead)| lead).collect()
    }

    pub(super) fn is_shared(&self) -> bool {
        !self.others.is_empty()
    }

    pub(super) fn tone(&self) -> Tone {
        match self.worst.subject {
            _ if self.worst.transition() == Transition::Resolved => match self.worst.closure() {
                None => Tone::Resolved,
                Some(_) => Tone::Neutral,
            },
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

/// Returns the ID of a message about `groups`, the IDs of its alerts, and the time of the latest. A
/// message with one alert takes that alert's ID.
pub(super) fn identify<'a>(
    groups: impl Iterator<Item = &'a AlertGroup<'a>>,
) -> (String, Vec<String>, Timestamp) {
    let events: Vec<_> = groups.flat_map(|group| &group.events).collect();
    let ids: Vec<_> = events.iter().map(|event| event.event_id.as_str()).sorted().collect();
    let id = if let [only] = ids[..] { only.to_owned() } else { stable_id(&ids) };
    let at = events.iter().map(|event| event.at).max().unwrap_or_default();
    (id, ids.into_iter().map(str::to_owned).collect(), at)
}
