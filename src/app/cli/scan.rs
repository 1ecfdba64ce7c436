//! The `scan` command, which audits live clusters.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::audit::run_and_report;
use super::exit::Exit;
use super::output::ReportOptions;
use super::selectors::{SELECTS_CLUSTERS, SelectionOptions};
use crate::app::failure::Failure;
use crate::app::run::{Inputs, RunContext, Shard};
use crate::app::settings::{Settings, SettingsArgs};
use crate::aws::collect::{Collector, Progress};
use crate::aws::storage::{Location, Storage};

#[derive(clap::Args)]
#[command(mut_arg("clusters", |arg| arg.help(SELECTS_CLUSTERS)))]
pub(super) struct Args {
    /// Also save what was read, for `audit`, `who`, `migrate` and `check-plan`.
    #[arg(long, value_name = "FILE")]
    save_snapshot: Option<Location>,
    #[command(flatten)]
    selection: SelectionOptions,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    report: ReportOptions,
}

pub(super) async fn connect(settings: &Settings, storage: &Storage) -> Result<Collector, Failure> {
    Collector::connect(storage.sdk().await, settings.scope.clone())
        .await
        .map_err(Failure::configuration)
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let mut settings = args.settings.resolve(storage).await?;
    let selection = args.selection.after_scan_of(&mut settings.scope);
    let settings = &settings;
    let inputs = Inputs::read(settings, storage).await.or_fail()?;
    let collector = connect(settings, storage).await?;
    let cx = RunContext::new(settings, storage, args.report.purpose())
        .with_collector(&collector)
        .selecting(&selection);
    let shard = shard_with_progress_bar(&collector).await;
    run_and_report(&cx, shard, inputs, args.save_snapshot.as_ref(), &args.report).await
}

/// Lists the accounts to scan. If standard error is a terminal, a progress bar shows there until
/// the shard has read its clusters.
pub(super) async fn shard_with_progress_bar(collector: &Collector) -> Shard {
    let bar = ProgressBar::new(0).with_message("listing accounts");
    if let Ok(style) = ProgressStyle::with_template("{spinner} [{bar:20}] {elapsed} {wide_msg}") {
        bar.set_style(style.progress_chars("=> "));
    }
    bar.enable_steady_tick(Duration::from_millis(120));
    let plan = collector.plan().await;
    let accounts = plan.accounts.len();
    bar.set_length(accounts as u64);
    let counts = [const { AtomicUsize::new(0) }; 3];
    Shard::scan_with_progress(plan, move |event| {
        let [entered, read, found] = &counts;
        let (count, done, added) = match event {
            Progress::AccountDone => (entered, 1, 0),
            Progress::ClusterDone => (read, 1, 0),
            Progress::ClusterFound => (found, 0, 1),
        };
        count.fetch_add(1, Ordering::Relaxed);
        bar.inc_length(added);
        bar.inc(done);
        let [entered, read, found] = counts.each_ref().map(|count| count.load(Ordering::Relaxed));
        bar.set_message(format!("{entered}/{accounts} accounts, {read}/{found} clusters"));
    })
}
