//! Describes what aws-auth can express and an access entry cannot, with a workaround for each.
//!
//! These limits come from "Create access entries" in the EKS User Guide.

use crate::access::{Grant, MASTERS, fill_in, is_node_group};
use crate::model::{ClusterArn, Principal, PrincipalKind, is_reserved_name};

/// The prefix that turns a name that EKS refuses into one that it accepts.
pub(super) const MIGRATED_PREFIX: &str = "migrated:";

const SESSION_VARIABLES: [&str; 2] = ["{{SessionName}}", "{{SessionNameRaw}}"];

/// A reason why an access entry cannot reproduce an aws-auth row. `reason` explains each variant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Limit {
    ServiceLinkedRole(String),
    FederatedUser,
    NodeRoleNotInAccount,
    GroupsOnNode(Vec<String>),
    ReservedUsername(String),
    SessionWithoutColon(String),
    ReservedGroup(String),
    Variable(String),
}

impl Limit {
    /// Returns the limit that keeps the principal from having any entry of the type that it needs.
    pub(super) fn of_principal(
        principal: &Principal,
        is_node: bool,
        cluster: &ClusterArn,
    ) -> Option<Self> {
        if principal.is_service_linked() {
            Some(Self::ServiceLinkedRole(principal.name.to_ascii_lowercase()))
        } else if principal.kind == PrincipalKind::FederatedUser {
            Some(Self::FederatedUser)
        } else {
            let is_own_role =
                principal.kind == PrincipalKind::Role && principal.account == cluster.account;
            (is_node && !is_own_role).then_some(Self::NodeRoleNotInAccount)
        }
    }

    pub(super) fn of_username(name: &str) -> Option<Self> {
        let plain = SESSION_VARIABLES
            .iter()
            .fold(name.to_owned(), |text, variable| text.replace(variable, "-"));
        if plain.contains("{{") {
            Some(Self::Variable(name.to_owned()))
        } else if is_reserved_name(name) {
            Some(Self::ReservedUsername(name.to_owned()))
        } else {
            let (before_session, _) = name.split_once("{{")?;
            (!before_session.contains(':')).then(|| Self::SessionWithoutColon(name.to_owned()))
        }
    }

    pub(super) fn of_group(name: &str) -> Option<Self> {
        if name.contains("{{") {
            Some(Self::Variable(name.to_owned()))
        } else {
            is_reserved_name(name).then(|| Self::ReservedGroup(name.to_owned()))
        }
    }

    /// Returns every limit that prevents an entry from being equivalent to this row.
    pub(super) fn of_row(
        principal: &Principal,
        row: &Grant,
        is_node: bool,
        cluster: &ClusterArn,
    ) -> Vec<Self> {
        if let Some(limit) = Self::of_principal(principal, is_node, cluster) {
            return vec![limit];
        }
        let groups = chosen_groups(principal, row);
        if is_node {
            let masters = row.groups.get(MASTERS).cloned();
            let extra: Vec<_> = groups.filter(|name| !is_node_group(name)).chain(masters).collect();
            return Vec::from_iter((!extra.is_empty()).then_some(Self::GroupsOnNode(extra)));
        }
        if row.is_admin_outright() {
            // The cluster admin policy allows everything, so the username and groups do not matter.
            return Vec::new();
        }
        let username = Self::of_username(&fill_in(&row.username, principal));
        username.into_iter().chain(groups.filter_map(|name| Self::of_group(&name))).collect()
    }

    pub(super) fn prevents_entry(&self) -> bool {
        matches!(
            self,
            Self::ServiceLinkedRole(_) | Self::FederatedUser | Self::NodeRoleNotInAccount
        )
    }

    /// Whether a plan works around this limit by itself, by using another name.
    pub(super) fn is_fixed_by_renaming(&self) -> bool {
        matches!(
            self,
            Self::ReservedUsername(_) | Self::SessionWithoutColon(_) | Self::ReservedGroup(_)
        )
    }

    pub(super) fn reason(&self) -> String {
        match self {
            Self::ServiceLinkedRole(_) => {
                "only its service can create an entry for a service-linked role".to_owned()
            }
            Self::FederatedUser => "an entry cannot name an STS federated user".to_owned(),
            Self::NodeRoleNotInAccount => {
                "a node entry needs a role of the cluster's account".to_owned()
            }
            Self::GroupsOnNode(groups) => {
                format!("a node entry cannot have the groups {}", groups.join(", "))
            }
            Self::ReservedUsername(name) => format!("EKS reserves the username {name}"),
            Self::SessionWithoutColon(name) => {
                format!("EKS requires a colon before the session name in the username {name}")
            }
            Self::ReservedGroup(name) => format!("EKS reserves the group {name}"),
            Self::Variable(name) => format!("EKS is not known to fill in {name} for an entry"),
        }
    }

    pub(super) fn workaround(&self) -> String {
        match self {
            Self::ServiceLinkedRole(name) if name.contains("emrcontainers") => {
                "Recreate the EMR virtual clusters once access entries are on: EMR makes the entry \
                 for new ones only."
            }
            Self::ServiceLinkedRole(name) if name.ends_with("forbatch") => {
                "Turn on the access entry in every Batch compute environment of this cluster; \
                 Batch then makes it."
            }
            Self::ServiceLinkedRole(_) => {
                "Have the service create its entry, or stay in API_AND_CONFIG_MAP while you use it."
            }
            Self::FederatedUser => "Have the caller assume a role, and give that role an entry.",
            Self::NodeRoleNotInAccount => "Give these nodes a role of the cluster's account.",
            Self::GroupsOnNode(_) => "Move whatever needs those groups to a role of its own.",
            Self::Variable(_) => "Use a fixed name instead, and bind its roles to that.",
            Self::ReservedUsername(name)
            | Self::SessionWithoutColon(name)
            | Self::ReservedGroup(name) => {
                return format!(
                    "Use {MIGRATED_PREFIX}{name} instead, and bind the same roles to it."
                );
            }
        }
        .to_owned()
    }
}

/// Returns a row's groups, except two that an entry needs no group for. The cluster admin policy
/// replaces `system:masters`, and every caller is in `system:authenticated`.
pub(super) fn chosen_groups(principal: &Principal, row: &Grant) -> impl Iterator<Item = String> {
    let groups = row.groups.iter().map(|group| fill_in(group, principal));
    groups.filter(|group| !["", MASTERS, "system:authenticated"].contains(&group.as_str()))
}
