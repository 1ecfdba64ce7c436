//! `demo`: the real pipeline on a built-in organization.

use super::Exit;
use super::output::ReportOptions;
use crate::app::failure::Failure;
use crate::app::pipeline::{self, Inputs, Pipeline};
use crate::app::settings::Given;
use crate::aws::storage::{Location, Storage};
use crate::model::Snapshot;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Also save the sample organization, to try `who`, `migrate` and `audit` on it.
    #[arg(long, value_name = "FILE")]
    save_snapshot: Option<Location>,
    #[command(flatten)]
    report: ReportOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let fleet: Snapshot =
        serde_saphyr::from_str(include_str!("demo.yaml")).map_err(Failure::input)?;
    if let Some(location) = &args.save_snapshot {
        pipeline::save_snapshot(storage, location, &fleet).await?;
    }
    // Default settings, so that made-up findings never reach a real topic or state.
    let settings = &Given::default().resolve(storage).await?;
    let outcome = Pipeline::new(settings, storage, args.report.purpose())
        .audit(&fleet, Inputs::default())
        .await;
    args.report.show(storage, &outcome).await.map(|_| Exit::Clean)
}
