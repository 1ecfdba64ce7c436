//! Works out which cluster each resource of a document belongs to.

use std::collections::{BTreeMap, BTreeSet};

use super::{Body, ClusterHint, Document, Origin, Resource, ResourceAction};
use crate::model::{Cause, Unread, Version};

/// Yields the module and each module above it, ending with the root.
fn ancestors(module: &str) -> impl Iterator<Item = &str> {
    let parents = module.rmatch_indices(".module.").filter_map(|(end, _)| module.get(..end));
    std::iter::once(module).chain(parents).chain([""])
}

/// Completes each hint from the resources of the nearest module that names a fitting cluster,
/// unless that module names two. This is needed because aws-auth never names its cluster, and a
/// policy association gives no ARN.
fn complete_hints(resources: &mut [Resource]) {
    let mut named = BTreeMap::<String, BTreeSet<ClusterHint>>::new();
    for resource in resources.iter().filter(|resource| !resource.cluster.is_blank()) {
        for module in ancestors(&resource.module) {
            named.entry(module.to_owned()).or_default().insert(resource.cluster.clone());
        }
    }
    for Resource { module, cluster, .. } in resources.iter_mut() {
        for hints in ancestors(module).filter_map(|module| named.get(module)) {
            let mut fitting = hints.iter().filter(|hint| !hint.contradicts(cluster));
            match fitting.try_fold(cluster.clone(), |all, hint| all.joined(hint)) {
                Some(merged) if merged.arn.is_none() => *cluster = merged,
                result => {
                    *cluster = result.unwrap_or_else(|| cluster.clone());
                    break;
                }
            }
        }
    }
}

fn forget_tags(resource: &mut Resource) {
    if let ResourceAction::Keep { now } | ResourceAction::Lookup { now } = &mut resource.change
        && let Body::Cluster { tags, .. } = now
    {
        *tags = None;
    }
}

impl Document {
    pub(super) fn new(extracted_from: Origin, mut resources: Vec<Resource>) -> Self {
        complete_hints(&mut resources);
        // Only `check-plan` needs tags, and an extract holds no more than is needed.
        if !matches!(extracted_from, Origin::Plan { .. }) {
            resources.iter_mut().for_each(forget_tags);
        }
        let name = String::new();
        Self {
            schema_version: Version,
            extracted_from,
            name,
            cluster: None,
            resources,
            dependencies: Vec::new(),
            has_all_dependencies: false,
            unsupported: None,
        }
    }

    /// Groups the resources by cluster. `given` is the cluster that the user chose for the
    /// resources that name none. Without `given`, those are listed under a blank hint.
    pub(crate) fn by_cluster(
        &self,
        given: Option<&str>,
    ) -> Result<BTreeMap<ClusterHint, Vec<&Resource>>, Unread> {
        let mut groups = self.with_context_by_cluster(given)?;
        groups.retain(|_, resources| !resources.iter().all(|resource| resource.is_context()));
        Ok(groups)
    }

    /// Works like [`Self::by_cluster`], but keeps the clusters for which the document declares no
    /// access.
    pub(crate) fn with_context_by_cluster(
        &self,
        given: Option<&str>,
    ) -> Result<BTreeMap<ClusterHint, Vec<&Resource>>, Unread> {
        let given = given.or(self.cluster.as_deref()).map(ClusterHint::named).unwrap_or_default();
        let hints = || {
            self.resources.iter().map(|resource| &resource.cluster).filter(|hint| !hint.is_blank())
        };
        let fitting = || hints().filter(|hint| !given.is_blank() && !hint.contradicts(&given));
        let overrides = !given.is_blank() && fitting().next().is_none();
        // A data source may read any cluster, so the user's choice overrides it.
        let stated = self.resources.iter().find(|resource| {
            !resource.cluster.is_blank()
                && !resource.is_lookup()
                && resource.change.latest().writer().is_none()
        });
        if let Some(Resource { cluster, .. }) = stated.filter(|_| overrides) {
            return Err(Unread::new(
                Cause::Failed,
                format!("{} is given for {given}, but describes {cluster}", self.name),
                "Correct the cluster's name, or leave it out.",
            ));
        }
        let given =
            fitting().try_fold(given.clone(), |all, hint| all.joined(hint)).unwrap_or(given);

        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for resource in &self.resources {
            let hint = match resource.cluster.joined(&given) {
                Some(joined) => joined,
                None if overrides && !resource.is_lookup() => given.clone(),
                None => resource.cluster.clone(),
            };
            groups.entry(hint).or_default().push(resource);
        }
        let unassigned = self.resources.iter().filter(|resource| resource.cluster.is_blank());
        let writers = unassigned.filter_map(|resource| resource.change.wanted()?.writer());
        if writers.count() > 1 && hints().any(|hint| Some(hint) != hints().next()) {
            return Err(Unread::new(
                Cause::Failed,
                format!("{} does not say which of its clusters each aws-auth is for", self.name),
                "Move each aws-auth resource into one module with its cluster, or into its own \
                 state.",
            ));
        }
        Ok(groups)
    }
}
