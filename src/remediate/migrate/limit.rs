//! Finds what an aws-auth row expresses and an access entry cannot, and gives a workaround for
//! each.

use crate::access::{Grant, Limit, MASTERS, fill_in, is_node_group};
use crate::model::{ClusterArn, EntryType, Principal};

/// The prefix that turns a name that EKS refuses into one that it accepts.
pub(super) const MIGRATED_PREFIX: &str = "migrated:";

impl Limit {
    /// Returns the limit that keeps the principal of a row from having any entry.
    pub(super) fn of_mapped(
        principal: &Principal,
        is_node: bool,
        cluster: &ClusterArn,
    ) -> Option<Self> {
        let entry_type = if is_node { EntryType::Ec2Linux } else { EntryType::Standard };
        Self::of_principal(principal, &entry_type, Some(cluster.account))
    }

    /// Returns every limit that prevents an entry from being equivalent to this row.
    pub(super) fn of_row(
        principal: &Principal,
        row: &Grant,
        is_node: bool,
        cluster: &ClusterArn,
    ) -> Vec<Self> {
        if let Some(limit) = Self::of_mapped(principal, is_node, cluster) {
            return vec![limit];
        }
        let groups = chosen_groups(principal, row);
        if is_node {
            let masters = row.groups.get(MASTERS).cloned();
            let extra: Vec<_> = groups.filter(|name| !is_node_group(name)).chain(masters).collect();
            return Vec::from_iter(Self::of_names(&EntryType::Ec2Linux, None, &extra));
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
            Self::GroupsOnNode(_) => "Move whatever needs those groups to a role of its own.",
            Self::ReservedUsername(name)
            | Self::SessionWithoutColon(name)
            | Self::ReservedGroup(name) => {
                return format!(
                    "Use {MIGRATED_PREFIX}{name} instead, and bind the same roles to it."
                );
            }
            _ => return self.fix(),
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
