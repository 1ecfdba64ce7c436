//! Defines the grants that need no alert or declaration: those that AWS creates for its nodes and
//! services, and the one that `onboard` prints.
//!
//! Only a role's standard grant is exempt. Anything added to it is reported.

use std::collections::BTreeSet;

use super::{Grant, RbacIndex, is_node_group, is_reserved_name};
use crate::model::{AUDITOR_GROUP, AccessPolicy, EntryType, PolicyRule, Principal};

/// The kinds of role that have a standard grant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StandardGrant {
    /// The role of a managed node group, a Fargate profile, Auto Mode or `HyperPod`.
    Node,
    ServiceLinked,
    /// The cluster IAM role, which Auto Mode works through.
    ClusterRole,
    Capability,
    Auditor,
}

impl StandardGrant {
    pub(crate) fn has_policy(self, policy: &AccessPolicy) -> bool {
        let is_named = |name: &str| policy.name == name;
        match self {
            // Each service brings policies of its own, more than this release can list.
            Self::ServiceLinked => !policy.is_for_people(),
            Self::Auditor => *policy == AccessPolicy::auditor_view(),
            _ if is_named("AmazonEKSPodIdentityPolicy") => true,
            Self::Node => {
                is_named(&AccessPolicy::auto_node().name) || is_named("AmazonEKSHybridPolicy")
            }
            Self::Capability => policy.is_for_capability(),
            Self::ClusterRole => policy.is_known() && !policy.is_documented(),
        }
    }

    /// Describes each part of `grant` that goes beyond the standard grant.
    pub(crate) fn extras(self, principal: &Principal, grant: &Grant) -> BTreeSet<String> {
        let is_entry = grant.entry_type.is_some();
        let policies = grant.policies.iter().filter(|policy| !self.has_policy(policy));
        let policies = policies.map(ToString::to_string);
        // AWS creates a service-linked role's entry, and chooses its username and groups.
        if self == Self::ServiceLinked && is_entry {
            return policies.collect();
        }
        // Only AWS can put a reserved name in an entry.
        let is_by_aws = |name: &str| is_entry && is_reserved_name(name);
        let is_standard_group = |group: &str| match self {
            Self::Auditor => group == AUDITOR_GROUP,
            Self::Node => is_node_group(group) || is_by_aws(group),
            _ => is_by_aws(group),
        };
        let name = grant.username.as_str();
        let is_default = is_entry && name.eq_ignore_ascii_case(&principal.default_username());
        let is_standard_name = match self {
            Self::Node => name.starts_with("system:node:") || is_by_aws(name),
            Self::ServiceLinked => !name.starts_with("system:") && !name.starts_with("eks:"),
            Self::ClusterRole | Self::Capability => is_default || is_by_aws(name),
            Self::Auditor => {
                is_default || name.trim_end_matches(":{{SessionName}}") == AUDITOR_GROUP
            }
        };
        let is_standard_type = match &grant.entry_type {
            None => !matches!(self, Self::ClusterRole | Self::Capability),
            Some(kind) => (*kind == EntryType::Standard) != (self == Self::Node),
        };
        let groups = grant.groups.iter().filter(|group| !is_standard_group(group));
        (groups.map(|group| format!("group {group}")))
            .chain(policies)
            .chain((!is_standard_name).then(|| format!("username {name}")))
            .chain((!is_standard_type).then(|| "kind of mapping".to_owned()))
            .collect()
    }

    pub(crate) fn covers(self, principal: &Principal, grant: &Grant) -> bool {
        self.extras(principal, grant).is_empty()
    }
}

/// Whether the auditor's group is bound to no more than `infra/rbac.yaml` gives it. This is also
/// true if RBAC was not read.
pub(super) fn is_auditor_group_intact(principal: &Principal, rbac: Option<&RbacIndex>) -> bool {
    let is_read = |rule: &PolicyRule| {
        let is_aws_auth = rule.resources == ["configmaps"] && rule.resource_names == ["aws-auth"];
        rule.verbs.iter().all(|verb| matches!(&**verb, "get" | "list"))
            && (is_aws_auth || rule.api_groups == ["rbac.authorization.k8s.io"])
    };
    let bindings =
        rbac.map(|rbac| rbac.bound_to_group(principal, AUDITOR_GROUP)).unwrap_or_default();
    bindings.iter().flat_map(|bound| &bound.binding.rules).all(is_read)
}
