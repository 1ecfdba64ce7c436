//! One cause, in however many clusters, as one message.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;

use jiff::Timestamp;

use super::alert_group::{AlertGroup, Transition};
use super::incident;
use crate::model::{Closure, Subject, stable_id};
use crate::output::message::console;
use crate::output::message::content::{Link, Locations, Message, Part, Tone};
use crate::output::message::text::{count, line};

const MAX_LOCATIONS: usize = 10;
const MAX_EVIDENCE: usize = 4;

/// Groups with the same cause and the same change.
pub(super) struct SharedCause<'a> {
    pub worst: AlertGroup<'a>,
    others: Vec<AlertGroup<'a>>,
}

impl<'a> SharedCause<'a> {
    pub(super) fn of(worst: AlertGroup<'a>) -> Self {
        Self { worst, others: Vec::new() }
    }

    /// Most urgent first.
    pub(super) fn group(mut groups: Vec<AlertGroup<'a>>) -> Vec<Self> {
        groups.sort_by_key(|group| (Reverse(group.weight()), group.subject.cluster()));
        let mut causes = BTreeMap::<_, Self>::new();
        for group in groups {
            let key = (group.change(), group.ending(), group.cause());
            if let Some(cause) = causes.get_mut(&key) {
                cause.others.push(group);
            } else {
                causes.insert(key, Self::of(group));
            }
        }
        let mut causes: Vec<_> = causes.into_values().collect();
        causes.sort_by_key(|Self { worst, others }| {
            (worst.change() == Transition::Resolved, Reverse((worst.weight(), others.len())))
        });
        causes
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &AlertGroup<'a>> {
        self.leads().flat_map(AlertGroup::members)
    }

    /// One for each cluster's incident.
    fn leads(&self) -> impl Iterator<Item = &AlertGroup<'a>> {
        once(&self.worst).chain(&self.others)
    }

    pub(super) fn is_shared(&self) -> bool {
        !self.others.is_empty()
    }

    pub(super) fn tone(&self) -> Tone {
        match self.worst.subject {
            _ if self.worst.change() == Transition::Resolved => Tone::Resolved,
            Subject::Finding(finding) => Tone::Finding(finding.severity),
            Subject::Gap(_) => Tone::Gap,
        }
    }

    pub(super) fn title(&self) -> String {
        let change = self.worst.change();
        let title = match self.worst.subject {
            Subject::Finding(finding) => {
                let status = match change {
                    Transition::StillOpen => "Open",
                    Transition::New => "New",
                    Transition::Worse => "Worse",
                    Transition::OpenedAndResolved => "New and resolved",
                    Transition::Resolved => match self.worst.closure() {
                        Some(Closure::Acknowledged) => "Acknowledged",
                        Some(Closure::OutOfScope) => "Out of scope",
                        Some(Closure::PolicyRemoved) => "Policy removed",
                        Some(Closure::ClusterDeleted) | None => "Resolved",
                    },
                };
                let (place, findings) =
                    (self.extent(), self.worst.members().filter_map(AlertGroup::finding).count());
                let what = match self.worst.incident().filter(|_| !change.is_resolved()) {
                    _ if findings == 1 => format!("{} in {place}", finding.rule),
                    Some(incident) => format!(
                        "{} in {place}: {}",
                        incident.title,
                        incident::worst_effect(&self.worst)
                    ),
                    None => format!("{} in {place}", count(findings, "finding")),
                };
                format!("{status} ({}): {what}", finding.severity)
            }
            Subject::Gap(gap) => {
                let status = match change {
                    Transition::StillOpen => "Still cannot read",
                    Transition::New | Transition::Worse => "Cannot read",
                    Transition::OpenedAndResolved => "Temporarily could not read",
                    Transition::Resolved => "Can now read",
                };
                format!("{status} {}", gap.source.phrase(&self.extent()))
            }
        };
        line(&title, 200)
    }

    /// The one location, or how many there are.
    fn extent(&self) -> String {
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

    /// The body of a message about one alert.
    fn parts(&self) -> Vec<Part> {
        let worst = &self.worst;
        let cause = worst
            .incident()
            .filter(|it| !it.details.is_empty() || worst.change() == Transition::Resolved);
        let mut parts = vec![
            Part::text(once(worst.what_happened()).chain(cause.map(incident::what))),
            Part::text(worst.facts().into_iter().chain(worst.timeline())),
        ];
        match worst.subject {
            _ if worst.change() == Transition::Resolved => {}
            Subject::Finding(finding) => {
                let evidence = finding.evidence.iter().map(|e| format!("{}: {}", e.source, e.text));
                parts.push(Part::list("Evidence", evidence, MAX_EVIDENCE));
            }
            Subject::Gap(_) if worst.change().is_resolved() => {}
            Subject::Gap(_) => parts.push(Part::text([
                "This is a gap, not a finding: what cannot be read is not audited.".to_owned(),
            ])),
        }
        let rollback =
            worst.incident().and_then(|it| it.rollback.as_ref()).filter(|_| worst.fix().is_some());
        // All that a change's own fix says is to undo or accept it.
        let is_needless = |commands: &[String]| {
            rollback.is_some_and(|(_, fix)| {
                fix.commands == commands
                    || worst.finding().is_some_and(|it| it.rule == "access-changed")
            })
        };
        let own = worst.fix().filter(|(_, commands)| !is_needless(commands));
        parts.extend(own.map(|(text, commands)| Part::fix(&self.heading("Fix"), text, commands)));
        parts
            .extend(rollback.map(|(_, fix)| {
                Part::fix(&self.heading("To roll back"), &fix.text, &fix.commands)
            }));
        parts
    }

    /// For commands that apply to one cluster.
    pub(super) fn heading(&self, text: &str) -> String {
        if self.is_shared() { format!("{text} (for the one above)") } else { text.to_owned() }
    }

    /// Shows the worst group in full, and the others in a line each.
    pub(super) fn message(&self, locations: &Locations) -> Message {
        let worst = &self.worst;
        let mut parts = if worst.related.is_empty() { self.parts() } else { incident::parts(self) };
        let others = self.others.iter().map(|group| self.difference(group));
        let heading = format!("{} more like it", others.len());
        // Their commands differ from those shown.
        let is_partial = self.is_shared()
            && (others.len() > MAX_LOCATIONS || parts.iter().any(|it| it.command.is_some()));
        parts.push(Part { is_partial, ..Part::list(&heading, others, MAX_LOCATIONS) });
        parts.extend(incident::ack(self, locations));
        parts.retain(|part| !part.is_empty());

        let causes = std::slice::from_ref(self);
        let (id, event_ids) = identify(causes);
        Message {
            id,
            event_ids,
            thread: stable_id(&[&worst.cause()]),
            tone: self.tone(),
            title: self.title(),
            parts,
            link: self.link(),
            at: latest(causes).unwrap_or(worst.at),
        }
    }

    /// Where another group is, and what it has that the worst does not.
    fn difference(&self, group: &AlertGroup) -> String {
        let mut words = vec![group.location()];
        let author = |it: &AlertGroup| {
            let of_finding = || it.finding()?.changed_by.as_deref();
            it.incident()
                .and_then(|it| it.author.as_ref())
                .or_else(of_finding)
                .map(|author| author.who.clone())
        };
        let rollback = group.incident().and_then(|it| it.rollback.as_ref());
        words.extend(rollback.map(|(number, _)| format!("Roll back to revision {number}")));
        words.extend(
            author(group)
                .filter(|own| Some(own) != author(&self.worst).as_ref())
                .map(|who| format!("Changed by: {who}")),
        );
        words.extend(Some(group.what_happened()).filter(|own| *own != self.worst.what_happened()));
        words.join(". ")
    }
}

pub(super) fn latest(causes: &[SharedCause]) -> Option<Timestamp> {
    causes.iter().flat_map(SharedCause::groups).map(|group| group.at).max()
}

/// The ID of a message about `causes`, and those of its events. A single event's ID is reused.
pub(super) fn identify(causes: &[SharedCause]) -> (String, Vec<String>) {
    let events = causes.iter().flat_map(SharedCause::groups).flat_map(|group| &group.events);
    let mut ids: Vec<_> = events.map(|event| event.event_id.as_str()).collect();
    ids.sort_unstable();
    let id = if let [only] = ids[..] { only.to_owned() } else { stable_id(&ids) };
    (id, ids.into_iter().map(str::to_owned).collect())
}
