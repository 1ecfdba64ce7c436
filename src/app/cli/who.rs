//! The `who` command, which lists who has access to each cluster, and why.

use itertools::Itertools;

use super::exit::Exit;
use super::output::{TableFormat as Format, accept_gaps, exit_for};
use super::question::QuestionOptions;
use crate::access::listing::Action;
use crate::access::who::{PrincipalQuery, Question, answer};
use crate::app::failure::Failure;
use crate::aws::storage::Storage;
use crate::output::review::{Form, SheetScope, write_sheet};
use crate::rules::command::{selector_flags, word};

/// The flags that say whose access is listed.
#[derive(clap::Args)]
pub(super) struct QuestionFlags {
    /// Only this role, user, permission set, person, group or pipeline. Give an ARN, a name, part
    /// of a name, or a pattern in which `*` stands for any text.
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
}

impl QuestionFlags {
    pub(super) fn question(&self) -> Result<Question, String> {
        let can = match self.can.as_deref() {
            Some([verb, resource]) => Some(Action::new(verb, resource, self.namespace.as_deref())?),
            _ => None,
        };
        Ok(Question { principal: self.principal.clone(), admins_only: self.admin, can })
    }

    /// Writes the flags again, each with its value.
    fn written(&self) -> impl Iterator<Item = String> {
        let flags = [
            self.principal.as_ref().map(|query| format!("--principal={}", word(&query.text))),
            self.admin.then(|| "--admin".to_owned()),
            self.can
                .as_ref()
                .map(|all| format!("--can {}", all.iter().map(|it| word(it)).join(" "))),
            self.namespace.as_ref().map(|name| format!("--namespace {}", word(name))),
        ];
        flags.into_iter().flatten()
    }
}

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    whose: QuestionFlags,
    /// Write a CSV sheet for reviewers, with one row for each person or pipeline, cluster and level
    /// of access.
    #[arg(long)]
    sign_off: bool,
    /// Write the sheet with one row for each group, level and set of clusters.
    #[arg(long, requires = "sign_off")]
    short: bool,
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
    let question = args.whose.question().map_err(Failure::input)?;
    let overrides = source.config.offline(storage).await?.overrides;
    let (fleet, selection) = source.select(selection, storage).await?;
    let selected = selection.select(&fleet).map_err(Failure::input)?;
    let mut answer = answer(&question, &selected, &fleet);
    accept_gaps(&mut answer.gaps, &fleet, &overrides);
    match args.format {
        Format::Text => {
            sink.write_text(storage, |width, out| answer.write_text(width, out)).await?;
        }
        Format::Json => sink.write(storage, |out| answer.write_json(out)).await?,
        Format::Csv if args.sign_off => {
            let flags =
                selector_flags(&selection).into_iter().chain(args.whose.written()).join(" ");
            let scope = SheetScope { flags, as_of: fleet.taken_at };
            let form = if args.short { Form::Short } else { Form::Long };
            sink.write(storage, |out| write_sheet(&answer, &fleet, form, &scope, out)).await?;
        }
        Format::Csv => sink.write(storage, |out| answer.write_csv(out)).await?,
    }
    Ok(exit_for(&answer.gaps))
}
