//! The files that a run reads besides its state: snapshots, exports and declared state.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use crate::app::failure::Failure;
use crate::app::settings::{Bound, Settings};
use crate::aws::storage::{Location, Storage, StorageError};
use crate::drift::declared::{self, Document};
use crate::model::{ConfigMap, Gap, Reading, Snapshot, Source, from_versioned_json};
use crate::parse::aws_auth::manifest;
use crate::parse::text;

const MAX_SNAPSHOT_BYTES: u64 = 1 << 30;

#[derive(Clone, Default)]
pub(crate) struct Inputs {
    /// Empty if any of it could not be read: the rest would make its grants look undeclared.
    pub(super) declared: Vec<(Option<String>, Document)>,
    snapshots: Vec<Snapshot>,
    exports: Vec<Export>,
    pub gaps: Vec<Gap>,
    pub(super) notes: Vec<String>,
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

async fn read_declared(
    storage: &Storage,
    sources: &[Bound],
) -> Result<Vec<(Option<String>, Document)>, StorageError> {
    let mut documents = Vec::new();
    for Bound { cluster, location } in sources {
        for file in storage.expand(location, declared::is_candidate).await? {
            let bytes = storage.require(&file, declared::MAX_BYTES).await?.bytes;
            match declared::read(&file.to_string(), &bytes) {
                Ok(Some(document)) => documents.push((cluster.clone(), document)),
                Ok(None) if file != *location => {}
                Ok(None) => {
                    let fix =
                        "Give a Terraform state or plan, a manifest or an eksctl file that does.";
                    return Err(StorageError::unusable(
                        &file,
                        &"it declares no cluster access",
                        fix,
                    ));
                }
                Err(error) => {
                    return Err(StorageError::unusable(
                        &file,
                        &error.cause.to_string(),
                        "Correct or remove it.",
                    ));
                }
            }
        }
    }
    Ok(documents)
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
        let mut inputs = Self::default();
        let mut errors = Vec::new();
        match read_declared(storage, &settings.declared).await {
            Ok(documents) => inputs.declared = documents,
            Err(error) => errors.push((Source::Declared, error)),
        }
        for location in &settings.snapshots {
            for snapshot in read_snapshots(storage, location).await {
                inputs
                    .snapshots
                    .extend(snapshot.map_err(|error| errors.push((Source::Snapshot, error))));
            }
        }
        for (cluster, location) in &settings.aws_auth_files {
            let export = read_export(storage, cluster, location).await;
            inputs.exports.extend(export.map_err(|error| errors.push((Source::Snapshot, error))));
        }
        inputs.gaps = errors
            .into_iter()
            .map(|(source, error)| Gap::new(source, &error.into_unread()))
            .collect();
        inputs
    }

    /// For the CLI, where a wrong path should fail at once instead of after the scan.
    pub(crate) fn or_fail(self) -> Result<Self, Failure> {
        match self.gaps.first() {
            Some(gap) => Err(Failure::input(format!("{}. {}", gap.cause, gap.fix))),
            None => Ok(self),
        }
    }

    /// Merges the other snapshots into `own`, and uses the exports for each aws-auth that is still unread.
    pub(crate) fn complete(&mut self, own: Vec<Snapshot>, settings: &Settings) -> Option<Snapshot> {
        let mut all = std::mem::take(&mut self.snapshots);
        all.extend(own);
        let mut fleet = Snapshot::merge(all, settings.max_snapshot_age)?;
        for Export { cluster, location, config_map, at } in self.exports.drain(..) {
            let arn = match fleet.cluster(&cluster) {
                Ok(cluster) => cluster.arn.clone(),
                Err(error) => {
                    self.notes.push(format!("{location} was not used: {error}."));
                    continue;
                }
            };
            let named = fleet.clusters.iter_mut().find(|cluster| cluster.arn == arn);
            if let Some(cluster) = named
                && let Err(unread) = cluster.aws_auth.current()
            {
                let (origin, unread) = (format!("the file {location}"), unread.clone());
                cluster.aws_auth.absorb(Reading::Copy {
                    at,
                    value: Some(config_map),
                    origin,
                    unread,
                });
            }
        }
        Some(fleet)
    }

    /// Drops from the other snapshots what is outside the scope of `scan`.
    pub(crate) fn narrow_like(&mut self, scan: &Snapshot) {
        self.snapshots.iter_mut().for_each(|snapshot| snapshot.narrow_like(scan));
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
