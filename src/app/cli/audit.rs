//! `audit`: check saved snapshots.

use super::output::ReportOptions;
use super::{Exit, next_steps};
use crate::app::failure::Failure;
use crate::app::pipeline::{self, Inputs, Pipeline};
use crate::app::settings::{AlertOptions, AuditOptions, ConfigOption, Given};
use crate::aws::storage::{Location, Storage};
use crate::model::Snapshot;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Files, folders or `s3://` prefixes. The freshest reading of each source wins.
    #[arg(required = true, value_name = "SNAPSHOT")]
    files: Vec<Location>,
    /// Also save the merged snapshot, for `who`, `migrate` and `check-plan`.
    #[arg(long, value_name = "FILE")]
    save_snapshot: Option<Location>,
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    audit: AuditOptions,
    #[command(flatten)]
    alerts: AlertOptions,
    #[command(flatten)]
    report: ReportOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let Args { files, save_snapshot, config, audit, alerts, report } = args;
    let settings = &Given { config, audit, alerts, ..Given::default() }.resolve(storage).await?;
    let mut inputs = Inputs::read(settings, storage).await.or_fail()?;
    let mut snapshots = Vec::new();
    for location in &files {
        let found = pipeline::read_snapshots(storage, location).await;
        if found.is_empty() {
            return Err(Failure::input(format!(
                "{location} holds no snapshot; save one with `scan --save-snapshot`"
            )));
        }
        snapshots.extend(found.into_iter().collect::<Result<Vec<_>, _>>().map_err(Failure::input)?);
    }
    let fleet =
        inputs.complete(snapshots, settings).ok_or_else(|| Failure::input("give a snapshot"))?;
    let run = Pipeline::new(settings, storage, report.purpose());
    audit_and_report(&run, &fleet, inputs, save_snapshot.as_ref(), &report).await
}

/// How both `audit` and `scan` end.
pub(super) async fn audit_and_report(
    run: &Pipeline<'_>,
    fleet: &Snapshot,
    inputs: Inputs,
    save_snapshot: Option<&Location>,
    report: &ReportOptions,
) -> Result<Exit, Failure> {
    let mut outcome = run.audit(fleet, inputs).await;
    if let Some(file) = save_snapshot {
        outcome.failures.extend(pipeline::save_snapshot(run.storage, file, fleet).await.err());
    }
    if run.collector.is_some() {
        let (scope, profile) = (&run.settings.scope, run.storage.profile());
        outcome.report.next_steps = next_steps::after(&outcome.report, fleet, scope, profile);
    }
    report.show(run.storage, &outcome).await
}
