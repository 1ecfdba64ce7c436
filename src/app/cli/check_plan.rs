//! The `check-plan` command, which shows who loses or gains access if a Terraform plan is applied.

use jiff::Timestamp;

use super::exit::Exit;
use super::fleet::FleetOptions;
use super::output::{ReportOptions, read_input};
use crate::app::failure::Failure;
use crate::aws::storage::{Location, Storage};
use crate::drift::declared::{Document, MAX_BYTES};
use crate::rules::offline::plan_check;

const CLUSTER_HELP: &str =
    "The name or ARN of the cluster, for resources that do not name their cluster";

#[derive(clap::Args)]
#[command(mut_arg("clusters", |arg| arg.help(CLUSTER_HELP)))]
pub(super) struct Args {
    /// The output of `terraform show -json PLAN`, or what `extract` made of it. Use `-` for
    /// standard input.
    #[arg(value_name = "PLAN.json")]
    plan: Location,
    #[command(flatten)]
    fleet: FleetOptions,
    #[command(flatten)]
    report: ReportOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let clusters = args.fleet.clusters();
    if clusters.len() > 1 {
        return Err(Failure::input(
            "give --cluster only once; it applies to resources that name no cluster",
        ));
    }
    let config = args.fleet.config.offline(storage).await?;
    let (name, bytes) = read_input(storage, &args.plan, MAX_BYTES).await?;
    let plan = Document::parse(&name, &bytes).map_err(Failure::input)?;
    let fleet = args.fleet.snapshot_if_requested(storage).await?;
    let cluster = clusters.first().map(String::as_str);
    let now = Timestamp::now();
    let report = config
        .check(now, |standards| plan_check::check(&plan, fleet.as_ref(), cluster, standards, now));
    args.report.finish(storage, report.map_err(Failure::input)?, &config.overrides).await
}
