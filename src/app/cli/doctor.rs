//! The `doctor` command tries everything that a scan needs, and says how to fix what fails.

use std::io::{self, Write};

use anstyle::AnsiColor;
use indexmap::IndexMap;
use itertools::Itertools;

use super::exit::Exit;
use super::output::Sink;
use crate::app::failure::Failure;
use crate::app::run::{self, Inputs, Purpose, RunContext};
use crate::app::settings::{Settings, SettingsArgs};
use crate::app::store::Store;
use crate::aws::collect::{Check, CollectError, Collector};
use crate::aws::storage::{Location, Storage, StorageError};
use crate::model::{Source, Unread, Width};
use crate::state::FleetState;
use crate::state::config::Destination;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    sink: Sink,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let settings = &args.settings.resolve(storage).await?;
    let collector = Collector::connect(storage.sdk().await, settings.scope.clone()).await;
    let mut checks = match &collector {
        Ok(collector) => {
            collector.doctor(!settings.config.overrides.emergency_roles.is_empty()).await
        }
        Err(CollectError::Credentials(why)) => vec![Check::once("credentials", Err(why.clone()))],
        Err(CollectError::Kubeconfig(why)) => vec![Check::once("kubeconfig", Err(why.clone()))],
    };
    checks.extend(check_files(settings, storage).await);
    let mut cx = RunContext::new(settings, storage, Purpose::Command { lists_principals: false });
    cx.collector = collector.as_ref().ok();
    let publisher = run::publisher(&cx).await;
    for (key, destination) in settings.config.routing.destinations() {
        let name = Destination::name_in(key);
        checks
            .push(Check::once(&format!("destination {name}"), publisher.check(destination).await));
    }
    args.sink.write_text(storage, |width, out| write(&checks, width, out)).await?;
    Ok(match checks.iter().find(|check| check.essential && check.outcome.is_err()) {
        Some(_) if collector.is_err() => Exit::Failed,
        Some(_) => Exit::Gaps,
        None => Exit::Clean,
    })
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
        checks.push(Check::once(
            Source::State.label(),
            tried.await.map_err(StorageError::into_unread),
        ));
    }
    if let Some(root) = &settings.reports {
        let tried = writable(root).await.map(|()| format!("{root} can be written"));
        checks.push(Check::once("reports", tried.map_err(StorageError::into_unread)));
    }
    let inputs = Inputs::read(settings, storage).await;
    checks.extend(inputs.gaps.iter().map(|gap| {
        Check::once(gap.source.label(), Err(Unread::new(gap.kind, &gap.cause, &gap.fix)))
    }));
    checks
}

/// Prints the results. The checks that passed in accounts and clusters are only counted, and the
/// failures are grouped by cause.
fn write(checks: &[Check], width: Width, out: &mut dyn Write) -> io::Result<()> {
    let label = |colour: AnsiColor, word: &str| {
        let style = colour.on_default().bold();
        format!("{style}{word:<4}{style:#}  ")
    };
    let ok = label(AnsiColor::Green, "ok");
    let mut text = String::new();
    let mut passed = IndexMap::<_, usize>::new();
    let mut failed = IndexMap::<_, Vec<_>>::new();
    for check @ Check { subject, place, outcome, .. } in checks {
        match (outcome, place) {
            (Ok(proved), None) => text += &width.paragraph(&ok, &format!("{subject}: {proved}")),
            (Ok(_), Some(_)) => *passed.entry(subject).or_default() += 1,
            (Err(why), _) => failed.entry(&why.cause).or_default().push((check, &why.fix)),
        }
    }
    if !passed.is_empty() {
        let counts =
            passed.iter().map(|(subject, count)| format!("{subject} ({count})")).join(", ");
        text += &width.paragraph(&ok, &format!("passed, in this many places: {counts}"));
    }
    let is_essential = |all: &Vec<(&Check, _)>| all.iter().any(|(check, _)| check.essential);
    failed.sort_by_cached_key(|_, all| !is_essential(all));
    for (cause, all) in &failed {
        let (colour, word) =
            if is_essential(all) { (AnsiColor::Red, "FAIL") } else { (AnsiColor::Yellow, "warn") };
        let subjects = all.iter().map(|(check, _)| &check.subject).unique().join(", ");
        text += "\n";
        text += &width.paragraph(&label(colour, word), &format!("{subjects}: {cause}"));
        let places = all.iter().filter_map(|(check, _)| check.place.as_ref()).unique().join(", ");
        if !places.is_empty() {
            text += &width.paragraph("      in ", &places);
        }
        let fix = all[0].1;
        let lead = if all.iter().all(|(_, other)| *other == fix) { "" } else { "(for the first) " };
        text += &width.paragraph("      fix: ", &format!("{lead}{fix}"));
    }
    let passed = checks.iter().filter(|check| check.outcome.is_ok()).count();
    writeln!(out, "{text}\n{passed} of {} checks passed.", checks.len())
}
