//! The `diff` command, which compares a snapshot with an earlier one, or with a signed sheet.

use clap::Parser;

use super::exit::Exit;
use super::fleet::read_snapshot;
use super::output::{Sink, TextOrJson, accept_gaps};
use super::selectors::Selectors;
use super::who::QuestionFlags;
use crate::access::who::Question;
use crate::app::failure::Failure;
use crate::app::settings::ConfigOption;
use crate::app::snapshots;
use crate::aws::storage::{Location, Storage};
use crate::model::text_safety::count;
use crate::model::{FleetPart, Labels, Selection, Snapshot};
use crate::output::review::{Comparison, SignedSheet};
use crate::output::write_json;
use crate::parse::text;

#[derive(clap::Args)]
#[command(after_help = EXIT_CODES)]
pub(super) struct Args {
    /// An earlier snapshot, or the CSV of a sheet from `who --sign-off` with its decisions.
    before: Location,
    /// A snapshot, or a `--reports` location for the latest snapshot there.
    after: Location,
    #[command(flatten)]
    selectors: Selectors,
    /// The format of the result.
    #[arg(long, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    sink: Sink,
    #[command(flatten)]
    config: ConfigOption,
}

const EXIT_CODES: &str = "Exit codes:
  0  everything was compared, and no rejected access remains
  1  access that the sheet rejects remains
  2  bad usage or bad input, such as an ambiguous row
  3  part of the access could not be read";

/// The flags that a sheet records of the `who` command that wrote it.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct RecordedFlags {
    #[command(flatten)]
    selectors: Selectors,
    #[command(flatten)]
    question: QuestionFlags,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let overrides = args.config.offline(storage).await?.overrides;
    let selection = args.selectors.selection();
    let before = read_before(storage, &args.before).await?;
    let after = read_snapshot(storage, &args.after).await?;
    let mut comparison = match before {
        Before::Sheet(sheet) => with_sheet(&sheet, &after, &selection)
            .map_err(|problem| Failure::input(format!("{}: {problem}", args.before)))?,
        Before::Snapshot(before) => {
            let mut comparison = with_snapshot(&before, &after, &selection)?;
            accept_gaps(&mut comparison.gaps_before, &before, &overrides);
            comparison
        }
    };
    accept_gaps(&mut comparison.gaps, &after, &overrides);
    match args.format {
        TextOrJson::Text => {
            args.sink.write_text(storage, |width, out| comparison.write_text(width, out)).await?;
        }
        TextOrJson::Json => args.sink.write(storage, |out| write_json(&comparison, out)).await?,
    }
    Ok(if comparison.has_rejected_access() {
        Exit::Findings
    } else if comparison.is_incomplete() {
        Exit::Gaps
    } else {
        Exit::Clean
    })
}

enum Before {
    Snapshot(Box<Snapshot>),
    Sheet(SignedSheet),
}

async fn read_before(storage: &Storage, file: &Location) -> Result<Before, Failure> {
    let bytes = storage.require(file, snapshots::MAX_BYTES).await.map_err(Failure::input)?.bytes;
    let invalid = |problem: String| Failure::input(format!("{file}: {problem}"));
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(invalid("this is a workbook; save the sheet as CSV in UTF-8".to_owned()));
    }
    let text = text::decode_without_nul(&bytes);
    let text = text.map_err(|error| invalid(format!("{error}. In Excel, choose \"CSV UTF-8\"")))?;
    if text.trim_start().starts_with('{') {
        let snapshot = snapshots::parse(file, &bytes).map_err(Failure::input)?;
        return Ok(Before::Snapshot(Box::new(snapshot)));
    }
    SignedSheet::parse(&text).map(Before::Sheet).map_err(invalid)
}

/// Compares each cluster that the selectors pick in either snapshot.
fn with_snapshot(
    before: &Snapshot,
    after: &Snapshot,
    selection: &Selection,
) -> Result<Comparison, Failure> {
    let checked =
        selection.part_of(after).or_else(|error| selection.part_of(before).or(Err(error)));
    let mut part = checked.map_err(Failure::input)?;
    for fleet in [before, after] {
        part.clusters.extend(selection.unchecked_part_of(fleet).map_err(Failure::input)?.clusters);
    }
    let mut comparison = Comparison::of_snapshots(before, after, &part);
    if before.taken_at > after.taken_at {
        let note =
            "The first snapshot is the later one. Swap them, unless you mean to go back in time.";
        comparison.notes.push(note.to_owned());
    }
    Ok(comparison)
}

fn with_sheet(
    sheet: &SignedSheet,
    after: &Snapshot,
    typed: &Selection,
) -> Result<Comparison, String> {
    let (recorded, question) = match &sheet.scope {
        Some(scope) if scope.as_of > after.taken_at => {
            return Err(format!(
                "the sheet is from {:.0}, so the snapshot of {:.0} cannot show what was removed; \
                 give a later snapshot",
                scope.as_of, after.taken_at
            ));
        }
        Some(scope) => {
            let flags =
                shlex::split(&scope.flags).and_then(|it| RecordedFlags::try_parse_from(it).ok());
            let flags =
                flags.ok_or("the command in `via` was edited; restore or delete its row")?;
            (Some(flags.selectors.selection()), flags.question.question()?)
        }
        None => (None, Question::default()),
    };
    let (part, note) = clusters_of(sheet, after, typed, recorded.as_ref())?;
    let mut comparison = Comparison::of_sheet(sheet, after, &part, &question);
    comparison.notes.extend(note);
    Ok(comparison)
}

/// Chooses the clusters to compare: those of the typed selectors, or else the sheet's own and any
/// that its selectors pick today. Also returns a note if that leaves something out.
fn clusters_of(
    sheet: &SignedSheet,
    after: &Snapshot,
    typed: &Selection,
    recorded: Option<&Selection>,
) -> Result<(FleetPart, Option<String>), String> {
    if !typed.is_empty() {
        let mut part = typed.part_of(after).map_err(|error| error.to_string())?;
        let is_missing = |arn: &&_| after.clusters.iter().all(|cluster| cluster.arn != **arn);
        let missing = sheet.clusters.iter().filter(is_missing);
        let missing = missing.filter(|arn| part.filter.may_match(&Labels::of_arn(arn, after)));
        part.clusters.extend(missing.cloned().collect::<Vec<_>>());
        let others = sheet.clusters.difference(&part.clusters).count();
        if others > 0 && others == sheet.clusters.len() {
            return Err(
                "the selectors pick none of the sheet's clusters; leave them out".to_owned()
            );
        }
        let note = format!("The selectors leave out {} of the sheet.", count(others, "cluster"));
        return Ok((part, (others > 0).then_some(note)));
    }
    let selection = recorded.unwrap_or(typed);
    let mut part = selection.unchecked_part_of(after).map_err(|error| error.to_string())?;
    let mut note = None;
    if recorded.is_none() {
        let others = std::mem::take(&mut part.clusters).difference(&sheet.clusters).count();
        part.is_open_ended = false;
        note = (others > 0).then(|| {
            format!(
                "The sheet does not say which clusters it was made for, and has no row for {} of \
                 the snapshot. To include new clusters, give the selectors.",
                count(others, "cluster")
            )
        });
    }
    part.clusters.extend(sheet.clusters.iter().cloned());
    if part.clusters.is_empty() {
        return Err("the sheet has no rows; give one that `who --sign-off` wrote".to_owned());
    }
    Ok((part, note))
}
