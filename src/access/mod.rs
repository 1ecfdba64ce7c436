//! Who can do what in a cluster. Start with [`ClusterAnalysis`], which holds the answers.

mod analysis;
mod bindings;
mod difference;
mod entrants;
mod existence;
mod grant;
pub(crate) mod graph;
mod identity_pattern;
mod last_use;
pub(crate) mod listing;
mod mapping;
mod memo;
mod node;
mod permissions;
mod policy;
mod principal;
mod principal_pattern;
mod rbac;
mod resolve;
mod rights;
mod session_names;
mod standard_grant;
mod template;
#[cfg(test)]
mod tests;
pub(crate) mod trust;
pub(crate) mod who;

pub(crate) use analysis::ClusterAnalysis;
pub(crate) use bindings::{Bindings, Bound};
pub(crate) use difference::{Difference, GrantWithRbac, Privilege, Relation};
pub(crate) use entrants::{Entrance, Entrant, Identity, REFUSED_FROM, collision, collisions};
pub(crate) use existence::{Assumed, Existence};
pub(crate) use grant::{Grant, MASTERS};
pub(crate) use graph::{Escalation, Graph, Route, Routes, is_step};
pub(crate) use identity_pattern::{IdentityPattern, List};
pub(crate) use last_use::{LastUse, Unnamed};
pub(crate) use mapping::{caller_of, load_aws_auth, mapped_principals, winning_rows};
pub(crate) use node::{NodeKind, NodeUse, is_node_group, uses as node_uses};
pub(crate) use permissions::{Decision, everything};
pub(crate) use principal::{Admin, Effective, PrincipalAccess, Purpose, Via};
pub(crate) use principal_pattern::PrincipalPattern;
pub(crate) use rbac::RbacIndex;
pub(crate) use resolve::Access;
pub(crate) use rights::{GrantPermissions, Right, Rights, RightsInBrief};
pub(crate) use standard_grant::StandardGrant;
pub(crate) use template::fill_in;
