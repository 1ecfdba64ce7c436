//! The `who` command, which lists who has access to each cluster, and why.

use super::exit::Exit;
use super::output::{TableFormat as Format, accept_gaps, exit_for};
use super::question::QuestionOptions;
use crate::access::listing::Action;
use crate::access::who::{PrincipalQuery, Question, answer};
use crate::app::failure::Failure;
use crate::aws::storage::Storage;
use crate::remediate::unblock::add_fixes;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only this role, user, permission set, person, group or pipeline. Give an ARN, a name, part
    /// of a name, or a pattern in which `*` stands for any text, or the username in a Forbidden
    /// error. For one cluster, the answer shows each step of signing in, and the fix.
    #[arg(long, value_parser = PrincipalQuery::parse)]
    principal: Option<PrincipalQuery>,
    /// Only cluster admins. Those who can become admin are listed separately.
    #[arg(long)]
    admin: bool,
    /// Only those who may do this, such as `get secrets`, `create pods/exec` or `patch
    /// deployments.apps`.
    #[arg(long, num_args = 2, value_names = ["VERB", "RESOURCE"], action = clap::ArgAction::Set)]
    can: Option<Vec<String>>,
    /// The namespace for --can. By default, access in any namespace counts.
    #[arg(long, short, requires = "can")]
    namespace: Option<String>,
    /// Write CSV with one row for each person or pipeline, cluster and level of access.
    #[arg(long)]
    sign_off: bool,
    /// The format of the answer.
    #[arg(long, default_value = "text", default_value_if("sign_off", "true", "csv"))]
    format: Format,
    #[command(flatten)]
    question: QuestionOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let QuestionOptions { selection, sink, source } = args.question;
    if args.sign_off && args.format != Format::Csv {
        return Err(Failure::input("--sign-off is a form of CSV; drop --format"));
    }
    let can = match args.can.as_deref() {
        Some([verb, resource]) => {
            Some(Action::new(verb, resource, args.namespace.as_deref()).map_err(Failure::input)?)
        }
        _ => args.principal.as_ref().and_then(|query| query.refused.clone()),
    };
    let overrides = source.config.offline(storage).await?.overrides;
    let (fleet, selection) = source.select(selection, storage).await?;
    let selected = selection.select(&fleet).map_err(Failure::input)?;
    let question = Question { principal: args.principal, admins_only: args.admin, can };
    let mut answer = answer(&question, &selected, &fleet);
    add_fixes(&mut answer.diagnoses, &question.level(), &fleet);
    accept_gaps(&mut answer.gaps, &fleet, &overrides);
    match args.format {
        Format::Text => {
            sink.write_text(storage, |width, out| answer.write_text(width, out)).await?;
        }
        Format::Json => sink.write(storage, |out| answer.write_json(out)).await?,
        Format::Csv if args.sign_off => {
            sink.write(storage, |out| answer.write_sign_off(out)).await?;
        }
        Format::Csv => sink.write(storage, |out| answer.write_csv(out)).await?,
    }
    Ok(exit_for(&answer.gaps))
}
