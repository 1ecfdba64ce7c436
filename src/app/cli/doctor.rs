//! `doctor`: try everything that a scan needs, and say how to fix what fails.

use std::io::{self, Write};

use anstyle::AnsiColor;

use super::Exit;
use super::output::Sink;
use crate::app::failure::Failure;
use crate::app::pipeline::{Inputs, Pipeline, Purpose, Store};
use crate::app::settings::{Given, Settings};
use crate::aws::collect::{Check, Collector};
use crate::aws::storage::{Location, Storage, StorageError};
use crate::model::Unread;
use crate::model::text_safety::printable;
use crate::state::FleetState;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    sink: Sink,
    #[command(flatten)]
    given: Given,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let settings = &args.given.resolve(storage).await?;
    let collector = Collector::connect(storage.sdk().await, settings.scope.clone()).await;
    let mut checks = match &collector {
        Ok(collector) => collector.doctor().await,
        Err(error) => vec![essential("credentials", Err(error.0.clone()))],
    };
    checks.extend(check_files(settings, storage).await);
    let run = Pipeline::new(settings, storage, Purpose::Audit { principals: false });
    let publisher = Pipeline { collector: collector.as_ref().ok(), ..run }.publisher(None).await;
    for (name, destination) in settings.config.routing.destinations() {
        checks.push(essential(&format!("destination {name}"), publisher.check(destination).await));
    }
    args.sink.write_coloured(storage, |out| write(&checks, out)).await?;
    Ok(match checks.iter().find(|check| check.essential && check.outcome.is_err()) {
        Some(_) if collector.is_err() => Exit::Failed,
        Some(_) => Exit::Gaps,
        None => Exit::Clean,
    })
}

fn essential(subject: &str, outcome: Result<String, Unread>) -> Check {
    Check { subject: subject.to_owned(), outcome, essential: true }
}

async fn check_files(settings: &Settings, storage: &Storage) -> Vec<Check> {
    let writable = async |root: &Location| {
        storage
            .write(&root.join("doctor.json"), |out| out.write_all(b"{\"schema_version\":1}\n"))
            .await
    };
    let mut checks = Vec::new();
    if let Some(root) = &settings.state {
        let store = Store::new(storage, Some(root));
        let tried = async {
            let count = store.clusters().await?.len();
            store.load(FleetState::default()).await.into_result()?;
            writable(root)
                .await
                .map(|()| format!("{root} can be read and written; clusters in it: {count}"))
        };
        checks.push(essential("state", tried.await.map_err(StorageError::into_unread)));
    }
    if let Some(root) = &settings.reports {
        let tried = writable(root).await.map(|()| format!("{root} can be written"));
        checks.push(essential("reports", tried.map_err(StorageError::into_unread)));
    }
    let inputs = Inputs::read(settings, storage).await;
    checks.extend(inputs.gaps.iter().map(|gap| {
        essential(&gap.source.to_string(), Err(Unread::new(gap.kind, &gap.cause, &gap.fix)))
    }));
    checks
}

fn write(checks: &[Check], out: &mut dyn Write) -> io::Result<()> {
    for Check { subject, outcome, essential } in checks {
        let (colour, label, text) = match outcome {
            Ok(proved) => (AnsiColor::Green, "ok  ", proved),
            Err(why) if *essential => (AnsiColor::Red, "FAIL", &why.cause),
            Err(why) => (AnsiColor::Yellow, "warn", &why.cause),
        };
        let style = colour.on_default().bold();
        writeln!(out, "{style}{label}{style:#}  {}: {}", printable(subject), printable(text))?;
        if let Err(why) = outcome {
            writeln!(out, "      fix: {}", printable(&why.fix))?;
        }
    }
    let passed = checks.iter().filter(|check| check.outcome.is_ok()).count();
    writeln!(out, "\n{passed} of {} checks passed.", checks.len())
}
