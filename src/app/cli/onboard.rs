//! The `onboard` command, which prints the code that lets the auditor read each cluster.

use indexmap::IndexMap;

use super::exit::{Exit, complain};
use super::fleet::{collect_snapshot, read_snapshot};
use super::output::Sink;
use super::selectors::{SELECTS_CLUSTERS, SelectionOptions};
use crate::app::failure::Failure;
use crate::app::settings::{ConfigOption, ScanOptions, Settings, SettingsArgs, words};
use crate::aws::storage::{Location, Storage};
use crate::model::text_safety::some_of;
use crate::model::{OptionalSource, Principal, PrivateEndpoints, Scope, Snapshot};
use crate::remediate::onboard::{GrantFormat, GrantKind, Onboarding, Request, is_grantable};

#[derive(clap::Args)]
#[command(mut_arg("clusters", |arg| arg.help(SELECTS_CLUSTERS)))]
pub(super) struct Args {
    /// Instead of scanning, take the clusters from this snapshot, or from the latest snapshot in
    /// this `--reports` location.
    #[arg(long, value_name = "PATH")]
    snapshot: Option<Location>,
    /// What to print: the grant as a script, as Terraform or as a manifest. `relays` prints the
    /// Terraform for the relays that reach private endpoints.
    #[arg(long, value_name = "FORM", default_value = "cli", value_parser = words::<GrantFormat>())]
    emit: GrantFormat,
    /// The access to grant. `rbac` is the smallest grant, and applying it needs kubectl.
    /// `view-policy` needs only the AWS API, but it lets the auditor see the pods, logs and
    /// ConfigMaps of kube-system, and does not let it read RBAC.
    #[arg(long, value_name = "KIND", default_value = "rbac", value_parser = words::<GrantKind>())]
    grant: GrantKind,
    /// The role to assume in each other account, to find its clusters and to make the changes.
    #[arg(long, value_name = "NAME", value_parser = role_name)]
    admin_role: Option<String>,
    /// Have the script switch `CONFIG_MAP` clusters to `API_AND_CONFIG_MAP` first. This cannot be
    /// undone.
    #[arg(long)]
    switch_to_dual_mode: bool,
    /// Create an access entry even if aws-auth could not be read. The entry overrides any row that
    /// the principal has.
    #[arg(long)]
    assume_no_row: bool,
    /// Grant access to this role or user. The default is the role that scans assume, or the caller
    /// if scans assume no role in that account.
    #[arg(long, value_name = "ARN", value_parser = grantee)]
    principal: Option<Principal>,
    #[command(flatten)]
    selection: SelectionOptions,
    #[command(flatten)]
    sink: Sink,
    #[command(flatten)]
    config: ConfigOption,
    #[command(flatten)]
    scan: ScanOptions,
}

fn grantee(arn: &str) -> Result<Principal, String> {
    let principal = arn.parse::<Principal>().map_err(|error| error.to_string())?;
    Some(principal).filter(is_grantable).ok_or_else(|| "give an ordinary IAM role or user".into())
}

fn role_name(name: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+=,.@_-/".contains(c);
    let name = Some(name.trim_start_matches('/'))
        .filter(|name| !name.is_empty() && name.chars().all(is_allowed));
    name.map(str::to_owned).ok_or("give NAME or PATH/NAME, not an ARN")
}

impl Args {
    fn conflict(&self) -> Option<&'static str> {
        match (self.emit, self.grant) {
            (GrantFormat::Cli, _) => None,
            _ if self.switch_to_dual_mode => Some(
                "only the script can switch a mode; use --emit cli, or set authentication_mode in \
                 the code that manages the cluster",
            ),
            (GrantFormat::Manifest, GrantKind::ViewPolicy) => {
                Some("--grant view-policy has no Kubernetes objects; use --emit cli or terraform")
            }
            (GrantFormat::Relays, GrantKind::ViewPolicy) => {
                Some("--emit relays grants nothing; drop --grant, and write the grant separately")
            }
            _ => None,
        }
    }

    /// Leaves out the sources that onboarding does not need. Onboarding needs IAM, access entries
    /// and aws-auth.
    fn scan_scope(&self, mut scope: Scope) -> Scope {
        scope.unused_after = None;
        scope.identity_center = None;
        scope.skip.push(OptionalSource::Rbac);
        if self.emit == GrantFormat::Relays {
            scope.skip.push(OptionalSource::AuditLog);
            scope.private_endpoints = PrivateEndpoints::Skip;
        }
        Scope { role_name: self.admin_role.clone().unwrap_or(scope.role_name), ..scope }
    }
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    if let Some(conflict) = args.conflict() {
        return Err(Failure::input(conflict));
    }
    let settings_args = SettingsArgs {
        config: args.config.clone(),
        scan: args.scan.clone(),
        ..SettingsArgs::default()
    };
    let mut settings = settings_args.resolve(storage).await?;
    let selection = args.selection.after_scan_of(&mut settings.scope);
    let scope = settings.scope.clone();
    let mut fleet = if let Some(location) = &args.snapshot {
        read_snapshot(storage, location).await?
    } else {
        let settings = Settings { scope: args.scan_scope(scope.clone()), ..settings };
        collect_snapshot(settings, storage).await?
    };
    if !selection.is_empty() {
        let part = selection.part_of(&fleet).map_err(Failure::input)?;
        fleet.narrow_to(&fleet.outline().narrowed(&part));
    }
    let caller = fleet.scanned_by.as_ref().filter(|_| args.snapshot.is_none());
    let request = Request {
        kind: args.grant,
        principal: args.principal,
        member_role: scope.role_name.clone(),
        admin_role: args.admin_role,
        own_account: caller.map(|caller| caller.account),
        switches_to_dual_mode: args.switch_to_dual_mode,
        assumes_no_row: args.assume_no_row,
    };
    let onboarding = Onboarding::of(&fleet, &scope, request);
    let mut by_reason = IndexMap::<_, Vec<_>>::new();
    for (place, why) in &onboarding.left_out {
        by_reason.entry(why).or_default().push(place.clone());
    }
    for (why, places) in by_reason {
        complain(&Failure::input(format!("left out {}: {why}", some_of(&places))));
    }
    let exit = if onboarding.left_out.is_empty() { Exit::Clean } else { Exit::Gaps };
    if exit == Exit::Clean {
        refuse_unknown_names(&fleet, &scope)?;
    }
    match onboarding.emit(args.emit) {
        Some(text) => args.sink.write(storage, |out| out.write_all(text.as_bytes())).await?,
        None if exit == Exit::Clean => {
            let kind = if args.emit == GrantFormat::Relays { " that needs a relay" } else { "" };
            let problem = format!("no cluster{kind} was found; check --account and --region");
            return Err(Failure::input(problem));
        }
        None => {}
    }
    Ok(exit)
}

fn refuse_unknown_names(fleet: &Snapshot, scope: &Scope) -> Result<(), Failure> {
    let is_known = |name: &&String| fleet.clusters.iter().any(|cluster| cluster.arn.is_named(name));
    match scope.clusters.iter().find(|name| !is_known(name)) {
        Some(name) => fleet.cluster(name).map(|_| ()).map_err(Failure::input),
        None => Ok(()),
    }
}
