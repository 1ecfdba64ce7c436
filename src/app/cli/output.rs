//! Where results go, and the exit code that a report gives.

use std::io::{self, BufWriter, ErrorKind, Write};

use anstream::adapter::strip_bytes;
use jiff::Timestamp;

use super::{Exit, complain};
use crate::app::failure::Failure;
use crate::app::pipeline::{self, Outcome, Purpose};
use crate::app::settings::words;
use crate::aws::storage::{Location, Storage};
use crate::model::report::Report;
use crate::model::{Gap, Severity, Snapshot};
use crate::output::report::Format;
use crate::state::config::Overrides;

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
    #[command(flatten)]
    sink: Sink,
    /// Exit with 1 if there is a finding of this severity or above.
    #[arg(long, default_value = "high", value_parser = words::<Severity>())]
    fail_on: Severity,
}

/// Writes to standard output. A reader that has seen enough, like `head`, is no error.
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
    /// Writes exactly what `fill` produces.
    pub(super) async fn write(
        &self,
        storage: &Storage,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        match &self.output {
            Some(location) if location.to_string() != "-" => {
                storage.write(location, fill).await.map_err(Failure::storage)
            }
            _ => print(fill),
        }
    }

    /// For text with colours, which only a terminal keeps.
    pub(super) async fn write_coloured(
        &self,
        storage: &Storage,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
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

/// For an answer from a snapshot, whose gaps no report has dealt with.
pub(super) fn accept_gaps(gaps: &mut Vec<Gap>, fleet: &Snapshot, overrides: &Overrides) {
    for gap in gaps.iter_mut() {
        overrides.accept(gap, Timestamp::now());
    }
    fleet.merge_denied_regions(gaps, |_| false);
}

pub(super) fn exit_for(gaps: &[Gap]) -> Exit {
    if gaps.iter().any(Gap::blocks_all_clear) { Exit::Gaps } else { Exit::Clean }
}

impl ReportOptions {
    pub(super) fn purpose(&self) -> Purpose<'static> {
        Purpose::Audit { principals: self.format == Format::Html }
    }

    /// Shows the report, then whatever failed along the way.
    pub(super) async fn show(&self, storage: &Storage, outcome: &Outcome) -> Result<Exit, Failure> {
        let Outcome { report, failures, .. } = outcome;
        let render = |out: &mut dyn Write| pipeline::render(report, self.format, out);
        let written = match self.format {
            Format::Text => self.sink.write_coloured(storage, render).await,
            _ => self.sink.write(storage, render).await,
        };
        failures.iter().for_each(complain);
        written?;
        Ok(if !failures.is_empty() {
            Exit::Failed
        } else if report.has_finding_at(self.fail_on) {
            Exit::Findings
        } else {
            exit_for(&report.gaps)
        })
    }

    /// For a report on files, which has no state: accepts gaps, then concludes.
    pub(super) async fn finish(
        &self,
        storage: &Storage,
        mut report: Report,
        overrides: &Overrides,
    ) -> Result<Exit, Failure> {
        let now = Timestamp::now();
        report.gaps.iter_mut().for_each(|gap| overrides.accept(gap, now));
        report.sort();
        let (failures, superseded, unfinished) = Default::default();
        self.show(storage, &Outcome { report, failures, superseded, unfinished }).await
    }
}

/// Reads a file, or standard input for `-`. Returns the name to call it by, and its bytes.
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
