//! `scan`: audit live clusters.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::Exit;
use super::audit::audit_and_report;
use super::output::ReportOptions;
use crate::app::failure::Failure;
use crate::app::pipeline::{Inputs, Pipeline};
use crate::app::settings::{Given, Settings};
use crate::aws::collect::{Collector, Progress};
use crate::aws::storage::{Location, Storage};
use crate::model::Snapshot;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Also save what was read, for `audit`, `who`, `migrate` and `check-plan`.
    #[arg(long, value_name = "FILE")]
    save_snapshot: Option<Location>,
    #[command(flatten)]
    given: Given,
    #[command(flatten)]
    report: ReportOptions,
}

pub(super) async fn connect(settings: &Settings, storage: &Storage) -> Result<Collector, Failure> {
    Collector::connect(storage.sdk().await, settings.scope.clone())
        .await
        .map_err(Failure::configuration)
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let settings = &args.given.resolve(storage).await?;
    let mut inputs = Inputs::read(settings, storage).await.or_fail()?;
    let collector = connect(settings, storage).await?;
    let run = Pipeline {
        collector: Some(&collector),
        ..Pipeline::new(settings, storage, args.report.purpose())
    };
    let mut fleet = inputs.complete_scan(with_progress(&run, &collector).await?, settings);
    let unsaved = run.add_people(&mut fleet).await;
    let exit =
        audit_and_report(&run, &fleet, inputs, args.save_snapshot.as_ref(), &args.report).await?;
    unsaved.map_or(Ok(exit), Err)
}

/// Scans, with a progress bar if standard error is a terminal.
pub(super) async fn with_progress(
    run: &Pipeline<'_>,
    collector: &Collector,
) -> Result<Snapshot, Failure> {
    let bar = ProgressBar::new(0).with_message("listing accounts");
    if let Ok(style) = ProgressStyle::with_template("{spinner} [{bar:20}] {elapsed} {wide_msg}") {
        bar.set_style(style.progress_chars("=> "));
    }
    bar.enable_steady_tick(Duration::from_millis(120));
    let plan = collector.plan().await;
    let accounts = plan.accounts.len();
    bar.set_length(accounts as u64);
    let counts = [const { AtomicUsize::new(0) }; 3];
    let handle = bar.clone();
    let progress = move |event: Progress| {
        let (count, done, added) = match event {
            Progress::AccountDone => (&counts[0], 1, 0),
            Progress::ClusterDone => (&counts[1], 1, 0),
            Progress::ClusterFound => (&counts[2], 0, 1),
        };
        count.fetch_add(1, Ordering::Relaxed);
        bar.inc_length(added);
        bar.inc(done);
        let [entered, read, found] = counts.each_ref().map(|count| count.load(Ordering::Relaxed));
        bar.set_message(format!("{entered}/{accounts} accounts, {read}/{found} clusters"));
    };
    let snapshot = run.scan(collector, plan, progress).await;
    handle.finish_and_clear();
    collector.check_contexts().map_err(Failure::configuration)?;
    Ok(snapshot)
}
