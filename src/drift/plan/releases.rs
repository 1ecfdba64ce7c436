//! Finds the Helm, Flux and Argo CD releases that a plan changes, and whether they own aws-auth.

use std::collections::BTreeMap;

use super::ClusterPlan;
use crate::drift::declared::{
    Body, Dependency, DependencyKind, Release, ReleaseAction, Resource, ResourceAction, WriteScope,
    Writer,
};
use crate::model::{Cluster, ConfigMap, Mode};

/// Whether a release applies a cluster's aws-auth.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ownership {
    No,
    Perhaps,
    Yes,
}

/// The labels and annotations whose value is the name of a Flux or Argo CD resource.
const GITOPS_LABELS: [&str; 4] = [
    "helm.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/name",
    "argocd.argoproj.io/tracking-id",
    "app.kubernetes.io/instance",
];

impl Release {
    pub(crate) fn ownership(&self, live: Option<&Cluster>) -> Ownership {
        let by_mention = if self.mentions_aws_auth { Ownership::Perhaps } else { Ownership::No };
        match live.map(|live| (live.mode(), live.aws_auth.live_or_copy())) {
            Some((Some(Mode::Api), _) | (_, Ok(None))) => Ownership::No,
            _ if self.action == ReleaseAction::Adopts => Ownership::Perhaps,
            Some((_, Ok(Some(map)))) => self.ownership_of(map).unwrap_or(by_mention),
            Some((_, Err(_))) | None => by_mention,
        }
    }

    /// Returns `None` if the ConfigMap's labels and field managers do not show who owns it.
    fn ownership_of(&self, map: &ConfigMap) -> Option<Ownership> {
        let label = |name: &str| map.labels.get(name).map(String::as_str);
        if !self.is_helm {
            let mut owners = GITOPS_LABELS.into_iter().filter_map(label).peekable();
            owners.peek()?;
            // Argo CD's tracking ID starts with the application's name.
            let is_named = owners.any(|owner| owner.split(':').next() == Some(&self.name));
            return Some(if is_named { Ownership::Perhaps } else { Ownership::No });
        }
        let is_by_helm = label("app.kubernetes.io/managed-by") == Some("Helm")
            || map.managers.iter().any(|manager| manager.name.to_lowercase().contains("helm"));
        let is_destroyed = self.action == ReleaseAction::Destroys;
        Some(match label("meta.helm.sh/release-name") {
            _ if is_destroyed && label("helm.sh/resource-policy") == Some("keep") => Ownership::No,
            Some(owner) if owner == self.name => Ownership::Yes,
            None if is_by_helm && self.mentions_aws_auth => Ownership::Yes,
            None if is_by_helm && is_destroyed => Ownership::Perhaps,
            None if !is_by_helm && map.managers.is_empty() => return None,
            _ => Ownership::No,
        })
    }
}

impl<'a> ClusterPlan<'a> {
    pub(crate) fn releases(&self) -> impl Iterator<Item = (&'a str, &'a Release, Ownership)> {
        let all = self.dependencies.iter().filter(|_| !self.creates_cluster());
        all.filter_map(|Dependency { address, kind, .. }| match kind {
            DependencyKind::Release(release) => {
                Some((&**address, release, release.ownership(self.live)))
            }
            _ => None,
        })
    }

    /// Returns a deletion of aws-auth for each destroyed release that owns it. Destroying such a
    /// release has the same effect as destroying a manifest of aws-auth.
    pub(crate) fn destroyed_owners(&self) -> Vec<Resource> {
        let owners = self.releases().filter(|(_, release, owns)| {
            release.action == ReleaseAction::Destroys && *owns == Ownership::Yes
        });
        let resource = |(address, ..): (&str, _, _)| {
            let writer = Writer {
                scope: WriteScope::Object,
                data: BTreeMap::new(),
                forces: true,
                drifted: false,
            };
            let change = ResourceAction::Delete { before: Body::AwsAuth(writer) };
            Resource::new(address.to_owned(), self.hint.clone(), change)
        };
        owners.map(resource).collect()
    }
}
