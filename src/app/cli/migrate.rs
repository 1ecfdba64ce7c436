//! The `migrate` command, which plans a cluster's move to the `API` authentication mode.
//!
//! If the user names one cluster, the command prints its plan. For any other selection, it ranks
//! the clusters by what is left to do.

use std::io::Write;

use super::exit::{Exit, complain};
use super::output::TableFormat as Format;
use super::question::QuestionOptions;
use crate::app::failure::Failure;
use crate::app::settings::words;
use crate::aws::storage::Storage;
use crate::model::{Cluster, Snapshot, Width};
use crate::output::migration::Form;
use crate::remediate::migrate::{Plan, Ranking};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print the plan as code.
    #[arg(long, value_name = "FORM", value_parser = words::<Form>())]
    emit: Option<Form>,
    /// The format of the plan or the ranking. `json` is the same as `--emit json`, and `csv` always
    /// prints the ranking.
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    question: QuestionOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let QuestionOptions { selection, sink, source } = args.question;
    let form = match (args.emit, args.format) {
        (form, Format::Text) | (form @ None, Format::Csv) => form,
        (None | Some(Form::Json), Format::Json) => Some(Form::Json),
        (Some(form), _) => {
            return Err(Failure::input(format!("--emit {form} has its own format; drop --format")));
        }
    };
    let (fleet, selection) = source.select(selection, storage).await?;
    let selected = selection.select(&fleet).map_err(Failure::input)?;
    let wants_plan = selection.names_one_cluster() && args.format != Format::Csv;
    let Some(cluster) = selected.clusters.first().filter(|_| wants_plan) else {
        if let Some(form) = form.filter(|form| !matches!(form, Form::Json)) {
            return Err(Failure::input(format!("--emit {form} is for one cluster; add --cluster")));
        }
        let ranking = Ranking::of(selected, &fleet);
        let write = |out: &mut dyn Write| match form {
            None if args.format == Format::Csv => ranking.write_csv(out),
            None => ranking.write_text(sink.width(), out),
            Some(_) => ranking.write_json(out),
        };
        sink.write(storage, write).await?;
        return Ok(Exit::Clean);
    };
    let (text, exit) = plan(cluster, &fleet, form, sink.width())?;
    if let Some(text) = text {
        sink.write(storage, |out| out.write_all(text.as_bytes())).await?;
    }
    Ok(exit)
}

/// If there is no safe plan, this returns no code at all, because an empty script or template would
/// look like a plan with nothing to do.
fn plan(
    cluster: &Cluster,
    fleet: &Snapshot,
    form: Option<Form>,
    width: Width,
) -> Result<(Option<String>, Exit), Failure> {
    let (text, missing) = match Plan::make(cluster, fleet) {
        Ok(plan) => {
            let text = form.map_or_else(|| Ok(plan.text(width)), |form| plan.emit(form));
            (Some(text.map_err(Failure::input)?), plan.unknowns.clone())
        }
        Err(refusal) => match form {
            None => (Some(refusal.text(width)), refusal.missing),
            Some(Form::Json) => (Some(refusal.json()), refusal.missing),
            Some(_) => (None, refusal.missing),
        },
    };
    if !matches!(form, None | Some(Form::Json)) {
        let outcome =
            if text.is_some() { "the plan is incomplete" } else { "there is no safe plan" };
        for evidence in &missing {
            complain(&Failure::input(format!("{outcome}: {evidence}")));
        }
    }
    Ok((text, if missing.is_empty() { Exit::Clean } else { Exit::Gaps }))
}
