//! The access graph, which answers every question about who can act as whom.
//!
//! A node is an identity, or a set of identities such as the roles that match a pattern. An edge
//! says that one can act as another. [`Graph`] holds what the clusters of a snapshot share, and
//! [`Routes`] asks about one cluster.

mod assumer;
mod assumers;
mod assuming;
mod behind;
mod callers;
mod edges;
mod fleet;
mod gains;
mod granting;
mod kubernetes;
mod means;
mod node;
mod path;
mod pods;
mod reach;
mod route;
mod routes;
mod search;
mod takeover;
mod visitors;

pub(crate) use assumer::{Assumer, AssumerKind, Origin};
pub(crate) use assumers::NO_DIRECTORY;
pub(crate) use behind::Hop;
pub(crate) use edges::{Limit, LimitKind};
pub(crate) use fleet::Graph;
pub(crate) use gains::Gain;
pub(super) use kubernetes::WORKLOADS;
pub(crate) use kubernetes::{is_step, stock_role};
pub(crate) use route::{Escalation, Permit, Route};
pub(super) use routes::RouteCache;
pub(crate) use routes::Routes;
pub(super) use visitors::{IamVisitor, Visitor};
