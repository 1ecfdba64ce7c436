//! The files that a run reads besides its state: declared access, snapshots from other networks,
//! and exports of aws-auth.

use jiff::{SignedDuration, Timestamp};

use crate::app::declared::Contents;
use crate::app::failure::Failure;
use crate::app::settings::{Bound, Settings};
use crate::app::snapshots;
use crate::aws::storage::{Location, Storage, StorageError};
use crate::drift::declared;
use crate::model::{
    AccountId, Cause, ClusterArn, ConfigMap, FleetOutline, Gap, Reading, Snapshot, Source, Unread,
    is_in_future,
};
use crate::parse::aws_auth::manifest;
use crate::parse::text;
use crate::state::FleetState;

#[derive(Clone, Default)]
pub(crate) struct Inputs {
    declared: declared::Sources,
    /// What the stack's own `declared/` prefix holds, if that is among the declared sources.
    stack_prefix: Option<StackPrefix>,
    snapshots: Vec<Snapshot>,
    exports: Vec<Export>,
    /// This is set for a shard that cannot yet tell whether a cluster's name is unique.
    needs_arns: bool,
    /// The snapshots and exports that could not be read.
    pub gaps: Vec<Gap>,
    notes: Vec<String>,
    /// The first file that could not be used.
    error: Option<StorageError>,
}

/// The stack passes its `declared/` prefix to every run, whether or not anyone puts files there.
#[derive(Clone)]
enum StackPrefix {
    HasFiles,
    /// This gap is reported only if the prefix had files in an earlier run.
    Empty(Box<Gap>),
}

/// An aws-auth that a user exported with kubectl, for a cluster that the auditor cannot reach.
#[derive(Clone)]
struct Export {
    /// The cluster's name or ARN, as the user gave it.
    cluster: String,
    location: Location,
    config_map: ConfigMap,
    at: Timestamp,
    /// Whether the name may also be that of another shard's cluster.
    is_ambiguous: bool,
}

impl Inputs {
    /// A file that cannot be read becomes a gap, so that it does not stop a scheduled scan.
    pub(crate) async fn read(settings: &Settings, storage: &Storage) -> Self {
        let mut inputs = Self::read_declared(settings, storage).await;
        let mut errors = Vec::new();
        for location in &settings.snapshots {
            let found = snapshots::read_all(storage, location).await;
            if found.is_empty() && !is_stack_prefix(location, "snapshots/", settings) {
                // A note is enough, because each cluster that stays unread has a gap of its own.
                inputs.notes.push(format!("{location} holds no snapshot."));
            }
            for snapshot in found {
                inputs.snapshots.extend(snapshot.map_err(|error| errors.push(error)));
            }
        }
        for (cluster, location) in &settings.aws_auth_files {
            let export = read_export(storage, cluster, location).await;
            inputs.exports.extend(export.map_err(|error| errors.push(error)));
        }
        let dates = inputs.snapshots.iter().map(|snapshot| snapshot.taken_at);
        let dates = dates.chain(inputs.exports.iter().map(|export| export.at));
        inputs.notes.extend(dates.filter_map(note_if_in_future));
        inputs.error = inputs.error.or_else(|| errors.first().cloned());
        inputs.gaps.extend(errors.into_iter().map(|error| error.into_gap(Source::Snapshot)));
        inputs
    }

    pub(crate) async fn read_declared(settings: &Settings, storage: &Storage) -> Self {
        let mut inputs = Self::default();
        for source in &settings.declared {
            inputs.add_declared(source, settings, storage).await;
        }
        inputs
    }

    async fn add_declared(
        &mut self,
        Bound { cluster, location }: &Bound,
        settings: &Settings,
        storage: &Storage,
    ) {
        let Contents { documents, skipped, errors } = Contents::read(storage, location).await;
        self.declared.skipped.extend(skipped.map(|reason| (cluster.clone(), reason)));
        let empty = (documents.is_empty() && errors.is_empty()).then(|| holds_nothing(location));
        if cluster.is_none() && is_stack_prefix(location, "declared/", settings) {
            self.stack_prefix =
                Some(empty.map(Box::new).map_or(StackPrefix::HasFiles, StackPrefix::Empty));
        } else {
            self.declared.unread.extend(empty.map(|gap| (cluster.clone(), gap)));
        }
        let documents = documents.into_iter().map(|document| (cluster.clone(), document));
        self.declared.documents.extend(documents);
        for error in errors {
            self.error.get_or_insert_with(|| error.clone());
            self.declared.unread.push((cluster.clone(), error.into_gap(Source::Declared)));
        }
    }

    /// The CLI calls this, so that a wrong path fails at once and not after a long scan.
    pub(crate) fn or_fail(mut self) -> Result<Self, Failure> {
        self.error.take().map_or(Ok(self), |error| Err(Failure::input(error.into_unread())))
    }

    /// Matches the declared sources with the clusters, for a command that has no state.
    pub(crate) fn bind(&self, fleet: &Snapshot) -> declared::Bindings {
        declared::bind(&self.declared, &fleet.outline(), [])
    }

    pub(super) fn has_files_in_stack_prefix(&self) -> bool {
        matches!(self.stack_prefix, Some(StackPrefix::HasFiles))
    }

    /// The declared sources. The stack's prefix counts as unread if its files have disappeared.
    pub(super) fn declared(&self, fleet_state: &FleetState) -> declared::Sources {
        let mut sources = self.declared.clone();
        if let Some(StackPrefix::Empty(gap)) = &self.stack_prefix
            && fleet_state.declared_at.is_some()
        {
            sources.unread.push((None, Gap::clone(gap)));
        }
        sources
    }

    /// Like [`Self::declared`], without the sources that this shard might give to a wrong cluster.
    pub(super) fn declared_for_shard(&self, fleet_state: &FleetState) -> declared::Sources {
        let mut sources = self.declared(fleet_state);
        if self.needs_arns {
            sources.postpone_names();
        }
        sources
    }

    /// The notes for the report, including one for each export that names no cluster of the run.
    pub(super) fn notes(&self, outline: &FleetOutline) -> Vec<String> {
        let unused = self.exports.iter().filter_map(|Export { cluster, location, .. }| {
            let error = ClusterArn::select(outline.clusters.keys(), cluster).err()?;
            Some(format!("{location} was not used: {error}."))
        });
        self.notes.iter().cloned().chain(unused).collect()
    }

    /// Leaves out what belongs to other shards, and what goes by a name that one of their clusters
    /// may have. `other_clusters` is `None` if those clusters are not known yet.
    pub(super) fn narrow_to_shard(
        &mut self,
        is_own: impl Fn(AccountId) -> bool,
        other_clusters: Option<&[&ClusterArn]>,
    ) {
        for snapshot in &mut self.snapshots {
            snapshot.keep_accounts(&is_own);
        }
        for Export { cluster, is_ambiguous, .. } in &mut self.exports {
            *is_ambiguous = cluster.parse::<ClusterArn>().is_err()
                && other_clusters
                    .is_none_or(|others| others.iter().any(|arn| arn.is_named(cluster)));
        }
        self.needs_arns = other_clusters.is_none();
    }

    /// Merges the other snapshots and the exports into a scan, within the scope of that scan.
    pub(super) fn merge_with_scan(&mut self, scan: Snapshot, max_age: SignedDuration) -> Snapshot {
        for snapshot in &mut self.snapshots {
            snapshot.narrow_like(&scan);
        }
        let mut scope = Snapshot::empty(scan.taken_at);
        scope.take_narrowing(&scan);
        let Some(mut fleet) = self.merge_with_saved(vec![scan], max_age) else { return scope };
        fleet.take_narrowing(&scope);
        fleet
    }

    /// Merges the other snapshots with `saved`, and uses an export for each aws-auth that is still
    /// unread. Returns `None` if there is no snapshot at all.
    pub(super) fn merge_with_saved(
        &mut self,
        saved: Vec<Snapshot>,
        max_age: SignedDuration,
    ) -> Option<Snapshot> {
        let now = Timestamp::now();
        self.notes.extend(saved.iter().filter_map(|snapshot| note_if_in_future(snapshot.taken_at)));
        let mut all = std::mem::take(&mut self.snapshots);
        all.extend(saved);
        let mut fleet = Snapshot::merge(all, max_age, now)?;
        for export in self.exports.iter().filter(|export| !export.is_ambiguous) {
            export.add_to(&mut fleet, now);
        }
        Some(fleet)
    }
}

impl Export {
    /// The export counts only as a copy, so the cluster's aws-auth stays a gap.
    fn add_to(&self, fleet: &mut Snapshot, now: Timestamp) {
        let Ok(arn) = fleet.cluster(&self.cluster).map(|cluster| cluster.arn.clone()) else {
            return;
        };
        if let Some(cluster) = fleet.clusters.iter_mut().find(|cluster| cluster.arn == arn)
            && let Err(unread) = cluster.aws_auth.live()
        {
            let copy = Reading::Copy {
                at: self.at,
                value: Some(self.config_map.clone()),
                origin: format!("the file {}", self.location),
                unread: unread.clone(),
            };
            if cluster.aws_auth.absorb(copy, now) {
                cluster.read_until.remove(&Source::AwsAuth);
            }
        }
    }
}

fn note_if_in_future(at: Timestamp) -> Option<String> {
    is_in_future(at, Timestamp::now()).then(|| {
        format!(
            "An input is dated {at:.0}, which is in the future, so any other reading takes \
            precedence."
        )
    })
}

/// Whether `location` is the prefix `name` in the state's bucket, which the stack always passes.
fn is_stack_prefix(location: &Location, name: &str, settings: &Settings) -> bool {
    let Some(Location::S3 { bucket: own, .. }) = &settings.state else { return false };
    matches!(location, Location::S3 { bucket, key } if bucket == own && key == name)
}

fn holds_nothing(location: &Location) -> Gap {
    let cause = format!("{location} holds no file that declares cluster access");
    let fix = "Correct the path, or put the files back. If it is meant to be empty, leave it out, \
        or accept this gap in the config, by its `input`.";
    Gap::in_input(location, Source::Declared, &Unread::new(Cause::Failed, cause, fix))
}

async fn read_export(
    storage: &Storage,
    cluster: &str,
    location: &Location,
) -> Result<Export, StorageError> {
    let fix = "Export it with `kubectl get configmap aws-auth -n kube-system -o yaml --show-managed-fields`.";
    let unusable = |error: &dyn ToString| StorageError::unusable(location, &error.to_string(), fix);
    let object = storage.require(location, manifest::MAX_FILE_BYTES as u64).await?;
    let text = text::decode(&object.bytes).map_err(|error| unusable(&error))?;
    let manifests = manifest::read(&text).map_err(|error| unusable(&error))?;
    let [manifest] =
        <[_; 1]>::try_from(manifests).map_err(|_| unusable(&"it holds several aws-auth"))?;
    if manifest.is_patch {
        return Err(unusable(&"it is a patch, which may leave keys out"));
    }
    // Copying a file changes its modification time, which would make an old export look recent.
    let written_at = manifest.config_map.managers.iter().filter_map(|manager| manager.time).max();
    let at = written_at.or(object.modified).ok_or_else(|| unusable(&"it has no date"))?;
    Ok(Export {
        cluster: cluster.to_owned(),
        location: location.clone(),
        config_map: manifest.config_map,
        at,
        is_ambiguous: false,
    })
}
