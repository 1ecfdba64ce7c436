//! The `revoke` command, which prints a plan to remove a principal's access.

use super::exit::Exit;
use super::output::{TextOrJson, accept_gaps};
use super::question::QuestionOptions;
use crate::access::who::PrincipalQuery;
use crate::app::failure::Failure;
use crate::app::run::Inputs;
use crate::app::settings::{AuditOptions, Bound, SettingsArgs};
use crate::aws::storage::Storage;
use crate::remediate::revoke::Revocation;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Whose access to remove: an ARN, a pipeline's subject, or the whole name of a role, user,
    /// permission set or person.
    #[arg(long, value_parser = PrincipalQuery::parse)]
    principal: PrincipalQuery,
    /// The files that declare access, as for `scan --declared`. The plan then names the code that
    /// declares the principal's access.
    #[arg(long, env = "AUDITOR_DECLARED", value_name = "[CLUSTER=]PATH", value_delimiter = ',')]
    declared: Option<Vec<Bound>>,
    /// The format of the plan.
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    question: QuestionOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let QuestionOptions { selection, sink, source } = args.question;
    let audit = AuditOptions { declared: args.declared, ..AuditOptions::default() };
    let settings = SettingsArgs { config: source.config.clone(), audit, ..SettingsArgs::default() }
        .resolve(storage)
        .await?;
    let (fleet, selection) = source.select(selection, storage).await?;
    let selected = selection.select(&fleet).map_err(Failure::input)?;
    let declared = Inputs::read_declared(&settings, storage).await.or_fail()?.bind(&fleet);
    let plan = Revocation::plan(&args.principal, &selected, &fleet, &declared.by_cluster);
    let mut plan = plan.map_err(Failure::input)?;
    plan.gaps.extend(declared.gaps);
    accept_gaps(&mut plan.gaps, &fleet, &settings.config.overrides);
    accept_gaps(&mut plan.gaps_hiding_steps, &fleet, &settings.config.overrides);
    match args.format {
        TextOrJson::Text => {
            sink.write_text(storage, |width, out| plan.write_text(width, out)).await?;
        }
        TextOrJson::Json => sink.write(storage, |out| plan.write_json(out)).await?,
    }
    Ok(if plan.is_proved() { Exit::Clean } else { Exit::Gaps })
}
