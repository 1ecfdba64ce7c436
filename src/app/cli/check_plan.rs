//! `check-plan`: who loses or gains access if a Terraform plan is applied.

use jiff::Timestamp;

use super::Exit;
use super::output::{ReportOptions, read_input};
use super::snapshot::read_snapshot;
use crate::app::failure::Failure;
use crate::app::settings::ConfigOption;
use crate::aws::storage::{Location, Storage};
use crate::drift::declared::{Document, MAX_BYTES};
use crate::rules::offline::plan_check;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The output of `terraform show -json PLAN`, or an extract of it; `-` is standard input.
    #[arg(value_name = "PLAN.json")]
    plan: Location,
    /// For the access that the plan does not show: a file written by `scan --save-snapshot`, or
    /// the `--reports` location, for its latest.
    #[arg(long, value_name = "PATH")]
    snapshot: Option<Location>,
    /// The name or ARN of the cluster, for resources that name none.
    #[arg(long)]
    cluster: Option<String>,
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    report: ReportOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let config = args.config.offline(storage).await?;
    let (name, bytes) = read_input(storage, &args.plan, MAX_BYTES).await?;
    let plan = Document::parse(&name, &bytes).map_err(Failure::input)?;
    let fleet = match &args.snapshot {
        Some(location) => Some(read_snapshot(storage, location).await?),
        None => None,
    };
    let (cluster, now) = (args.cluster.as_deref(), Timestamp::now());
    let report = config.check(now, |by| plan_check::check(&plan, fleet.as_ref(), cluster, by, now));
    args.report.finish(storage, report.map_err(Failure::input)?, &config.overrides).await
}
