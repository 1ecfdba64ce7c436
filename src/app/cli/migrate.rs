//! `migrate`: the verdict, steps and code for the move to `API`.

use std::io::Write;

use super::exit::{Exit, complain};
use super::fleet::{FleetOptions, SELECTS_CLUSTERS, SelectionOptions};
use super::output::{Sink, TableFormat as Format};
use crate::app::failure::Failure;
use crate::app::settings::words;
use crate::aws::storage::Storage;
use crate::model::{Cluster, Snapshot, Width};
use crate::output::migration::Form;
use crate::remediate::migrate::{Plan, Ranking};

#[derive(clap::Args)]
#[command(mut_arg("clusters", |arg| arg.help(SELECTS_CLUSTERS)))]
pub(super) struct Args {
    // One cluster that is named gets a plan. Any other selection is ranked by what is left to do.
    #[command(flatten)]
    selection: SelectionOptions,
    /// Print the plan as code.
    #[arg(long, value_name = "FORM", value_parser = words::<Form>())]
    emit: Option<Form>,
    /// The format of the plan or the ranking; `json` is the same as `--emit json`, and `csv` is
    /// always the ranking.
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    sink: Sink,
    #[command(flatten)]
    fleet: FleetOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let form = match (args.emit, args.format) {
        (form, Format::Text) | (form @ None, Format::Csv) => form,
        (None | Some(Form::Json), Format::Json) => Some(Form::Json),
        (Some(form), _) => {
            return Err(Failure::input(format!("--emit {form} has its own format; drop --format")));
        }
    };
    let (fleet, selection) = args.fleet.select(args.selection, storage).await?;
    let selected = selection.select(&fleet).map_err(Failure::input)?;
    let one = selection.names_one_cluster() && args.format != Format::Csv;
    let Some(cluster) = selected.clusters.first().filter(|_| one) else {
        if let Some(form) = form.filter(|form| !matches!(form, Form::Json)) {
            return Err(Failure::input(format!("--emit {form} is for one cluster; add --cluster")));
        }
        let ranking = Ranking::of(selected, &fleet);
        let write = |out: &mut dyn Write| match form {
            None if args.format == Format::Csv => ranking.write_csv(out),
            None => ranking.write_text(args.sink.width(), out),
            Some(_) => ranking.write_json(out),
        };
        args.sink.write(storage, write).await?;
        return Ok(Exit::Clean);
    };
    let (text, exit) = plan(cluster, &fleet, form, args.sink.width())?;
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
