//! Finds what a Terraform plan would do to a cluster, by applying the plan to a model of that
//! cluster.

mod apply;
mod baseline;
mod bindings;
mod cluster_plan;
mod dependencies;
mod entries;
mod labels;
mod refusal;
mod releases;
mod simulate;
mod simulation;

pub(crate) use baseline::Baseline;
pub(crate) use cluster_plan::{ClusterPlan, changes_access};
pub(crate) use dependencies::Deletion;
pub(crate) use refusal::Refusal;
pub(crate) use releases::Ownership;
pub(crate) use simulate::{Simulated, simulate};
pub(crate) use simulation::{AccessChange, Phase, Simulation};
