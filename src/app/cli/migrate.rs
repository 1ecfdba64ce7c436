//! `migrate`: the verdict, steps and code for the move to `API`.

use super::output::{Sink, TextOrJson};
use super::selection::SelectionOptions;
use super::{Exit, complain};
use crate::app::failure::Failure;
use crate::app::pipeline::read_snapshot;
use crate::app::settings::words;
use crate::aws::storage::{Location, Storage};
use crate::model::{Cluster, Selection, Snapshot};
use crate::output::migration::Form;
use crate::remediate::migrate::{Plan, Ranking};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file or `s3://` object written by `scan --save-snapshot`.
    #[arg(long, value_name = "FILE")]
    snapshot: Location,
    // One cluster that is named gets a plan. Any other selection is ranked by what is left to do.
    #[command(flatten)]
    selection: SelectionOptions,
    /// Print the plan as code.
    #[arg(long, value_name = "FORM", value_parser = words::<Form>())]
    emit: Option<Form>,
    /// The format of the plan or the ranking; `json` is the same as `--emit json`.
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    sink: Sink,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let form = match (args.emit, args.format) {
        (form, TextOrJson::Text) => form,
        (None | Some(Form::Json), TextOrJson::Json) => Some(Form::Json),
        (Some(form), TextOrJson::Json) => {
            return Err(Failure::input(format!("--emit {form} is not JSON; drop --format json")));
        }
    };
    let fleet = read_snapshot(storage, &args.snapshot).await.map_err(Failure::input)?;
    let selection = Selection::from(args.selection);
    let selected = selection.select(&fleet).map_err(Failure::input)?;
    let (text, exit) =
        match (selected.clusters.first().filter(|_| selection.names_one_cluster()), form) {
            (Some(cluster), _) => plan(cluster, &fleet, form)?,
            (None, None) => (Some(Ranking::of(selected, &fleet).text()), Exit::Clean),
            (None, Some(Form::Json)) => (Some(Ranking::of(selected, &fleet).json()), Exit::Clean),
            (None, Some(form)) => {
                return Err(Failure::input(format!(
                    "--emit {form} is for one cluster; add --cluster"
                )));
            }
        };
    if let Some(text) = text {
        args.sink.write(storage, |out| out.write_all(text.as_bytes())).await?;
    }
    Ok(exit)
}

/// Gives no text where an empty script or template could pass for one with nothing to do.
fn plan(
    cluster: &Cluster,
    fleet: &Snapshot,
    form: Option<Form>,
) -> Result<(Option<String>, Exit), Failure> {
    let (text, missing) = match Plan::make(cluster, fleet) {
        Ok(plan) => {
            let text = form.map_or_else(|| Ok(plan.text()), |form| plan.emit(form));
            (Some(text.map_err(Failure::input)?), plan.unknowns.clone())
        }
        Err(refusal) => match form {
            None => (Some(refusal.text()), refusal.missing),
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
