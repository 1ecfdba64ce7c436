//! The `history` command, which prints a cluster's timeline or an earlier revision of its aws-auth.

use itertools::Itertools;

use super::exit::Exit;
use super::output::{Sink, TextOrJson};
use crate::app::failure::Failure;
use crate::app::settings::ConfigOption;
use crate::app::store::Store;
use crate::aws::storage::{Location, Storage};
use crate::drift::changes::{Revision, Rollback, Timeline};
use crate::model::ClusterArn;
use crate::output::history::History;
use crate::parse::aws_auth::{render_manifest, render_patch};
use crate::state::ClusterState;
use crate::state::config::Overrides;

/// The location of the state, for the commands that read no cluster.
#[derive(Clone, clap::Args)]
pub(super) struct StateOption {
    /// The state that scans keep: a folder or `s3://bucket/prefix`.
    #[arg(long, env = "AUDITOR_STATE", value_name = "PATH")]
    state: Option<Location>,
    #[command(flatten)]
    config: ConfigOption,
}

impl StateOption {
    pub(super) async fn resolve(self, storage: &Storage) -> Result<(Location, Overrides), Failure> {
        let (in_file, overrides) = self.config.state(storage).await?;
        let missing =
            || Failure::configuration("give --state, with the same location that the scans use");
        Ok((self.state.or(in_file).ok_or_else(missing)?, overrides))
    }
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// The cluster, by name or ARN.
    #[arg(long)]
    cluster: String,
    /// Print this revision of aws-auth as a manifest, ready for `kubectl apply -f`.
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    /// Print that revision as a merge patch against the latest aws-auth that a scan saw. The patch
    /// keeps the node rows that EKS added later, and removes the data keys that were added later.
    #[arg(long, requires = "revision")]
    patch: bool,
    /// The format of the timeline.
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    sink: Sink,
    #[command(flatten)]
    state: StateOption,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let (root, overrides) = args.state.resolve(storage).await?;
    let store = Store::new(storage, Some(&root));
    let known = store.clusters().await.map_err(Failure::storage)?;
    let arn = ClusterArn::select(&known, &args.cluster).map_err(Failure::input)?;
    let state = store.load(ClusterState::new(arn.clone())).await;
    let state = state.into_result().map_err(Failure::storage)?;
    let nothing = Timeline::default();
    let timeline = state.changes.as_ref().map_or(&nothing, |changes| &changes.timeline);
    if let Some(number) = args.revision {
        let revision = find(timeline, number).map_err(Failure::input)?;
        let manifest = match state.changes.as_ref().filter(|_| args.patch) {
            Some(changes) => patch(changes.rollback(revision)),
            None => render_manifest(&revision.data().cloned().unwrap_or_default()),
        };
        args.sink.write(storage, |out| out.write_all(manifest.as_bytes())).await?;
        return Ok(Exit::Clean);
    }
    let history = History::new(&state, timeline, &overrides, jiff::Timestamp::now());
    match args.format {
        TextOrJson::Text => {
            args.sink.write_text(storage, |width, out| history.write_text(width, out)).await?;
        }
        TextOrJson::Json => args.sink.write(storage, |out| history.write_json(out)).await?,
    }
    Ok(Exit::Clean)
}

fn patch(Rollback { data, removed_keys, kept, unaccepted }: Rollback) -> String {
    for role in kept {
        tracing::warn!("the patch keeps the node role {role}, which EKS added after this revision");
    }
    for principal in unaccepted {
        tracing::warn!("the patch gives {principal} access that is not accepted");
    }
    render_patch(&data, &removed_keys)
}

fn find(timeline: &Timeline, number: u32) -> Result<&Revision, String> {
    let Some(revision) = timeline.revisions.iter().find(|revision| revision.number == number)
    else {
        let kept = timeline.revisions.iter().map(|revision| revision.number).join(", ");
        return Err(format!("revision {number} is not kept; these are: [{kept}]"));
    };
    match &revision.config_map {
        Some(_) => Ok(revision),
        None => Err(format!("at revision {number} there was no aws-auth; choose another")),
    }
}
