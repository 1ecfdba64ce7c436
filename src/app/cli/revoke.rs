//! `revoke`: the plan that takes a principal's access away.

use super::Exit;
use super::output::{Sink, TextOrJson, accept_gaps, exit_for};
use super::selection::SelectionOptions;
use super::snapshot::read_snapshot;
use crate::access::who::Sought;
use crate::app::failure::Failure;
use crate::app::pipeline::Inputs;
use crate::app::settings::{AuditOptions, Bound, ConfigOption, Given};
use crate::aws::storage::{Location, Storage};
use crate::model::Selection;
use crate::remediate::revoke::Revocation;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file written by `scan --save-snapshot`, or the `--reports` location, for its latest.
    #[arg(long, value_name = "PATH")]
    snapshot: Location,
    /// An ARN; or the whole name of a role, user, permission set or person, or a pipeline's subject.
    #[arg(long, value_parser = Sought::parse)]
    principal: Sought,
    #[command(flatten)]
    selection: SelectionOptions,
    /// Sources as for `scan --declared`, to name the code that declares it.
    #[arg(long, env = "AUDITOR_DECLARED", value_name = "[CLUSTER=]PATH", value_delimiter = ',')]
    declared: Option<Vec<Bound>>,
    /// The format of the plan.
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    sink: Sink,
    #[command(flatten)]
    config: ConfigOption,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let audit = AuditOptions { declared: args.declared, ..AuditOptions::default() };
    let settings =
        Given { config: args.config, audit, ..Given::default() }.resolve(storage).await?;
    let fleet = read_snapshot(storage, &args.snapshot).await?;
    let selected = Selection::from(args.selection).select(&fleet).map_err(Failure::input)?;
    let declared = Inputs::read_declared(&settings, storage).await.or_fail()?.bind(&fleet);
    let plan = Revocation::plan(&args.principal, &selected, &fleet, &declared.by_cluster);
    let mut plan = plan.map_err(Failure::input)?;
    plan.gaps.extend(declared.gaps);
    accept_gaps(&mut plan.gaps, &fleet, &settings.config.overrides);
    match args.format {
        TextOrJson::Text => args.sink.write_coloured(storage, |out| plan.write_text(out)).await?,
        TextOrJson::Json => args.sink.write(storage, |out| plan.write_json(out)).await?,
    }
    Ok(if plan.is_proved() { exit_for(&plan.gaps) } else { Exit::Gaps })
}
