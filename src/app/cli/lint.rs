//! The `lint` command, which checks aws-auth manifests offline.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::exit::{Exit, complain, tell};
use super::output::{ReportOptions, read_input};
use crate::app::failure::Failure;
use crate::app::settings::{ConfigOption, OfflineConfig};
use crate::aws::storage::{Location, Storage};
use crate::model::report::Report;
use crate::parse::aws_auth::manifest::{MAX_FILE_BYTES, is_template};
use crate::parse::text;
use crate::rules::offline::lint::{Linted, lint};

#[derive(clap::Args)]
pub(super) struct Args {
    /// YAML or JSON manifests, exports or patches. Use `-` for standard input.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<Location>,
    /// Skip Helm and Terraform templates with a note, as the pre-commit hook does.
    #[arg(long)]
    skip_templates: bool,
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    report: ReportOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let config = args.config.offline(storage).await?;
    let mut report = Report::empty(Timestamp::now());
    let mut loaded = Vec::new();
    let mut notes = BTreeSet::new();
    let mut templates = Vec::new();
    let mut all_checked = true;
    for location in &args.files {
        match lint_file(storage, location, &args, &config, report.generated_at).await {
            Ok(None) => templates.push(location.to_string()),
            Ok(Some(linted)) => {
                report.coverage.files += 1;
                report.findings.extend(linted.findings);
                loaded.extend(linted.loaded);
                notes.extend(linted.notes);
            }
            // Carry on, because a hook passes many files at once and one bad file should not hide
            // the findings in the others.
            Err(failure) => {
                all_checked = false;
                complain(&failure);
                if !args.report.is_printed_as_text() {
                    report.notes.push(format!("Not checked: {failure}"));
                }
            }
        }
    }
    let skipped = (!templates.is_empty()).then(|| {
        format!(
            "Skipped, since a template can be checked only once it is rendered: {}. Pipe the \
             output of `helm template` or `templatefile` to `lint -`.",
            templates.join(", ")
        )
    });
    if report.coverage.files == 0 {
        if let Some(note) = skipped {
            tell(&format!("note: {note}"));
        }
        return Ok(if all_checked { Exit::Clean } else { Exit::Failed });
    }
    report.notes.extend(skipped.into_iter().chain(notes));
    // If a file has several aws-auth ConfigMaps, `kubectl apply` leaves the last one in place.
    report.loaded = loaded.pop().filter(|_| args.files.len() == 1);
    let exit = args.report.finish(storage, report, &config.overrides).await?;
    Ok(if all_checked { exit } else { Exit::Failed })
}

/// Returns `None` if the file is a template and is skipped.
async fn lint_file(
    storage: &Storage,
    location: &Location,
    args: &Args,
    config: &OfflineConfig,
    now: Timestamp,
) -> Result<Option<Linted>, Failure> {
    let (name, bytes) = read_input(storage, location, MAX_FILE_BYTES as u64).await?;
    let text = text::decode(&bytes).map_err(|error| error.to_string());
    if args.skip_templates && text.as_deref().is_ok_and(is_template) {
        return Ok(None);
    }
    text.and_then(|text| {
        config.check(now, |standards| lint(&name, &text, standards, now)).map(Some)
    })
    .map_err(|problem| Failure::input(format!("{name}: {problem}")))
}
