//! Writes a command's results to standard output or a file, and chooses the exit code for a report.

use std::io::{self, BufWriter, ErrorKind, Write};

use anstream::adapter::strip_bytes;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use strum::VariantNames;

use super::exit::{Exit, complain};
use super::terminal;
use crate::app::failure::Failure;
use crate::app::run::{self, Purpose};
use crate::app::settings::words;
use crate::aws::storage::{Location, Storage};
use crate::model::report::Report;
use crate::model::{Gap, Severity, Snapshot, Width};
use crate::output::report::{Format, Layout};
use crate::state::config::Overrides;

// Where a command writes its results: standard output, or the `--output` location.
#[derive(clap::Args)]
pub(super) struct Sink {
    /// Write to this file or `s3://` object instead of standard output.
    #[arg(long, short, value_name = "FILE")]
    output: Option<Location>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct ReportOptions {
    /// The format of the report.
    #[arg(long, default_value = "text", value_parser = words::<Format>())]
    format: Format,
    /// In a text report on several clusters, list every finding and not only the leading causes.
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    sink: Sink,
    /// Exit with 1 if there is a finding of this severity or above. Even with `never`, a gap that
    /// hides who has access gives exit code 3.
    #[arg(long, default_value = "high", value_parser = FailOn::parser())]
    fail_on: FailOn,
}

/// The lowest severity that gives exit code 1. `None` stands for `--fail-on never`.
#[derive(Clone, Copy)]
struct FailOn(Option<Severity>);

impl FailOn {
    fn parser() -> impl TypedValueParser<Value = Self> {
        PossibleValuesParser::new([Severity::VARIANTS, &["never"]].concat())
            .map(|word| Self(word.parse().ok()))
    }
}

/// Writes to standard output. It is not an error if the reader closes the pipe early, as `head`
/// does.
pub(super) fn print(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::storage(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

impl Sink {
    fn file(&self) -> Option<&Location> {
        self.output.as_ref().filter(|location| location.to_string() != "-")
    }

    pub(super) fn width(&self) -> Width {
        self.file().map_or_else(terminal::stdout_width, |_| Width::default())
    }

    /// Writes exactly what `fill` produces.
    pub(super) async fn write(
        &self,
        storage: &Storage,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        match self.file() {
            Some(location) => storage.write(location, fill).await.map_err(Failure::storage),
            None => print(fill),
        }
    }

    /// Writes text that `fill` fits to the given width. Colours are removed unless the text goes to
    /// a terminal.
    pub(super) async fn write_text(
        &self,
        storage: &Storage,
        fill: impl FnOnce(Width, &mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let fill = |out: &mut dyn Write| fill(self.width(), out);
        let wants_colour =
            anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        if wants_colour && self.output.is_none() {
            return print(fill);
        }
        let plain = |out: &mut dyn Write| {
            let mut text = Vec::new();
            fill(&mut text)?;
            strip_bytes(&text).try_for_each(|piece| out.write_all(piece))
        };
        self.write(storage, plain).await
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum TextOrJson {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum TableFormat {
    Text,
    Json,
    Csv,
}

/// Marks the gaps that the config accepts, and merges those that have one fix. A run does this for
/// its report, but `who` and `revoke` answer straight from a snapshot.
pub(super) fn accept_gaps(gaps: &mut Vec<Gap>, fleet: &Snapshot, overrides: &Overrides) {
    let now = Timestamp::now();
    fleet.outline().accept_and_merge_gaps(gaps, |gap| overrides.accept(gap, now), |_| false);
}

pub(super) fn exit_for(gaps: &[Gap]) -> Exit {
    if gaps.iter().any(Gap::blocks_all_clear) { Exit::Gaps } else { Exit::Clean }
}

impl ReportOptions {
    pub(super) fn purpose(&self) -> Purpose<'static> {
        Purpose::Command { lists_principals: self.format == Format::Html }
    }

    /// Whether the report is text on standard output. The user then sees it next to standard error,
    /// so a message should not go to both.
    pub(super) fn is_printed_as_text(&self) -> bool {
        self.format == Format::Text && self.sink.file().is_none()
    }

    /// Shows the report and then any failures of the run, and returns the exit code.
    pub(super) async fn show(
        &self,
        storage: &Storage,
        report: &Report,
        failures: &[Failure],
    ) -> Result<Exit, Failure> {
        let render = |width, out: &mut dyn Write| {
            run::render(report, self.format, Layout { width, lists_all: self.all }, out)
        };
        let written = match self.format {
            Format::Text => self.sink.write_text(storage, render).await,
            _ => self.sink.write(storage, |out| render(Width::default(), out)).await,
        };
        failures.iter().for_each(complain);
        written?;
        Ok(if !failures.is_empty() {
            Exit::Failed
        } else if self.fail_on.0.is_some_and(|least| report.has_finding_at(least)) {
            Exit::Findings
        } else {
            exit_for(&report.gaps)
        })
    }

    /// Shows the report of `lint` or `check-plan`. Those commands do no run, so this first marks
    /// the gaps that the config accepts and sorts the report.
    pub(super) async fn finish(
        &self,
        storage: &Storage,
        mut report: Report,
        overrides: &Overrides,
    ) -> Result<Exit, Failure> {
        let now = Timestamp::now();
        report.gaps.iter_mut().for_each(|gap| overrides.accept(gap, now));
        report.sort();
        self.show(storage, &report, &[]).await
    }
}

/// Reads a file, or standard input for `-`. Returns a name to use in messages, and the bytes.
pub(super) async fn read_input(
    storage: &Storage,
    location: &Location,
    limit: u64,
) -> Result<(String, Vec<u8>), Failure> {
    if location.to_string() != "-" {
        return Ok((
            location.to_string(),
            storage.require(location, limit).await.map_err(Failure::input)?.bytes,
        ));
    }
    match crate::aws::storage::read_stream(io::stdin().lock(), limit) {
        Ok(bytes) => Ok(("<stdin>".to_owned(), bytes)),
        Err(why) => Err(Failure::input(format!("cannot read standard input: {why}"))),
    }
}
