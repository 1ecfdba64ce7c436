//! The `ack` command, which accepts changes of access and so resolves their findings.

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::exit::Exit;
use super::history::StateOption;
use super::output::print;
use crate::app::failure::Failure;
use crate::app::store::{STATES_AT_ONCE, Store};
use crate::aws::storage::Storage;
use crate::model::text_safety::printable;
use crate::model::{ClusterArn, Finding};
use crate::state::ClusterState;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The IDs of the findings, from a report or an alert.
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// The cluster, by name or ARN. Without it, every cluster's state is searched.
    #[arg(long)]
    cluster: Option<String>,
    /// Accept every open change of that cluster.
    #[arg(long, requires = "cluster", conflicts_with = "ids")]
    all: bool,
    /// The reason for accepting the change, which the cluster's timeline records.
    #[arg(long)]
    reason: Option<String>,
    /// Accept a change even if the alert about its latest form has not been delivered.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    state: StateOption,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let (root, _) = args.state.resolve(storage).await?;
    let store = Store::new(storage, Some(&root));
    let mut clusters = store.clusters().await.map_err(Failure::storage)?;
    if let Some(name) = &args.cluster {
        clusters = vec![ClusterArn::select(&clusters, name).map_err(Failure::input)?.clone()];
    }
    let is_chosen = |finding: &Finding| {
        args.ids.contains(&finding.id) || (args.all && finding.is_about_a_change())
    };

    // Every ID is checked before any state is written.
    let mut states = stream::iter(&clusters)
        .map(|arn| store.load(ClusterState::new(arn.clone())))
        .buffered(STATES_AT_ONCE);
    let mut found = Vec::new();
    let mut unreadable = None;
    let mut unannounced = None;
    while let Some(state) = states.next().await {
        match state.into_result() {
            Ok(state) => {
                for finding in state.open_findings.findings().filter(|finding| is_chosen(finding)) {
                    if !args.force && state.open_findings.has_unsent_update(&finding.id) {
                        unannounced = Some(finding.clone());
                    }
                    found.push(finding.clone());
                }
            }
            Err(error) => unreadable = Some(Failure::storage(error)),
        }
    }
    if let Some(failure) = unreadable.filter(|_| found.len() < args.ids.len().max(1)) {
        return Err(failure);
    }
    check_ids(&args.ids, &found).map_err(Failure::input)?;

    if let Some(Finding { id, summary, .. }) = unannounced {
        return Err(Failure::input(format!(
            "{id} is now: {}. No alert has yet told everyone of that; wait for the next scheduled \
            scan to deliver one, or accept the change with --force",
            printable(&summary)
        )));
    }
    let reason_note = args.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let mut lines = Vec::new();
    for arn in clusters
        .iter()
        .filter(|arn| found.iter().any(|finding| finding.cluster.as_ref() == Some(arn)))
    {
        let acknowledged = store.update(ClusterState::new(arn.clone()), |state| {
            // A scan may have saved a further change in the meantime.
            let is_as_checked = |finding: &Finding| {
                found
                    .iter()
                    .any(|checked| checked.id == finding.id && checked.evidence == finding.evidence)
            };
            state.acknowledge(is_as_checked, &reason_note, Timestamp::now())
        });
        for finding in acknowledged.await.map_err(Failure::storage)? {
            lines.push(format!(
                "Acknowledged {} in {arn}: {}",
                finding.id,
                printable(&finding.summary)
            ));
        }
    }
    if lines.len() < found.len() {
        lines.push(
            "A scan changed some of these findings meanwhile; see `history`, and run `ack` again."
                .to_owned(),
        );
    }
    if lines.is_empty() {
        lines.push("There is no open change to acknowledge.".to_owned());
    }
    print(|out| writeln!(out, "{}", lines.join("\n"))).map(|()| Exit::Clean)
}

/// Fails unless every ID names an open finding that is about a change of access.
fn check_ids(ids: &[String], found: &[Finding]) -> Result<(), String> {
    if let Some(id) = ids.iter().find(|id| !found.iter().any(|finding| finding.id == **id)) {
        return Err(format!(
            "no open finding has the ID {id:?}; `history --cluster NAME` lists them"
        ));
    }
    match found.iter().find(|finding| !finding.is_about_a_change()) {
        Some(Finding { id, rule, .. }) => Err(format!(
            "{id} is a {rule} finding, which is resolved when its cause is fixed; to silence \
            it, add a mute to the config"
        )),
        None => Ok(()),
    }
}
