//! Writes a cluster's timeline and open findings as text or JSON, for the `history` command.

use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::json::{v1, write_json};
use super::{table, write_fitted};
use crate::drift::changes::Timeline;
use crate::model::{Author, Finding, Status, Version, Width};
use crate::state::ClusterState;
use crate::state::config::Overrides;

pub(crate) struct History<'a> {
    state: &'a ClusterState,
    /// The revisions of aws-auth and the other changes in access, oldest first.
    events: Vec<Event<'a>>,
    /// The open findings, with the config's mutes and severity overrides applied.
    open: Vec<Finding>,
}

struct Event<'a> {
    seen_at: Timestamp,
    /// The number of the aws-auth revision. It is `None` for any other kind of event.
    revision: Option<u32>,
    what: &'a str,
    /// How this revision differs from the previous one. It is empty for other events.
    details: Vec<String>,
    changed_by: Option<&'a Author>,
}

impl<'a> History<'a> {
    pub(crate) fn new(
        state: &'a ClusterState,
        timeline: &'a Timeline,
        overrides: &Overrides,
        now: Timestamp,
    ) -> Self {
        let rows: Vec<_> = timeline
            .revisions
            .iter()
            .map(|revision| revision.rows(&state.cluster.partition))
            .collect();
        let details = rows.windows(2).map(|pair| pair[0].describe_all(&pair[1]));
        let details = std::iter::once(Vec::new()).chain(details);
        let revisions = timeline.revisions.iter().zip(details).map(|(revision, details)| Event {
            details,
            seen_at: revision.seen_at,
            revision: Some(revision.number),
            what: match (&revision.config_map, revision.number) {
                (None, _) => "there is no aws-auth",
                (Some(_), 1) => "aws-auth as first seen",
                (Some(_), _) => "aws-auth changed",
            },
            changed_by: revision.author.as_ref(),
        });
        let others = timeline.events.iter().map(|event| Event {
            seen_at: event.seen_at,
            revision: None,
            what: &event.what,
            details: Vec::new(),
            changed_by: event.author.as_ref(),
        });
        let mut events: Vec<_> = revisions.chain(others).collect();
        events.sort_by_key(|event| event.seen_at);
        let mut open: Vec<_> = state.open_findings.shown().collect();
        for finding in &mut open {
            overrides.apply(finding, &state.labels(), now);
        }
        Self { state, events, open }
    }

    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let timeline = self.events.iter().map(|Event { seen_at, revision, what, changed_by, .. }| {
            json!({ "seen_at": seen_at, "revision": revision, "what": what, "changed_by": changed_by })
        });
        let open: Vec<v1::Finding<'_>> = v1::list(&self.open);
        let document = json!({
            "schema_version": Version::<1>,
            "cluster": self.state.cluster,
            "last_scanned": self.state.last_scanned(),
            "timeline": timeline.collect::<Value>(),
            "open_findings": open,
        });
        write_json(&document, out)
    }

    pub(crate) fn write_text(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        write_fitted(width, out, |out| self.write_lines(width, out))
    }

    fn write_lines(&self, width: Width, out: &mut dyn Write) -> io::Result<()> {
        let time = |at: Option<Timestamp>| at.map(|at| format!("{at:.0}")).unwrap_or_default();
        writeln!(
            out,
            "{}, last scanned {}\n",
            self.state.cluster,
            time(self.state.last_scanned())
        )?;
        let events = self.events.iter().map(|event| {
            let revision = event.revision.map(|number| number.to_string()).unwrap_or_default();
            let by = event.changed_by.map(|author| format!("; by {author}")).unwrap_or_default();
            vec![
                time(Some(event.seen_at)),
                revision,
                format!(
                    "{}{}{}{by}",
                    event.what,
                    if event.details.is_empty() { "" } else { ": " },
                    event.details.join("; ")
                ),
            ]
        });
        let events: Vec<_> = events.collect();
        writeln!(out, "{}", table::render(&["SEEN", "REVISION", "WHAT"], &events, width))?;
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
