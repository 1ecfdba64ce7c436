//! Finds the roles that nodes use, each of which needs an access entry of a node type.

use std::collections::BTreeMap;

use crate::access::{Access, Existence, Grant, NodeKind, NodeUse, PrincipalAccess, Via};
use crate::model::{Principal, PrincipalKey, Snapshot};

/// The role of a managed node group or Fargate profile, or of nodes that only aws-auth reveals.
#[derive(Debug)]
pub(super) struct NodeRole<'a> {
    /// The role's ARN, which includes its path if the path is known.
    pub role: Principal,
    /// The role's row and entry. It is `None` if the role has neither.
    pub who: Option<&'a PrincipalAccess>,
    pub existence: Existence,
    /// The kind of node, which decides the entry type that the role needs.
    pub kind: NodeKind,
    /// The kind of node that EKS takes the role to serve. It is `None` for Karpenter, self-managed
    /// and hybrid nodes, which EKS does not manage.
    pub managed_as: Option<NodeKind>,
    /// Whether the role serves both Fargate and EC2. No entry type covers both.
    pub is_shared: bool,
    /// What uses the role, in words that can follow "the role of".
    pub serves: String,
}

impl NodeRole<'_> {
    /// Returns the grant of the role's access entry, if that entry is in effect.
    pub(super) fn working_entry(&self) -> Option<&Grant> {
        let effective = self.who?.effective.as_ref()?;
        (effective.via == Via::AccessEntry).then_some(&effective.grant)
    }

    /// Whether the role already has an entry that lets its nodes join.
    pub(super) fn is_covered(&self) -> bool {
        self.working_entry().is_some_and(|entry| self.kind.faults(entry).is_empty())
    }
}

/// Returns the kind of node that a row is for. Kubernetes treats a caller as a node only if both
/// its username and its group say so. A person who was put in `system:nodes` by mistake must not be
/// given a node's entry.
pub(super) fn kind_of_row(row: &Grant) -> Option<NodeKind> {
    let is_node = row.username.starts_with("system:node:") && row.groups.contains("system:nodes");
    row.row_node_kind().filter(|_| is_node)
}

pub(super) fn roles<'a>(
    access: &'a Access,
    fleet: &Snapshot,
) -> BTreeMap<PrincipalKey, NodeRole<'a>> {
    let row_kind = |who: &PrincipalAccess| kind_of_row(&who.row_grant()?);
    let mut roles = BTreeMap::new();
    for (who, _) in access.working() {
        let Some(kind) = row_kind(who) else { continue };
        let node = NodeRole {
            role: who.true_arn().clone(),
            who: Some(who),
            existence: who.existence.clone(),
            kind,
            managed_as: None,
            is_shared: false,
            serves: format!("{kind} nodes"),
        };
        roles.insert(who.principal.key(), node);
    }
    for (key, uses) in &access.node_uses {
        let uses = || uses.iter().filter(|used| used.status != "DELETING");
        let of_kind = |kind| uses().find(|used| used.kind == kind);
        let Some(used) = NodeUse::deciding(uses()) else { continue };
        let who = access.get(key);
        // EKS does not know the operating system of a custom AMI, but the row shows it.
        let is_windows =
            used.kind == NodeKind::Linux && who.and_then(row_kind) == Some(NodeKind::Windows);
        let node = NodeRole {
            role: used.role.clone(),
            who,
            existence: who.map_or_else(
                || Existence::of(&used.role, used.created_at, fleet),
                |who| who.existence.clone(),
            ),
            kind: if is_windows { NodeKind::Windows } else { used.kind },
            managed_as: Some(used.kind),
            is_shared: used.kind != NodeKind::Fargate && of_kind(NodeKind::Fargate).is_some(),
            serves: used.to_string(),
        };
        roles.insert(key.clone(), node);
    }
    roles
}
