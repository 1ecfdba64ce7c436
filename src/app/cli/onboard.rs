//! `onboard`: the smallest grant that lets the auditor read each cluster.

use super::output::Sink;
use super::snapshot::read_snapshot;
use super::{Exit, complain, scan};
use crate::app::failure::Failure;
use crate::app::pipeline::{Pipeline, Purpose};
use crate::app::settings::{ConfigOption, Given, ScanOptions, Settings, words};
use crate::aws::storage::{Location, Storage};
use crate::model::{Principal, PrincipalKind, Scope, Snapshot};
use crate::remediate::onboard::{Auditor, GrantFormat, Onboarding};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Take the clusters from this snapshot, or the latest in this `--reports` location, instead of scanning.
    #[arg(long, value_name = "PATH")]
    snapshot: Option<Location>,
    /// The form of the grant.
    #[arg(long, value_name = "FORM", default_value = "cli", value_parser = words::<GrantFormat>())]
    emit: GrantFormat,
    /// Grant to this role or user, not to `--role-name` in each cluster's account.
    #[arg(long, value_name = "ARN", value_parser = grantee)]
    principal: Option<Principal>,
    #[command(flatten)]
    sink: Sink,
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    scan: ScanOptions,
}

fn grantee(arn: &str) -> Result<Principal, String> {
    let principal = arn.parse::<Principal>().map_err(|error| error.to_string())?;
    let is_ordinary = matches!(principal.kind, PrincipalKind::Role | PrincipalKind::User)
        && !principal.is_service_linked();
    is_ordinary.then_some(principal).ok_or_else(|| "give an ordinary IAM role or user".to_owned())
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let given = Given { config: args.config, scan: args.scan, ..Given::default() };
    let mut settings = given.resolve(storage).await?;
    settings.scope.unused_after = None;
    let fleet = match &args.snapshot {
        Some(location) => read_snapshot(storage, location).await?,
        None => look(&settings, storage).await?,
    };
    let role = || Auditor::RoleNamed(settings.scope.role_name.clone());
    let auditor = args.principal.map_or_else(role, Auditor::Principal);
    let onboarding = Onboarding::of(&fleet, &settings.scope, &auditor);
    for location in &onboarding.left_out {
        complain(&Failure::input(format!("no grant for {location}")));
    }
    let exit = if onboarding.left_out.is_empty() { Exit::Clean } else { Exit::Gaps };
    if exit == Exit::Clean {
        refuse_unknown_names(&fleet, &settings.scope)?;
    }
    match onboarding.emit(args.emit) {
        Some(text) => args.sink.write(storage, |out| out.write_all(text.as_bytes())).await?,
        None if exit == Exit::Clean => {
            return Err(Failure::input("no cluster was found; check --account and --region"));
        }
        None => {}
    }
    Ok(exit)
}

async fn look(settings: &Settings, storage: &Storage) -> Result<Snapshot, Failure> {
    let collector = scan::connect(settings, storage).await?;
    let run = Pipeline::new(settings, storage, Purpose::Audit { principals: false });
    Ok(scan::with_progress(&run, &collector).await)
}

fn refuse_unknown_names(fleet: &Snapshot, scope: &Scope) -> Result<(), Failure> {
    let is_known = |name: &&String| fleet.clusters.iter().any(|it| it.arn.is_named(name));
    match scope.clusters.iter().find(|name| !is_known(name)) {
        Some(name) => fleet.cluster(name).map(|_| ()).map_err(Failure::input),
        None => Ok(()),
    }
}
