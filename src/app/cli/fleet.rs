//! Gets the clusters that a command is about, either from a saved snapshot or by scanning them.

use clap::parser::ValueSource;
use clap::{ArgMatches, FromArgMatches};

use super::exit::tell;
use super::scan;
use super::selectors::SelectionOptions;
use crate::app::failure::Failure;
use crate::app::run::{self, Inputs, Purpose, RunContext};
use crate::app::settings::{ConfigOption, ScanOptions, Settings, SettingsArgs};
use crate::app::snapshots;
use crate::aws::storage::{Location, Storage};
use crate::model::{Selection, Snapshot, WILDCARDS};

const ONLY_FOR_A_SCAN: [&str; 4] = ["org", "regions", "context", "kubeconfig"];

#[derive(clap::Args)]
pub(super) struct FleetOptions {
    // This field must come first, because clap removes the other fields' values from the matches as
    // it parses them.
    #[command(flatten)]
    typed: TypedFlags,
    /// Instead of scanning, use a file written by `scan --save-snapshot`, or the latest snapshot in
    /// a `--reports` location.
    #[arg(long, value_name = "PATH")]
    snapshot: Option<Location>,
    #[command(flatten)]
    pub config: ConfigOption,
    #[command(flatten)]
    scan: ScanOptions,
}

/// The IDs of the flags that the user typed on the command line. Environment variables and the
/// config file are shared with `scan`, so a value from there must neither start a scan in
/// `check-plan` nor narrow a snapshot.
struct TypedFlags(Vec<String>);

impl FromArgMatches for TypedFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_typed = |id: &&str| matches.value_source(id) == Some(ValueSource::CommandLine);
        Ok(Self(matches.ids().map(clap::Id::as_str).filter(is_typed).map(str::to_owned).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|typed| *self = typed)
    }
}

impl clap::Args for TypedFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        command
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        command
    }
}

impl TypedFlags {
    fn any_of(&self, ids: &[&str]) -> bool {
        self.0.iter().any(|id| ids.contains(&id.as_str()))
    }
}

impl FleetOptions {
    /// Returns the values of `--cluster`, if the user typed that flag.
    pub(super) fn clusters(&self) -> Vec<String> {
        self.scan.clusters.clone().filter(|_| self.typed.any_of(&["clusters"])).unwrap_or_default()
    }

    /// Loads or scans the clusters for `who`, `revoke` or `migrate`. Fails if the user gave neither
    /// a snapshot nor a scope to scan.
    pub(super) async fn select(
        &self,
        options: SelectionOptions,
        storage: &Storage,
    ) -> Result<(Snapshot, Selection), Failure> {
        if let Some(fleet) = self.stored(storage).await? {
            let accounts = self.scan.accounts.clone().filter(|_| self.typed.any_of(&["accounts"]));
            return Ok((fleet, options.with(self.clusters(), accounts.unwrap_or_default())));
        }
        let selection = options.with(self.clusters(), Vec::new());
        let mut settings = self.settings(self.scan.clone(), storage).await?;
        let scope = &mut settings.scope;
        let has_scope = scope.org
            || !scope.accounts.is_empty()
            || !scope.regions.is_empty()
            || !scope.clusters.is_empty()
            || !selection.is_empty()
            || self.has_typed_scope()
            || storage.profile().is_some();
        if !has_scope {
            return Err(Failure::input(
                "give --snapshot, or a scope to scan: --org, --account, --region or --cluster",
            ));
        }
        options.after_scan_of(scope);
        Ok((self.scan_for_clusters(settings, storage).await?, selection))
    }

    /// Loads or scans the clusters for `check-plan`. Returns `None` if the user gave neither a
    /// snapshot nor a scope, because that command can also work offline.
    pub(super) async fn snapshot_if_requested(
        &self,
        storage: &Storage,
    ) -> Result<Option<Snapshot>, Failure> {
        if self.snapshot.is_some() && self.typed.any_of(&["accounts"]) {
            return Err(Failure::input("--account is for a scan; drop it or --snapshot"));
        }
        if !self.has_typed_scope() || self.snapshot.is_some() {
            return self.stored(storage).await;
        }
        // `--cluster` does not narrow this scan, because other clusters may map a role that the
        // plan destroys. The exception is a scan through a kubeconfig, whose context is for one
        // cluster.
        let keeps_cluster_flag =
            self.clusters().is_empty() || self.typed.any_of(&["context", "kubeconfig"]);
        let clusters = self.scan.clusters.clone().filter(|_| keeps_cluster_flag);
        let mut settings =
            self.settings(ScanOptions { clusters, ..self.scan.clone() }, storage).await?;
        settings.scope.unused_after = None;
        settings.scope.identity_center = None;
        self.scan_for_clusters(settings, storage).await.map(Some)
    }

    /// Scans the clusters. If a named cluster is not found and an account or Region could not be
    /// read, the error reports that gap, because the cluster may be there.
    async fn scan_for_clusters(
        &self,
        settings: Settings,
        storage: &Storage,
    ) -> Result<Snapshot, Failure> {
        let fleet = collect_snapshot(settings, storage).await?;
        let is_missing = |name: &String| {
            !name.contains(WILDCARDS)
                && !fleet.clusters.iter().any(|cluster| cluster.arn.is_named(name))
        };
        let missing = self.clusters().into_iter().find(is_missing);
        match missing.zip(fleet.fleet_gaps().into_iter().find(|gap| gap.essential)) {
            Some((name, gap)) => Err(Failure::input(format!(
                "{name} was not found, and {} could not be read: {}. {}",
                gap.location(),
                gap.cause,
                gap.fix
            ))),
            None => Ok(fleet),
        }
    }

    fn has_typed_scope(&self) -> bool {
        self.typed.any_of(&ONLY_FOR_A_SCAN) || self.typed.any_of(&["accounts"])
    }

    async fn stored(&self, storage: &Storage) -> Result<Option<Snapshot>, Failure> {
        match &self.snapshot {
            None => Ok(None),
            Some(_) if self.typed.any_of(&ONLY_FOR_A_SCAN) => Err(Failure::input(
                "--org, --region, --context and --kubeconfig are for a scan; drop them or --snapshot",
            )),
            Some(location) => read_snapshot(storage, location).await.map(Some),
        }
    }

    async fn settings(&self, scan: ScanOptions, storage: &Storage) -> Result<Settings, Failure> {
        SettingsArgs { config: self.config.clone(), scan, ..SettingsArgs::default() }
            .resolve(storage)
            .await
    }
}

/// Collects the snapshot that `scan --save-snapshot` would save, without auditing it or sending
/// alerts.
pub(super) async fn collect_snapshot(
    settings: Settings,
    storage: &Storage,
) -> Result<Snapshot, Failure> {
    // Leave the state out. These commands must not write it, and must try even an endpoint that
    // scheduled scans are backing off from.
    let settings = &Settings { state: None, declared: Vec::new(), ..settings };
    let inputs = Inputs::read(settings, storage).await.or_fail()?;
    let collector = scan::connect(settings, storage).await?;
    let purpose = Purpose::Command { lists_principals: false };
    let cx = RunContext::new(settings, storage, purpose).with_collector(&collector);
    Box::pin(run::collect_only(&cx, scan::shard_with_progress_bar(&collector).await, inputs)).await
}

pub(super) async fn read_snapshot(
    storage: &Storage,
    location: &Location,
) -> Result<Snapshot, Failure> {
    let file = latest(storage, location).await?;
    let snapshot = snapshots::read(storage, &file).await.map_err(Failure::input)?;
    if file != *location {
        tell(&format!("Using {file}"));
    }
    Ok(snapshot)
}

/// Finds the latest snapshot in a `--reports` location. A single file is returned as it is.
async fn latest(storage: &Storage, location: &Location) -> Result<Location, Failure> {
    // Use a named object directly, because the user may not be allowed to list its bucket.
    if matches!(location, Location::S3 { key, .. } if key.to_lowercase().ends_with(".json")) {
        return Ok(location.clone());
    }
    let files = storage.expand(location, |_| true).await.map_err(Failure::input)?;
    if files == std::slice::from_ref(location) {
        return Ok(location.clone());
    }
    snapshots::latest(&files).cloned().ok_or_else(|| {
        Failure::input(format!(
            "{location} holds no stored snapshot; give the `--reports` location of a scan, or a \
             file written by `scan --save-snapshot`"
        ))
    })
}
