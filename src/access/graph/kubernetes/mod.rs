//! The part of the graph that lies inside one cluster: the steps by which one Kubernetes identity
//! gets the permissions of another.

mod build;
mod cluster_graph;
mod controllers;
mod impersonation;
mod parts;
mod permissions;
mod places;
mod roles;
mod service_accounts;
mod steps;
mod stock;
#[cfg(test)]
mod tests;

pub(super) use cluster_graph::{ADMIN, ClusterGraph, Tokens, Words};
pub(in crate::access) use parts::Goal;
pub(in crate::access) use permissions::WORKLOADS;
pub(crate) use permissions::is_step;
pub(super) use service_accounts::{BoundAccounts, applies_in, service_account};
pub(crate) use stock::role as stock_role;
