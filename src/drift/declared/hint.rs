//! Holds what a file says about the cluster that a resource belongs to.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::ClusterArn;

/// A cluster's name, Region and ARN, as far as a file gives them.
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
    /// `arn` is the ARN of the cluster, or of one of its access entries, node groups or Fargate
    /// profiles.
    pub(super) fn new(name: Option<String>, region: Option<String>, arn: Option<&str>) -> Self {
        let cluster = |arn: &str| {
            let (head, path) = arn.split_once('/')?;
            let (prefix, _kind) = head.rsplit_once(':')?;
            format!("{prefix}:cluster/{}", path.split('/').next()?).parse::<ClusterArn>().ok()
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

    pub(crate) fn contradicts(&self, other: &Self) -> bool {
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

    /// Combines two hints, if they can mean the same cluster.
    pub(super) fn joined(&self, other: &Self) -> Option<Self> {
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
