//! The `demo` command, which does a real run on a built-in sample organization.

use std::io::Write;

use super::exit::Exit;
use super::output::ReportOptions;
use crate::app::failure::Failure;
use crate::app::run::{self, Inputs, RunContext, Shard};
use crate::app::settings::{ConfigFile, SettingsArgs};
use crate::app::snapshots;
use crate::aws::storage::{Location, Storage};
use crate::model::Snapshot;
use crate::rules::command::word;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Also save the sample organization, to try `who`, `revoke`, `migrate` and `audit` on it.
    #[arg(long, value_name = "FILE")]
    save_snapshot: Option<Location>,
    #[command(flatten)]
    report: ReportOptions,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let fleet: Snapshot =
        serde_saphyr::from_str(include_str!("demo.yaml")).map_err(Failure::input)?;
    if let Some(location) = &args.save_snapshot {
        snapshots::save(storage, location, &fleet).await?;
    }
    // The demo ignores the user's settings, so that made-up findings never reach a real topic or
    // state.
    let config = ConfigFile::parse(include_str!("demo-config.yaml"));
    let settings = &config
        .and_then(|file| SettingsArgs::default().with(file))
        .map_err(Failure::configuration)?;
    let cx = RunContext::new(settings, storage, args.report.purpose());
    let (outcome, _) = run::run(&cx, Shard::saved(vec![fleet]), Inputs::default()).await?;
    args.report.show(storage, &outcome.report, &outcome.failures).await?;
    _ = write!(std::io::stderr(), "{}", next_commands(args.save_snapshot.as_ref()));
    Ok(Exit::Clean)
}

fn next_commands(snapshot: Option<&Location>) -> String {
    let file = snapshot.map_or("demo.json".to_owned(), |location| word(&location.to_string()));
    let save = snapshot.is_none().then(|| format!("demo --save-snapshot {file} --output demo.txt"));
    let questions = [
        ("who", "--can get secrets -n payments"),
        ("who", "--principal jane@example.com"),
        ("revoke", "--principal deployer"),
    ];
    let questions =
        questions.map(|(command, flags)| format!("{command} --snapshot {file} {flags}"));
    let lines =
        save.into_iter().chain(questions).map(|line| format!("  eks-access-auditor {line}\n"));
    ["\nNext, try an access review:\n".to_owned()].into_iter().chain(lines).collect()
}
