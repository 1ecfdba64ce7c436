//! Writes one cluster's timeline and open findings.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::drift::changes::{Coverage, Timeline};
use crate::model::{Author, ClusterArn, Finding, Status, Version, Width};
use crate::output::json::{v1, write_json};
use crate::output::{table, write_fitted};
use crate::state::ClusterState;
use crate::state::config::Overrides;

pub(crate) struct History {
    pub(super) cluster: ClusterArn,
    pub(super) last_scanned: Option<Timestamp>,
    pub(super) deleted_at: Option<Timestamp>,
    since: Option<Timestamp>,
    coverage: Coverage,
    /// The revisions of aws-auth and the other changes in access, oldest first.
    pub(super) events: Vec<Event>,
    /// Each sentence says which changes of access may be missing from the events.
    pub(super) caveats: Vec<String>,
    /// The open findings, with the config's mutes and severity overrides applied.
    open: Vec<Finding>,
}

/// These fields are published in the JSON of `history`, so their names never change.
#[derive(Serialize)]
pub(super) struct Event {
    pub seen_at: Timestamp,
    /// The number of the aws-auth revision. It is `None` for any other kind of event.
    revision: Option<u32>,
    what: String,
    /// How this revision differs from the previous one. It is empty for other events.
    details: Vec<String>,
    changed_by: Option<Author>,
    /// Whether the event changes no person's or pipeline's access.
    pub is_routine: bool,
}

impl Event {
    pub(super) fn text(&self) -> String {
        let by = self.changed_by.as_ref().map(|author| format!("; by {author}"));
        let colon = if self.details.is_empty() { "" } else { ": " };
        format!("{}{colon}{}{}", self.what, self.details.join("; "), by.unwrap_or_default())
    }
}

fn events_of(timeline: &Timeline, partition: &str) -> Vec<Event> {
    let rows: Vec<_> = timeline.revisions.iter().map(|revision| revision.rows(partition)).collect();
    // The first revision is the baseline, or else an event says what it changed.
    let earlier_rows = rows.first().into_iter().chain(&rows);
    let revisions = timeline.revisions.iter().zip(earlier_rows.zip(&rows));
    let revisions = revisions.map(|(revision, (old, new))| {
        let what = match (&revision.config_map, revision.number) {
            (None, _) => "there is no aws-auth",
            (Some(_), 1) => "aws-auth as first seen",
            (Some(_), _) => "aws-auth changed",
        };
        Event {
            seen_at: revision.seen_at,
            revision: Some(revision.number),
            what: what.to_owned(),
            details: old.describe_all(new),
            changed_by: revision.author.clone(),
            is_routine: old.changes_only_nodes(new),
        }
    });
    let others = timeline.events.iter().map(|event| Event {
        seen_at: event.seen_at,
        revision: None,
        what: event.what.clone(),
        details: Vec::new(),
        changed_by: event.author.clone(),
        is_routine: event.is_routine,
    });
    let mut events: Vec<_> = revisions.chain(others).collect();
    events.sort_by_key(|event| event.seen_at);
    events
}

fn caveats(state: &ClusterState, coverage: Coverage, since: Option<Timestamp>) -> Vec<String> {
    let day = |at: Timestamp| at.strftime("%F");
    let start = match (coverage.dropped_until, coverage.began_at) {
        (Some(at), _) if Some(at) >= since => {
            Some(format!("The timeline has dropped changes up to {}.", day(at)))
        }
        (_, Some(at)) if since.is_some_and(|since| at > since) => {
            Some(format!("The timeline does not reach back to --since: it begins on {}.", day(at)))
        }
        (_, Some(_)) => None,
        (_, None) => Some("No scan has recorded the start of the timeline.".to_owned()),
    };
    let unread = state.unread_access().filter(|_| state.deleted_at.is_none()).map(|source| {
        format!("The last scan could not read {}, so changes may be missing.", source.label())
    });
    let unsearched = coverage.unsearched_until.filter(|at| Some(*at) >= since).map(|at| {
        format!("Edits that were undone may be missing up to {}: a log was not searched.", day(at))
    });
    start.into_iter().chain(unsearched).chain(unread).collect()
}

pub(super) fn time(at: Option<Timestamp>) -> String {
    at.map(|at| format!("{at:.0}")).unwrap_or_default()
}

impl History {
    pub(crate) fn new(
        state: &ClusterState,
        since: Option<Timestamp>,
        overrides: &Overrides,
        now: Timestamp,
    ) -> Self {
        let nothing = Timeline::default();
        let timeline = state.changes.as_ref().map_or(&nothing, |changes| &changes.timeline);
        let mut events = events_of(timeline, &state.cluster.partition);
        events.retain(|event| Some(event.seen_at) >= since);
        let mut open: Vec<_> = state.open_findings.shown().collect();
        for finding in &mut open {
            overrides.apply(finding, &state.labels(), now);
        }
        let mut history = Self {
            cluster: state.cluster.clone(),
            last_scanned: state.last_scanned(),
            deleted_at: state.deleted_at,
            since,
            coverage: timeline.coverage,
            events,
            caveats: caveats(state, timeline.coverage, since),
            open,
        };
        history.expect_scan_after(since);
        history
    }

    /// Adds a caveat if the cluster still exists, and was last scanned before this time.
    pub(super) fn expect_scan_after(&mut self, time: Option<Timestamp>) {
        let is_stale = |at: &Timestamp| Some(*at) < time && self.deleted_at.is_none();
        let Some(at) = self.last_scanned.filter(is_stale) else { return };
        let caveat = format!("The timeline ends with the last scan, on {}.", at.strftime("%F"));
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }

    pub(super) fn json(&self) -> Value {
        let open: Vec<v1::Finding<'_>> = v1::list(&self.open);
        json!({
            "schema_version": Version::<1>,
            "cluster": self.cluster,
            "last_scanned": self.last_scanned,
            "deleted_at": self.deleted_at,
            "since": self.since,
            "complete_since": self.coverage.dropped_until.max(self.coverage.began_at),
            "caveats": self.caveats,
            "timeline": self.events,
            "open_findings": open,
        })
    }

    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        write_json(&self.json(), out)
    }

    pub(super) fn heading(&self) -> String {
        match self.deleted_at {
            Some(at) => format!("{}, gone since {at:.0}", self.cluster),
            None => format!("{}, last scanned {}", self.cluster, time(self.last_scanned)),
        }
    }

    pub(crate) fn write_text(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        write_fitted(width, out, |out| self.write_lines(width, out))
    }

    fn write_lines(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", self.heading())?;
        self.since
            .iter()
            .try_for_each(|at| writeln!(out, "Showing what was seen since {at:.0}."))?;
        self.caveats.iter().try_for_each(|caveat| writeln!(out, "{caveat}"))?;
        if let Some(at) = self.coverage.routine_dropped_until.filter(|at| Some(*at) >= self.since) {
            let day = at.strftime("%F");
            writeln!(out, "Routine events, such as those of nodes, were dropped up to {day}.")?;
        }
        let events = self.events.iter().map(|event| {
            let revision = event.revision.map(|number| number.to_string()).unwrap_or_default();
            vec![time(Some(event.seen_at)), revision, event.text()]
        });
        let events: Vec<_> = events.collect();
        writeln!(out, "\n{}", table::render(&["SEEN", "REVISION", "WHAT"], &events, width))?;
        let row = |finding: &Finding| {
            let severity = format!(
                "{}{}",
                finding.severity,
                match finding.status {
                    Status::Muted | Status::Known => format!(", {}", finding.status),
                    _ => String::new(),
                }
            );
            vec![
                time(finding.first_seen),
                finding.id.clone(),
                severity,
                finding.rule.clone(),
                finding.summary.clone(),
            ]
        };
        let open: Vec<_> = self.open.iter().map(row).collect();
        if !open.is_empty() {
            writeln!(
                out,
                "{}",
                table::render(&["OPEN SINCE", "ID", "SEVERITY", "RULE", "FINDING"], &open, width)
            )?;
        }
        writeln!(out, "To print an earlier aws-auth as a manifest, add --revision N.")
    }
}
