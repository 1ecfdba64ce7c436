//! One cause, in however many clusters, as one notice.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::once;

use jiff::Timestamp;

use super::story::{Change, Story};
use crate::model::{Source, Subject, stable_id};
use crate::output::message::console;
use crate::output::message::notice::{Link, Notice, Part, Tone};
use crate::output::message::text::{count, line};

const MOST_PLACES: usize = 10;
const MOST_EVIDENCE: usize = 4;

/// Stories with the same cause and the same change.
pub(super) struct SharedCause<'a> {
    pub worst: Story<'a>,
    others: Vec<Story<'a>>,
}

impl<'a> SharedCause<'a> {
    pub(super) fn of(worst: Story<'a>) -> Self {
        Self { worst, others: Vec::new() }
    }

    /// Most urgent first.
    pub(super) fn group(mut stories: Vec<Story<'a>>) -> Vec<Self> {
        stories.sort_by_key(|story| (Reverse(story.weight()), story.subject.cluster()));
        let mut causes = BTreeMap::<_, Self>::new();
        for story in stories {
            let key = (story.change(), story.cause());
            if let Some(cause) = causes.get_mut(&key) {
                cause.others.push(story);
            } else {
                causes.insert(key, Self::of(story));
            }
        }
        let mut causes: Vec<_> = causes.into_values().collect();
        causes.sort_by_key(|Self { worst, others }| {
            (worst.change() == Change::Resolved, Reverse((worst.weight(), others.len())))
        });
        causes
    }

    pub(super) fn stories(&self) -> impl Iterator<Item = &Story<'a>> {
        once(&self.worst).chain(&self.others)
    }

    pub(super) fn is_shared(&self) -> bool {
        !self.others.is_empty()
    }

    pub(super) fn tone(&self) -> Tone {
        match self.worst.subject {
            _ if self.worst.change() == Change::Resolved => Tone::Over,
            Subject::Finding(finding) => Tone::Finding(finding.severity),
            Subject::Gap(_) => Tone::Blind,
        }
    }

    pub(super) fn title(&self) -> String {
        let change = self.worst.change();
        let title = match self.worst.subject {
            Subject::Finding(finding) => {
                let news = match change {
                    Change::StillOpen => "Open",
                    Change::New => "New",
                    Change::Worse => "Worse",
                    Change::CameAndWent => "Came and went",
                    Change::Resolved => "Resolved",
                };
                format!("{news} ({}): {} in {}", finding.severity, finding.rule, self.extent())
            }
            Subject::Gap(gap) => {
                let news = match change {
                    Change::StillOpen => "No sight of",
                    Change::New | Change::Worse => "Lost sight of",
                    Change::CameAndWent => "Lost and regained sight of",
                    Change::Resolved => "Regained sight of",
                };
                format!("{news} {}", unseen(gap.source, &self.extent()))
            }
        };
        line(&title, 200)
    }

    /// The one place, or how many there are.
    fn extent(&self) -> String {
        let places: BTreeSet<_> = self.stories().map(Story::place).collect();
        let noun = match self.worst.subject {
            _ if places.len() == 1 => return self.worst.short_place(),
            Subject::Gap(gap) if gap.cluster.is_none() && gap.region.is_some() => "Region",
            Subject::Gap(gap) if gap.cluster.is_none() => "account",
            _ => "cluster",
        };
        count(places.len(), noun)
    }

    pub(super) fn link(&self) -> Option<Link> {
        let cluster = self.worst.subject.cluster()?;
        let label = format!("Open {} in the console (account {})", cluster.name, cluster.account);
        Some(Link { label, url: console::access_tab(cluster)? })
    }

    /// Tells the worst story in full, and the others in a line each.
    pub(super) fn notice(&self) -> Notice {
        let worst = &self.worst;
        let mut parts = vec![
            Part::text([worst.what_happened()]),
            Part::text(worst.facts().into_iter().chain(worst.timeline())),
        ];
        match worst.subject {
            _ if worst.change() == Change::Resolved => {}
            Subject::Finding(finding) => {
                let evidence = finding.evidence.iter().map(|e| format!("{}: {}", e.source, e.text));
                parts.push(Part::list("Evidence", evidence, MOST_EVIDENCE));
            }
            Subject::Gap(_) if worst.change().is_over() => {}
            Subject::Gap(_) => parts.push(Part::text([
                "This is a gap, not a finding: what cannot be read is not audited.".to_owned(),
            ])),
        }
        let heading = if self.is_shared() { "Fix (for the one above)" } else { "Fix" };
        parts.extend(worst.remedy().map(|remedy| Part::remedy(heading, remedy)));
        let others = self.others.iter().map(|story| self.difference(story));
        parts.push(Part::list(&format!("{} more like it", others.len()), others, MOST_PLACES));
        parts.retain(|part| !part.is_empty());

        let causes = std::slice::from_ref(self);
        let (id, event_ids) = identify(causes);
        Notice {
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

    /// Where another story is, and what it has that the worst does not.
    fn difference(&self, story: &Story) -> String {
        let mut words = vec![story.place()];
        words.extend(story.author());
        words.extend(Some(story.what_happened()).filter(|own| *own != self.worst.what_happened()));
        words.join(". ")
    }
}

/// Completes "Lost sight of …".
fn unseen(source: Source, place: &str) -> String {
    let thing = match source {
        Source::Account | Source::Cluster => return place.to_owned(),
        Source::Organization => return "the organization's accounts".to_owned(),
        Source::Regions => "the enabled Regions",
        Source::Region => "the clusters",
        Source::AccessEntries => "the access entries",
        Source::AwsAuth => "aws-auth",
        Source::NodeGroups => "the node groups",
        Source::FargateProfiles => "the Fargate profiles",
        Source::Capabilities => "the capabilities",
        Source::Rbac => "RBAC",
        Source::Iam => "IAM",
        Source::Declared => "declared access",
        Source::Plan => "the plan",
        Source::Snapshot => "a snapshot",
        Source::State => "the stored history",
    };
    format!("{thing} in {place}")
}

pub(super) fn latest(causes: &[SharedCause]) -> Option<Timestamp> {
    causes.iter().flat_map(SharedCause::stories).map(|story| story.at).max()
}

/// The ID of a notice that tells `causes`, and those of its events. One event lends its own.
pub(super) fn identify(causes: &[SharedCause]) -> (String, Vec<String>) {
    let events = causes.iter().flat_map(SharedCause::stories).flat_map(|story| &story.events);
    let mut ids: Vec<_> = events.map(|event| event.event_id.as_str()).collect();
    ids.sort_unstable();
    let id = if let [only] = ids[..] { only.to_owned() } else { stable_id(&ids) };
    (id, ids.into_iter().map(str::to_owned).collect())
}
