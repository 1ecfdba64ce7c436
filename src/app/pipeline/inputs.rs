//! The files that a run reads besides its state: snapshots, exports and declared state.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use crate::app::failure::Failure;
use crate::app::settings::{Bound, Settings};
use crate::aws::storage::{Location, Storage, StorageError};
use crate::drift::declared::{self, Document};
use crate::model::{
    AccountId, Cause, ClusterArn, ConfigMap, Gap, Reading, Snapshot, Source, Unread,
    from_versioned_json, is_in_future,
};
use crate::parse::aws_auth::manifest;
use crate::parse::text;

pub(super) const MAX_SNAPSHOT_BYTES: u64 = 1 << 30;

#[derive(Clone, Default)]
pub(crate) struct Inputs {
    pub(super) declared: declared::Sources,
    /// The state of the stack's own `declared/`, if that is among the sources.
    pub(super) stack_declared: Option<StackPrefix>,
    snapshots: Vec<Snapshot>,
    exports: Vec<Export>,
    pub gaps: Vec<Gap>,
    pub(super) notes: Vec<String>,
    /// The first file that could not be used.
    error: Option<StorageError>,
}

/// The stack passes this prefix whether or not anyone fills it.
#[derive(Clone)]
pub(super) enum StackPrefix {
    HasFiles,
    /// A gap only if it once had files.
    Empty(Box<Gap>),
}

#[derive(Clone)]
struct Export {
    cluster: String,
    location: Location,
    config_map: ConfigMap,
    at: jiff::Timestamp,
}

pub(crate) async fn read_snapshot(
    storage: &Storage,
    location: &Location,
) -> Result<Snapshot, StorageError> {
    let bytes = storage.require(location, MAX_SNAPSHOT_BYTES).await?.bytes;
    let fix = "Give a file written by `scan --save-snapshot`.";
    let text =
        text::decode(&bytes).map_err(|error| StorageError::unusable(location, &error, fix))?;
    let mut snapshot: Snapshot = from_versioned_json(text.as_bytes())
        .map_err(|error| StorageError::unusable(location, &error, fix))?;
    snapshot.clusters.sort_by(|a, b| a.arn.cmp(&b.arn));
    // JSON repeats for each cluster the bindings that a scan holds once.
    let mut shared = HashSet::new();
    for cluster in &mut snapshot.clusters {
        let Reading::Read { value: rbac, .. } = &mut cluster.rbac else { continue };
        for binding in &mut rbac.bindings {
            match shared.get(binding) {
                Some(known) => *binding = Arc::clone(known),
                None => _ = shared.insert(Arc::clone(binding)),
            }
        }
    }
    Ok(snapshot)
}

/// The snapshots in a file, folder or prefix. In a folder, dated reports beside them are skipped.
pub(crate) async fn read_snapshots(
    storage: &Storage,
    location: &Location,
) -> Vec<Result<Snapshot, StorageError>> {
    let is_snapshot = |name: &str| {
        Path::new(name).extension().is_some_and(|ending| ending == "json")
            && !name.ends_with("report.json")
    };
    let files = match storage.expand(location, is_snapshot).await {
        Ok(files) => files,
        Err(error) => return vec![Err(error)],
    };
    let mut snapshots = Vec::new();
    for file in &files {
        snapshots.push(read_snapshot(storage, file).await);
    }
    snapshots
}

/// `None` for a file in a folder that declares no access.
async fn read_document(
    storage: &Storage,
    file: &Location,
    is_named: bool,
) -> Result<Option<Document>, StorageError> {
    let bytes = storage.require(file, declared::MAX_BYTES).await?.bytes;
    match declared::read(&file.to_string(), &bytes) {
        Ok(None) if is_named => {
            let fix = format!("Give {}.", declared::FORMS);
            Err(StorageError::unusable(file, &"it declares no cluster access", &fix))
        }
        read => read
            .map_err(|error| StorageError::unusable(file, &error.cause, "Correct or remove it.")),
    }
}

/// Whether it is the prefix of this name beside the state, as in the stack's bucket.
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
    })
}

impl Inputs {
    /// What cannot be read becomes a gap, so that one bad file does not stop a scheduled scan.
    pub(crate) async fn read(settings: &Settings, storage: &Storage) -> Self {
        let mut inputs = Self::read_declared(settings, storage).await;
        let mut errors = Vec::new();
        for location in &settings.snapshots {
            let found = read_snapshots(storage, location).await;
            if found.is_empty() && !is_stack_prefix(location, "snapshots/", settings) {
                // The clusters that it would have covered have gaps of their own.
                inputs.notes.push(format!("{location} holds no snapshot."));
            }
            inputs.snapshots.extend(
                found.into_iter().filter_map(|it| it.map_err(|error| errors.push(error)).ok()),
            );
        }
        for (cluster, location) in &settings.aws_auth_files {
            let export = read_export(storage, cluster, location).await;
            inputs.exports.extend(export.map_err(|error| errors.push(error)));
        }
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

    /// For a command that has no state.
    pub(crate) fn bind(&self, fleet: &Snapshot) -> declared::Bindings {
        declared::bind(&self.declared, fleet, [])
    }

    /// A file that cannot be read leaves the others in force.
    async fn add_declared(
        &mut self,
        Bound { cluster, location }: &Bound,
        settings: &Settings,
        storage: &Storage,
    ) {
        let (mut documents, mut errors) = (Vec::new(), Vec::new());
        let files = storage.expand(location, declared::is_candidate).await;
        for file in &files.map_err(|error| errors.push(error)).unwrap_or_default() {
            let read = read_document(storage, file, file == location).await;
            documents.extend(read.map_err(|error| errors.push(error)).ok().flatten());
        }
        let empty = (documents.is_empty() && errors.is_empty()).then(|| holds_nothing(location));
        if cluster.is_none() && is_stack_prefix(location, "declared/", settings) {
            self.stack_declared =
                Some(empty.map(Box::new).map_or(StackPrefix::HasFiles, StackPrefix::Empty));
        } else {
            self.declared.unread.extend(empty.map(|gap| (cluster.clone(), gap)));
        }
        self.declared.documents.extend(documents.into_iter().map(|it| (cluster.clone(), it)));
        for error in errors {
            self.error.get_or_insert_with(|| error.clone());
            self.declared.unread.push((cluster.clone(), error.into_gap(Source::Declared)));
        }
    }

    /// For the CLI, where a wrong path should fail at once instead of after the scan.
    pub(crate) fn or_fail(mut self) -> Result<Self, Failure> {
        self.error.take().map_or(Ok(self), |error| Err(Failure::input(error.into_unread())))
    }

    /// Merges the other snapshots into `own`, and uses the exports for each aws-auth that is still unread.
    pub(crate) fn complete(&mut self, own: Vec<Snapshot>, settings: &Settings) -> Option<Snapshot> {
        let mut all = std::mem::take(&mut self.snapshots);
        all.extend(own);
        let now = jiff::Timestamp::now();
        self.note_future(all.iter().map(|it| it.taken_at).collect(), now);
        let mut fleet = Snapshot::merge(all, settings.max_snapshot_age, now)?;
        self.note_unmatched(&fleet);
        for Export { cluster, location, config_map, at } in self.exports.drain(..) {
            let Ok(arn) = fleet.cluster(&cluster).map(|it| it.arn.clone()) else { continue };
            let named = fleet.clusters.iter_mut().find(|cluster| cluster.arn == arn);
            if let Some(cluster) = named
                && let Err(unread) = cluster.aws_auth.current()
            {
                let (origin, unread) = (format!("the file {location}"), unread.clone());
                let copy = Reading::Copy { at, value: Some(config_map), origin, unread };
                if cluster.aws_auth.absorb(copy, now) {
                    cluster.read_until.remove(&Source::AwsAuth);
                }
            }
        }
        Some(fleet)
    }

    fn note_future(&mut self, snapshots: Vec<jiff::Timestamp>, now: jiff::Timestamp) {
        let times = snapshots.into_iter().chain(self.exports.iter().map(|it| it.at));
        self.notes.extend(times.filter(|at| is_in_future(*at, now)).map(|at| {
            format!(
                "An input is dated {at:.0}, which is in the future, so any other reading takes \
                precedence."
            )
        }));
    }

    fn note_unmatched(&mut self, fleet: &Snapshot) {
        for Export { cluster, location, .. } in &self.exports {
            let error = fleet.cluster(cluster).err();
            self.notes.extend(error.map(|error| format!("{location} was not used: {error}.")));
        }
    }

    /// The notes of [`Self::complete`], for a fleet that shards have completed.
    pub(super) fn note_unused(&mut self, fleet: &Snapshot) {
        let times = self.snapshots.drain(..).map(|it| it.taken_at).collect();
        self.note_future(times, jiff::Timestamp::now());
        self.note_unmatched(fleet);
    }

    /// Drops from the other snapshots what is outside the scope of `scan`.
    pub(crate) fn narrow_like(&mut self, scan: &Snapshot) {
        self.snapshots.iter_mut().for_each(|snapshot| snapshot.narrow_like(scan));
    }

    /// For a shard. `elsewhere` are the clusters of the other shards, if they are known yet. What
    /// goes by a name that one of them may have is left out.
    pub(super) fn for_accounts(
        mut self,
        is_own: impl Fn(AccountId) -> bool,
        elsewhere: Option<&[&ClusterArn]>,
    ) -> Self {
        self.snapshots.iter_mut().for_each(|snapshot| snapshot.keep_accounts(&is_own));
        self.exports.retain(|Export { cluster, .. }| {
            let is_unique = |others: &[&ClusterArn]| !others.iter().any(|it| it.is_named(cluster));
            cluster.parse::<ClusterArn>().is_ok() || elsewhere.is_some_and(is_unique)
        });
        if elsewhere.is_none() {
            self.declared.postpone_names();
        }
        self
    }

    /// Like [`Self::complete`], but what the other snapshots add stays within the scan's scope.
    pub(crate) fn complete_scan(&mut self, scan: Snapshot, settings: &Settings) -> Snapshot {
        self.narrow_like(&scan);
        let mut bounds = Snapshot::empty(scan.taken_at);
        bounds.take_narrowing(&scan);
        let Some(mut fleet) = self.complete(vec![scan], settings) else { return bounds };
        fleet.take_narrowing(&bounds);
        fleet
    }
}
