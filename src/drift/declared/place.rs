//! Which cluster a resource belongs to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Document, Resource, ResourceAction};
use crate::model::{Cause, ClusterArn, Unread};

/// As much of a cluster's address as a file gives.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ClusterHint {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arn: Option<ClusterArn>,
}

impl ClusterHint {
    /// `arn` is that of the cluster, or of an entry, node group or profile in it.
    pub(super) fn new(name: Option<String>, region: Option<String>, arn: Option<&str>) -> Self {
        let cluster = |arn: &str| {
            let (head, path) = arn.split_once('/')?;
            let (place, _kind) = head.rsplit_once(':')?;
            format!("{place}:cluster/{}", path.split('/').next()?).parse::<ClusterArn>().ok()
        };
        arn.and_then(cluster).map_or(Self { name, region, arn: None }, Self::from)
    }

    pub(crate) fn named(name_or_arn: &str) -> Self {
        let by_name = |_| Self { name: Some(name_or_arn.to_owned()), ..Self::default() };
        name_or_arn.parse::<ClusterArn>().map_or_else(by_name, Self::from)
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.name.is_none()
    }

    pub(super) fn contradicts(&self, other: &Self) -> bool {
        fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_some_and(|(a, b)| a != b)
        }
        differ(self.name.as_ref(), other.name.as_ref())
            || differ(self.region.as_ref(), other.region.as_ref())
            || differ(self.arn.as_ref(), other.arn.as_ref())
    }

    pub(crate) fn fits(&self, cluster: &ClusterArn) -> bool {
        !self.contradicts(&cluster.clone().into())
    }

    /// All that two hints say, if they can mean one cluster.
    fn joined(&self, other: &Self) -> Option<Self> {
        (!self.contradicts(other)).then(|| Self {
            name: self.name.clone().or_else(|| other.name.clone()),
            region: self.region.clone().or_else(|| other.region.clone()),
            arn: self.arn.clone().or_else(|| other.arn.clone()),
        })
    }
}

impl From<ClusterArn> for ClusterHint {
    fn from(arn: ClusterArn) -> Self {
        Self { name: Some(arn.name.clone()), region: Some(arn.region.clone()), arn: Some(arn) }
    }
}

impl fmt::Display for ClusterHint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.arn {
            Some(arn) => arn.fmt(f),
            None => f.write_str(self.name.as_deref().unwrap_or("an unnamed cluster")),
        }
    }
}

/// The module and each one above it, ending with the root.
fn lineage(module: &str) -> impl Iterator<Item = &str> {
    let parents = module.rmatch_indices(".module.").filter_map(|(end, _)| module.get(..end));
    std::iter::once(module).chain(parents).chain([""])
}

/// Completes each hint from the resources of the nearest module that names a fitting cluster,
/// unless that module names two. aws-auth never names its cluster, and a policy only half does.
pub(super) fn complete_hints(resources: &mut [Resource]) {
    let mut named = BTreeMap::<String, BTreeSet<ClusterHint>>::new();
    for resource in resources.iter().filter(|resource| !resource.cluster.is_blank()) {
        for module in lineage(&resource.module) {
            named.entry(module.to_owned()).or_default().insert(resource.cluster.clone());
        }
    }
    for Resource { module, cluster, .. } in resources.iter_mut() {
        for hints in lineage(module).filter_map(|module| named.get(module)) {
            let mut fitting = hints.iter().filter(|hint| !hint.contradicts(cluster));
            match fitting.try_fold(cluster.clone(), |all, hint| all.joined(hint)) {
                Some(fuller) if fuller.arn.is_none() => *cluster = fuller,
                settled => {
                    *cluster = settled.unwrap_or_else(|| cluster.clone());
                    break;
                }
            }
        }
    }
}

impl Document {
    /// The resources by cluster. `given` is the user's name for the cluster of those that name
    /// none; without it, they are listed under a blank hint.
    pub(crate) fn by_cluster(
        &self,
        given: Option<&str>,
    ) -> Result<BTreeMap<ClusterHint, Vec<&Resource>>, Unread> {
        let given = given.or(self.cluster.as_deref()).map(ClusterHint::named).unwrap_or_default();
        let hints = || self.resources.iter().map(|r| &r.cluster).filter(|hint| !hint.is_blank());
        let fitting = || hints().filter(|hint| !given.is_blank() && !hint.contradicts(&given));
        let overrules = !given.is_blank() && fitting().next().is_none();
        // A data source may read any cluster, so the user's word counts for more than it does.
        let stated = self.resources.iter().find(|resource| {
            !resource.cluster.is_blank()
                && !matches!(resource.change, ResourceAction::Lookup { .. })
                && resource.change.latest().writer().is_none()
        });
        if let Some(Resource { cluster, .. }) = stated.filter(|_| overrules) {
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
            let is_lookup = matches!(resource.change, ResourceAction::Lookup { .. });
            let hint = match resource.cluster.joined(&given) {
                Some(joined) => joined,
                None if overrules && !is_lookup => given.clone(),
                None => resource.cluster.clone(),
            };
            groups.entry(hint).or_default().push(resource);
        }
        groups.retain(|_, resources| !resources.iter().all(|resource| resource.is_context()));

        let unplaced = self.resources.iter().filter(|resource| resource.cluster.is_blank());
        let writers = unplaced.filter_map(|resource| resource.change.wanted()?.writer());
        if writers.count() > 1 && hints().any(|hint| Some(hint) != hints().next()) {
            return Err(Unread::new(
                Cause::Failed,
                format!(
                    "{} has several clusters, and does not say which aws-auth is whose",
                    self.name
                ),
                "Move each aws-auth resource into one module with its cluster, or into its own state.",
            ));
        }
        Ok(groups)
    }
}
