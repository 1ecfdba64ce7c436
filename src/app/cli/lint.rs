//! `lint`: check aws-auth manifests offline.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::output::{ReportOptions, read_input};
use super::{Exit, complain};
use crate::app::failure::Failure;
use crate::app::settings::{ConfigOption, OfflineConfig};
use crate::aws::storage::{Location, Storage};
use crate::model::report::Report;
use crate::parse::aws_auth::manifest::MAX_FILE_BYTES;
use crate::parse::text;
use crate::rules::offline::lint::{Linted, lint};

#[derive(clap::Args)]
pub(super) struct Args {
    /// YAML or JSON manifests, exports or patches; `-` is standard input.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<Location>,
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    report: ReportOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let config = args.config.offline(storage).await?;
    let mut report = Report::empty(Timestamp::now());
    let (mut loaded, mut notes) = (Vec::new(), BTreeSet::new());
    for location in &args.files {
        match lint_file(storage, location, &config, report.generated_at).await {
            Ok(linted) => {
                report.coverage.files += 1;
                report.findings.extend(linted.findings);
                loaded.extend(linted.loaded);
                notes.extend(linted.notes);
            }
            // A hook passes many files at once, and one bad file should not hide the others' faults.
            Err(failure) => {
                complain(&failure);
                report.notes.push(format!("Not checked: {failure}"));
            }
        }
    }
    report.notes.extend(notes);
    let all_checked = report.coverage.files == args.files.len();
    if report.coverage.files == 0 {
        return Ok(Exit::Failed);
    }
    // Of several aws-auth in one file, the last is the one that `kubectl apply` leaves in place.
    report.loaded = loaded.pop().filter(|_| args.files.len() == 1);
    let exit = args.report.finish(storage, report, &config.overrides).await?;
    Ok(if all_checked { exit } else { Exit::Failed })
}

async fn lint_file(
    storage: &Storage,
    location: &Location,
    config: &OfflineConfig,
    now: Timestamp,
) -> Result<Linted, Failure> {
    let (name, bytes) = read_input(storage, location, MAX_FILE_BYTES as u64).await?;
    let text = text::decode(&bytes).map_err(|error| error.to_string());
    text.and_then(|text| config.check(now, |by| lint(&name, &text, by, now)))
        .map_err(|problem| Failure::input(format!("{name}: {problem}")))
}
