//! Defines the username, groups and entry type that each kind of node needs.

use std::collections::BTreeMap;

use strum::VariantArray;

use super::{Grant, MASTERS};
use crate::model::{
    AccessPolicy, Cluster, EntryType, FargateProfile, Principal, PrincipalKey, Source,
};

const BOOTSTRAPPERS: &str = "system:bootstrappers";
pub(super) const NODES: &str = "system:nodes";
const WINDOWS_PROXY: &str = "eks:kube-proxy-windows";
const FARGATE_PROXY: &str = "system:node-proxier";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, VariantArray)]
pub(crate) enum NodeKind {
    Linux,
    Windows,
    Fargate,
    #[strum(to_string = "hybrid")]
    Hybrid,
    #[strum(to_string = "Auto Mode")]
    Auto,
}

impl NodeKind {
    pub(crate) fn username(self) -> &'static str {
        match self {
            Self::Linux | Self::Windows => "system:node:{{EC2PrivateDNSName}}",
            Self::Fargate | Self::Hybrid | Self::Auto => "system:node:{{SessionName}}",
        }
    }

    /// Returns the groups that this kind of node needs in an aws-auth row. An access entry reports
    /// fewer groups, so entries are compared by type.
    pub(crate) fn groups(self) -> &'static [&'static str] {
        match self {
            Self::Linux | Self::Hybrid | Self::Auto => &[BOOTSTRAPPERS, NODES],
            Self::Windows => &[BOOTSTRAPPERS, NODES, WINDOWS_PROXY],
            Self::Fargate => &[BOOTSTRAPPERS, NODES, FARGATE_PROXY],
        }
    }

    pub(crate) fn entry_type(self) -> EntryType {
        match self {
            Self::Linux => EntryType::Ec2Linux,
            Self::Windows => EntryType::Ec2Windows,
            Self::Fargate => EntryType::FargateLinux,
            Self::Hybrid => EntryType::HybridLinux,
            Self::Auto => EntryType::Ec2,
        }
    }

    pub(crate) fn of_entry(entry_type: &EntryType) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|kind| kind.entry_type() == *entry_type)
    }

    /// Returns the access policy that this kind of node needs on its entry.
    pub(crate) fn policy(self) -> Option<AccessPolicy> {
        (self == Self::Auto).then(AccessPolicy::auto_node)
    }

    /// Whether a grant for this kind also serves Linux nodes. A role that both kinds share should
    /// then get this kind's grant.
    pub(crate) fn includes_linux(self) -> bool {
        matches!(self, Self::Windows | Self::Auto)
    }

    /// Lists what keeps this kind of node from joining with `grant`.
    pub(crate) fn faults(self, grant: &Grant) -> Vec<String> {
        match &grant.entry_type {
            Some(found) if self.accepts(found) => Vec::new(),
            Some(found) => vec![format!("its entry has type {found}, not {}", self.entry_type())],
            None => {
                let missing = self.groups().iter().filter(|group| !grant.groups.contains(**group));
                let mut faults: Vec<_> =
                    missing.map(|group| format!("its row lacks the group {group}")).collect();
                if grant.username != self.username() {
                    faults.push(format!("its row's username is not {}", self.username()));
                }
                faults
            }
        }
    }

    /// Whether this kind of node can join with an entry of the type `found`.
    pub(crate) fn accepts(self, found: &EntryType) -> bool {
        // A Windows entry is a Linux entry with one more group. EC2 and HyperPod entries name a
        // node after its session, as a hybrid node's row does, and AL2023 nodes can be configured
        // to use that name.
        *found == self.entry_type()
            || matches!(
                (self, found),
                (_, EntryType::Other(_))
                    | (Self::Linux, EntryType::Ec2Windows | EntryType::Ec2)
                    | (Self::Hybrid, EntryType::Ec2 | EntryType::HyperpodLinux)
            )
    }
}

impl Grant {
    /// Whether the grant is meant for nodes, even if it is broken.
    pub(crate) fn is_for_nodes(&self) -> bool {
        match &self.entry_type {
            Some(entry_type) => entry_type.is_node(),
            // A person's admin row is often a copy of a node's, with only the username changed.
            None => {
                self.username.starts_with("system:node:")
                    || (self.groups.contains(NODES) && !self.groups.contains(MASTERS))
            }
        }
    }

    pub(crate) fn is_for_fargate(&self) -> bool {
        self.row_node_kind() == Some(NodeKind::Fargate)
            || self.entry_type == Some(EntryType::FargateLinux)
    }

    /// Whether some kind of node can join with this grant.
    pub(crate) fn admits_nodes(&self) -> bool {
        self.node_type().is_some()
    }

    /// Returns the type of node that can join with this grant.
    pub(crate) fn node_type(&self) -> Option<EntryType> {
        let of_row = self.row_node_kind().filter(|kind| kind.faults(self).is_empty());
        of_row
            .map(NodeKind::entry_type)
            .or_else(|| self.entry_type.clone().filter(EntryType::is_node))
    }

    /// Whether nodes that need the entry type `wanted` can join with this grant.
    pub(crate) fn serves(&self, wanted: &EntryType) -> bool {
        let kind = NodeKind::of_entry(wanted);
        self.node_type()
            .is_some_and(|own| own == *wanted || kind.is_some_and(|kind| kind.accepts(&own)))
    }

    /// The kind of node that an aws-auth row is meant for.
    pub(crate) fn row_node_kind(&self) -> Option<NodeKind> {
        if self.entry_type.is_some() || !self.is_for_nodes() {
            None
        } else if self.groups.contains(WINDOWS_PROXY) {
            Some(NodeKind::Windows)
        } else if self.username != NodeKind::Fargate.username() {
            Some(NodeKind::Linux)
        } else if self.groups.contains(FARGATE_PROXY) {
            Some(NodeKind::Fargate)
        } else {
            Some(NodeKind::Hybrid)
        }
    }
}

/// Whether an access entry of a node type gives this group, or its permissions, automatically.
pub(crate) fn is_node_group(group: &str) -> bool {
    [BOOTSTRAPPERS, NODES, WINDOWS_PROXY, FARGATE_PROXY].contains(&group)
}

/// One use of a node role: a managed node group, a Fargate profile or Auto Mode's built-in pools.
#[derive(Debug, Clone)]
pub(crate) struct NodeUse {
    /// The role's ARN, with its path.
    pub role: Principal,
    /// A custom AMI does not show its operating system. It counts as Linux, which needs the fewest
    /// groups.
    pub kind: NodeKind,
    pub name: String,
    pub status: String,
    pub created_at: Option<jiff::Timestamp>,
    pub health_issues: Vec<HealthIssue>,
}

/// A problem that EKS reports for a node group or a Fargate profile.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct HealthIssue {
    code: String,
    /// The code and the message, as EKS gave them.
    pub text: String,
}

impl HealthIssue {
    /// A snapshot stores each issue as `CODE: MESSAGE`.
    fn parse(text: &str) -> Self {
        let code = text.split_once(':').map_or(text, |(code, _)| code);
        Self { code: code.to_owned(), text: text.to_owned() }
    }
}

impl NodeUse {
    /// Whether EKS is neither creating nor deleting the node group or profile. During those, the
    /// role may rightly be unmapped.
    pub(crate) fn is_settled(&self) -> bool {
        !matches!(self.status.as_str(), "CREATING" | "DELETING")
    }

    pub(crate) fn is_denied(&self) -> bool {
        self.has_issue("AccessDenied")
    }

    pub(crate) fn has_issue(&self, code: &str) -> bool {
        self.health_issues.iter().any(|issue| issue.code == code)
    }

    pub(crate) fn source(&self) -> Source {
        match self.kind {
            NodeKind::Fargate => Source::FargateProfiles,
            NodeKind::Auto => Source::Cluster,
            _ => Source::NodeGroups,
        }
    }
}

impl std::fmt::Display for NodeUse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.kind {
            NodeKind::Fargate => write!(f, "Fargate profile {}", self.name),
            NodeKind::Auto => self.kind.fmt(f),
            _ => write!(f, "node group {}", self.name),
        }
    }
}

/// Lists the cluster's node groups, Fargate profiles and Auto Mode pools by their role.
pub(crate) fn uses(cluster: &Cluster) -> BTreeMap<PrincipalKey, Vec<NodeUse>> {
    let groups = cluster.node_groups.items().unwrap_or_default().iter().map(|group| {
        let windows = group.ami_type.as_deref().is_some_and(|ami| ami.starts_with("WINDOWS"));
        let kind = if windows { NodeKind::Windows } else { NodeKind::Linux };
        (&group.role, kind, &group.name, &group.status, group.created_at, &group.health_issues)
    });
    let profiles = cluster.fargate_profiles.items().unwrap_or_default().iter();
    let profiles = profiles.map(|profile| {
        let FargateProfile { role, name, status, created_at, health_issues, .. } = profile;
        (role, NodeKind::Fargate, name, status, *created_at, health_issues)
    });
    let no_issues = Vec::new();
    let auto_mode = cluster.details.value().and_then(|details| {
        let role = details.auto_mode_node_role.as_ref()?;
        Some((role, NodeKind::Auto, &cluster.arn.name, &details.status, None, &no_issues))
    });
    let mut uses = BTreeMap::<_, Vec<_>>::new();
    for (role, kind, name, status, created_at, issues) in groups.chain(profiles).chain(auto_mode) {
        uses.entry(role.key()).or_default().push(NodeUse {
            role: role.clone(),
            kind,
            name: name.clone(),
            status: status.clone(),
            created_at,
            health_issues: issues.iter().map(|issue| HealthIssue::parse(issue)).collect(),
        });
    }
    uses
}
