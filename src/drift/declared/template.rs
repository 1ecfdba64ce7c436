//! Handles what CloudFormation templates and controllers' manifests have in common. A resource's
//! cluster may be a reference that the file does not resolve, and no file says which account it is
//! deployed to.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{Body, ClusterHint, Resource};
use crate::model::{AccountId, ClusterArn, is_label};

/// The cluster that a declaration is for.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Target {
    Named(ClusterHint),
    /// Holds a reference that the file does not resolve. Equal references mean the same cluster.
    /// The text is never stored.
    Unresolved(String),
}

impl Target {
    /// A name that EKS would refuse is taken for some tool's placeholder.
    pub(super) fn new(hint: ClusterHint, reference: &impl ToString) -> Self {
        let is_named = hint.name.as_ref().is_some_and(|name| is_label(name, "-_"));
        if is_named { Self::Named(hint) } else { Self::Unresolved(reference.to_string()) }
    }
}

/// One resource or object of a file.
pub(super) struct Declaration {
    pub address: String,
    pub target: Target,
    pub bodies: Vec<Body>,
    /// See [`Resource::in_cluster_account`].
    pub in_cluster_account: bool,
}

pub(super) fn resources(declarations: Vec<Declaration>) -> Vec<Resource> {
    // Drop a cluster that has no name and declares no access, because it would only make the file
    // ambiguous.
    let mut declares_access = BTreeMap::<String, bool>::new();
    for Declaration { target, bodies, .. } in &declarations {
        if let Target::Unresolved(reference) = target {
            *declares_access.entry(reference.clone()).or_default() |=
                bodies.iter().any(|body| !matches!(body, Body::Cluster { mode: None, .. }));
        }
    }
    declares_access.retain(|_, declares| *declares);
    let mut resources = Vec::new();
    for Declaration { address, target, mut bodies, in_cluster_account } in declarations {
        let cluster = match target {
            Target::Named(hint) => hint,
            Target::Unresolved(reference) if !declares_access.contains_key(&reference) => continue,
            Target::Unresolved(_) => ClusterHint::default(),
        };
        // The user can name only one cluster for a file. If the file has several unnamed clusters,
        // that name could mean any of them.
        if cluster.is_blank() && declares_access.len() > 1 {
            bodies = Body::all_unknown(&bodies, "the cluster's name");
        }
        resources.extend(bodies.into_iter().map(|body| Resource {
            in_cluster_account,
            ..Resource::kept(address.clone(), cluster.clone(), body)
        }));
    }
    resources
}

impl Resource {
    /// Returns the resource with the partition and account of its cluster filled in.
    pub(super) fn deployed_to(&self, cluster: &ClusterArn) -> Cow<'_, Self> {
        let fill = || {
            let change = serde_json::to_string(&self.change).ok()?;
            let change = change
                .replace("arn:aws:", &format!("arn:{}:", cluster.partition))
                .replace(&AccountId::NONE.to_string(), &cluster.account.to_string());
            Some(Self { change: serde_json::from_str(&change).ok()?, ..self.clone() })
        };
        self.in_cluster_account.then(fill).flatten().map_or(Cow::Borrowed(self), Cow::Owned)
    }
}
