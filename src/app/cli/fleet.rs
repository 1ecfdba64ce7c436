//! The clusters that a command is about: from a snapshot, or from a scan of its own.

use clap::parser::ValueSource;
use clap::{ArgMatches, FromArgMatches};

use super::exit::tell;
use super::scan;
use crate::app::failure::Failure;
use crate::app::run::{self, Inputs, Purpose, RunContext};
use crate::app::settings::{ConfigOption, Given, ScanOptions, Settings};
use crate::app::snapshots;
use crate::aws::storage::{Location, Storage};
use crate::model::{Selection, Snapshot, Tag};

pub(super) const SELECTS_CLUSTERS: &str =
    "Only these clusters: names, ARNs, or patterns in which `*` stands for any text";

#[derive(clap::Args)]
pub(super) struct FleetOptions {
    // First, since clap takes the values of the other fields out of the matches.
    #[command(flatten)]
    typed: Typed,
    /// Instead of scanning, use a file written by `scan --save-snapshot`, or the latest in a
    /// `--reports` location.
    #[arg(long, value_name = "PATH")]
    snapshot: Option<Location>,
    #[command(flatten)]
    pub config: ConfigOption,
    #[command(flatten)]
    scan: ScanOptions,
}

/// The flags on the command line. Variables and the config file are shared with `scan`, so they
/// neither start a scan in `check-plan` nor narrow a snapshot.
struct Typed(Vec<String>);

impl FromArgMatches for Typed {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_typed = |id: &&str| matches.value_source(id) == Some(ValueSource::CommandLine);
        Ok(Self(matches.ids().map(clap::Id::as_str).filter(is_typed).map(str::to_owned).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|typed| *self = typed)
    }
}

impl clap::Args for Typed {
    fn augment_args(command: clap::Command) -> clap::Command {
        command
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        command
    }
}

impl Typed {
    fn any_of(&self, ids: &[&str]) -> bool {
        self.0.iter().any(|id| ids.contains(&id.as_str()))
    }
}

/// The flags that pick clusters, beside `--cluster`.
#[derive(clap::Args)]
pub(super) struct SelectionOptions {
    /// Only clusters with this tag. Each key that is given must match one of its values.
    #[arg(long = "tag", value_name = "KEY=VALUE")]
    tags: Vec<Tag>,
    /// Only clusters in accounts under these organizational units.
    #[arg(long = "ou", value_name = "ID", value_delimiter = ',')]
    units: Vec<String>,
}

impl FleetOptions {
    /// The values of `--cluster`.
    pub(super) fn clusters(&self) -> Vec<String> {
        self.scan.clusters.clone().filter(|_| self.typed.any_of(&["clusters"])).unwrap_or_default()
    }

    /// For a command that answers about some clusters, and so needs a snapshot or a scope.
    pub(super) async fn select(
        &self,
        SelectionOptions { tags, units }: SelectionOptions,
        storage: &Storage,
    ) -> Result<(Snapshot, Selection), Failure> {
        let selection = Selection { clusters: self.clusters(), tags, units };
        if let Some(fleet) = self.stored(storage).await? {
            return Ok((fleet, selection));
        }
        let mut settings = self.settings(self.scan.clone(), storage).await?;
        let scope = &mut settings.scope;
        scope.org |= !selection.units.is_empty();
        let has_scope = scope.org
            || !scope.accounts.is_empty()
            || !scope.regions.is_empty()
            || !scope.clusters.is_empty()
            || !selection.tags.is_empty()
            || self.has_typed_scope()
            || storage.profile().is_some();
        if !has_scope {
            return Err(Failure::input(
                "give --snapshot, or a scope to scan: --org, --account, --region or --cluster",
            ));
        }
        // A scan takes only whole names, so a pattern is matched afterwards.
        if scope.clusters.iter().any(|name| name.contains('*')) {
            scope.clusters.clear();
        }
        Ok((self.scan_for_clusters(settings, storage).await?, selection))
    }

    /// For `check-plan`, which works offline unless it is given a snapshot or a scope.
    pub(super) async fn if_given(&self, storage: &Storage) -> Result<Option<Snapshot>, Failure> {
        if !self.has_typed_scope() || self.snapshot.is_some() {
            return self.stored(storage).await;
        }
        // Other clusters may map a role that the plan destroys. A context is for one cluster.
        let is_kept = self.clusters().is_empty() || self.typed.any_of(&["context", "kubeconfig"]);
        let clusters = self.scan.clusters.clone().filter(|_| is_kept);
        let mut settings =
            self.settings(ScanOptions { clusters, ..self.scan.clone() }, storage).await?;
        (settings.scope.unused_after, settings.scope.identity_center) = (None, None);
        self.scan_for_clusters(settings, storage).await.map(Some)
    }

    /// A named cluster may be missing only because its account or Region could not be read.
    async fn scan_for_clusters(
        &self,
        settings: Settings,
        storage: &Storage,
    ) -> Result<Snapshot, Failure> {
        let fleet = look(settings, storage).await?;
        let is_missing = |name: &String| {
            !name.contains('*') && !fleet.clusters.iter().any(|it| it.arn.is_named(name))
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
        self.typed.any_of(&["org", "accounts", "regions", "context", "kubeconfig"])
    }

    async fn stored(&self, storage: &Storage) -> Result<Option<Snapshot>, Failure> {
        match &self.snapshot {
            None => Ok(None),
            Some(_) if self.has_typed_scope() => Err(Failure::input(
                "--org, --account, --region, --context and --kubeconfig are for a scan; drop them \
                 or --snapshot",
            )),
            Some(location) => read_snapshot(storage, location).await.map(Some),
        }
    }

    async fn settings(&self, scan: ScanOptions, storage: &Storage) -> Result<Settings, Failure> {
        Given { config: self.config.clone(), scan, ..Given::default() }.resolve(storage).await
    }
}

/// What `scan --save-snapshot` would save, with no audit and no alert.
pub(super) async fn look(settings: Settings, storage: &Storage) -> Result<Snapshot, Failure> {
    // A question writes no state, and is not answered from a backoff in it.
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

async fn latest(storage: &Storage, location: &Location) -> Result<Location, Failure> {
    // Whoever names an object may have no right to list its bucket.
    if matches!(location, Location::S3 { key, .. } if key.to_lowercase().ends_with(".json")) {
        return Ok(location.clone());
    }
    let ending = format!("Z-{}", snapshots::STORED_NAME);
    let files = storage.expand(location, |name| name.ends_with(&ending)).await;
    // The name begins with the time of the scan.
    let name = |file: &Location| file.to_string().rsplit(['/', '\\']).next().map(str::to_owned);
    files.map_err(Failure::input)?.into_iter().max_by_key(name).ok_or_else(|| {
        Failure::input(format!(
            "{location} holds no stored snapshot; give the `--reports` location of a scan, or a \
             file written by `scan --save-snapshot`"
        ))
    })
}
