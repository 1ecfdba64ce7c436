//! The `audit` command, which audits saved snapshots.

use super::exit::Exit;
use super::next_steps;
use super::output::ReportOptions;
use super::selectors::Selectors;
use crate::app::failure::Failure;
use crate::app::run::{self, Inputs, Outcome, RunContext, Shard};
use crate::app::settings::{AlertOptions, AuditOptions, ConfigOption, SettingsArgs};
use crate::app::snapshots;
use crate::aws::storage::{Location, Storage};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Snapshot files, folders or `s3://` prefixes. The newest reading of each source is used.
    #[arg(required = true, value_name = "SNAPSHOT")]
    files: Vec<Location>,
    /// Also save the merged snapshot, for `who`, `migrate` and `check-plan`.
    #[arg(long, value_name = "FILE")]
    save_snapshot: Option<Location>,
    #[command(flatten)]
    selectors: Selectors,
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
    let Args { files, save_snapshot, selectors, config, audit, alerts, report } = args;
    let settings =
        &SettingsArgs { config, audit, alerts, ..SettingsArgs::default() }.resolve(storage).await?;
    let inputs = Inputs::read(settings, storage).await.or_fail()?;
    let mut saved = Vec::new();
    for location in &files {
        let found = snapshots::read_all(storage, location).await;
        if found.is_empty() {
            return Err(Failure::input(format!(
                "{location} holds no snapshot; save one with `scan --save-snapshot`"
            )));
        }
        saved.extend(found.into_iter().collect::<Result<Vec<_>, _>>().map_err(Failure::input)?);
    }
    let selection = selectors.selection();
    let cx = RunContext::new(settings, storage, report.purpose()).selecting(&selection);
    run_and_report(&cx, Shard::saved(saved), inputs, save_snapshot.as_ref(), &report).await
}

/// Does the run, saves the snapshot if the user asked for that, and shows the report. Both `audit`
/// and `scan` end with this function.
pub(super) async fn run_and_report(
    cx: &RunContext<'_>,
    shard: Shard,
    inputs: Inputs,
    save_snapshot: Option<&Location>,
    options: &ReportOptions,
) -> Result<Exit, Failure> {
    let (Outcome { mut report, mut failures, .. }, fleet) = run::run(cx, shard, inputs).await?;
    if let Some(file) = save_snapshot {
        failures.extend(snapshots::save(cx.storage, file, &fleet).await.err());
    }
    if cx.collector.is_some() {
        report.next_steps = next_steps::after(
            &report,
            &fleet,
            &cx.settings.scope,
            cx.selection,
            cx.storage.profile(),
        );
    }
    options.show(cx.storage, &report, &failures).await
}
