//! `history`: a cluster's timeline, and its earlier aws-auth.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

use super::Exit;
use super::output::Sink;
use crate::app::failure::Failure;
use crate::app::pipeline::Store;
use crate::app::settings::ConfigOption;
use crate::aws::storage::{Location, Storage};
use crate::drift::changes::Timeline;
use crate::model::{Author, ClusterArn, Finding, Version};
use crate::output::{table, write_json};
use crate::parse::aws_auth::render_manifest;
use crate::state::ClusterState;

/// Where the state is, for the commands that need nothing else.
#[derive(clap::Args)]
pub(super) struct StateOption {
    /// The state that scans keep: a folder or `s3://bucket/prefix`.
    #[arg(long, env = "AUDITOR_STATE", value_name = "PLACE")]
    state: Option<Location>,
    #[command(flatten)]
    config: ConfigOption,
}

impl StateOption {
    pub(super) async fn resolve(self, storage: &Storage) -> Result<Location, Failure> {
        let in_file = self.config.state(storage).await?;
        self.state
            .or(in_file)
            .ok_or_else(|| Failure::configuration("give --state, as the scans were given it"))
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// The cluster, by name or ARN.
    #[arg(long)]
    cluster: String,
    /// Print this revision of aws-auth as a manifest, ready for `kubectl apply -f`.
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    /// The format of the timeline.
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    sink: Sink,
    #[command(flatten)]
    state: StateOption,
}

#[derive(Serialize)]
struct History<'a> {
    schema_version: Version<1>,
    cluster: &'a ClusterArn,
    last_scanned: Option<Timestamp>,
    /// Oldest first.
    timeline: Vec<Moment<'a>>,
    open_findings: Vec<&'a Finding>,
}

#[derive(Serialize)]
struct Moment<'a> {
    seen_at: Timestamp,
    revision: Option<u32>,
    what: &'a str,
    changed_by: Option<&'a Author>,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let root = args.state.resolve(storage).await?;
    let store = Store::new(storage, Some(&root));
    let known = store.clusters().await.map_err(Failure::storage)?;
    let arn = ClusterArn::select(&known, &args.cluster).map_err(Failure::input)?;
    let state = store.load(ClusterState::new(arn.clone())).await;
    let state = state.into_result().map_err(Failure::storage)?;
    let nothing = Timeline::default();
    let timeline = state.changes.as_ref().map_or(&nothing, |changes| &changes.timeline);
    if let Some(number) = args.revision {
        let manifest = manifest(timeline, number).map_err(Failure::input)?;
        args.sink.write(storage, |out| out.write_all(manifest.as_bytes())).await?;
        return Ok(Exit::Clean);
    }
    let history = History {
        schema_version: Version,
        cluster: arn,
        last_scanned: state.last_scanned(),
        timeline: moments(timeline),
        open_findings: state.open_findings.findings().collect(),
    };
    match args.format {
        Format::Text => args.sink.write(storage, |out| history.write_text(out)).await?,
        Format::Json => args.sink.write(storage, |out| write_json(&history, out)).await?,
    }
    Ok(Exit::Clean)
}

fn manifest(timeline: &Timeline, number: u32) -> Result<String, String> {
    let Some(revision) = timeline.revisions.iter().find(|revision| revision.number == number)
    else {
        let kept: Vec<_> = timeline.revisions.iter().map(|r| r.number.to_string()).collect();
        return Err(format!("revision {number} is not kept; these are: [{}]", kept.join(", ")));
    };
    match &revision.config_map {
        Some(config_map) => Ok(render_manifest(&config_map.data)),
        None => Err(format!("at revision {number} there was no aws-auth; choose another")),
    }
}

fn moments(timeline: &Timeline) -> Vec<Moment<'_>> {
    let revisions = timeline.revisions.iter().map(|revision| Moment {
        seen_at: revision.seen_at,
        revision: Some(revision.number),
        what: match (&revision.config_map, revision.number) {
            (None, _) => "there is no aws-auth",
            (Some(_), 1) => "aws-auth as first seen",
            (Some(_), _) => "aws-auth changed",
        },
        changed_by: revision.author.as_ref(),
    });
    let events = timeline.events.iter().map(|event| Moment {
        seen_at: event.seen_at,
        revision: None,
        what: &event.what,
        changed_by: event.author.as_ref(),
    });
    let mut moments: Vec<_> = revisions.chain(events).collect();
    moments.sort_by_key(|moment| moment.seen_at);
    moments
}

impl History<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let time = |at: Option<Timestamp>| at.map(|at| format!("{at:.0}")).unwrap_or_default();
        writeln!(out, "{}, last scanned {}\n", self.cluster, time(self.last_scanned))?;
        let moments = self.timeline.iter().map(|moment| {
            let revision = moment.revision.map(|number| number.to_string()).unwrap_or_default();
            let by = moment.changed_by.map(|author| format!("; by {author}")).unwrap_or_default();
            vec![time(Some(moment.seen_at)), revision, format!("{}{by}", moment.what)]
        });
        writeln!(
            out,
            "{}",
            table::render(&["SEEN", "REVISION", "WHAT"], &moments.collect::<Vec<_>>())
        )?;
        let open = self.open_findings.iter().map(|finding| {
            vec![
                time(finding.first_seen),
                finding.id.clone(),
                finding.rule.clone(),
                finding.summary.clone(),
            ]
        });
        if !self.open_findings.is_empty() {
            writeln!(
                out,
                "{}",
                table::render(&["OPEN SINCE", "ID", "RULE", "FINDING"], &open.collect::<Vec<_>>())
            )?;
        }
        writeln!(out, "To print an earlier aws-auth as a manifest, add --revision N.")
    }
}
