//! Finds what a Terraform plan would do, by applying it to a snapshot.

mod apply;
mod baseline;
mod cluster_plan;
mod dependencies;
mod entries;
mod gains;
mod iam;
mod iam_changes;
mod labels;
mod nodes;
mod permissions;
mod predicted;
mod rbac;
mod refusal;
mod releases;
mod simulate;
mod simulation;
mod unapplied;

pub(crate) use apply::Applied;
pub(crate) use baseline::Baseline;
pub(crate) use cluster_plan::{ClusterPlan, changes_access};
pub(crate) use gains::{AdminGain, Gains};
pub(crate) use iam_changes::{Concern, Deletion, IamChanges, Subject};
pub(crate) use refusal::Refusal;
pub(crate) use releases::Ownership;
pub(crate) use simulate::{ClusterRun, Simulated, Stages, simulate};
pub(crate) use simulation::{AccessChange, Phase, Simulation, planned_by};
pub(crate) use unapplied::Unapplied;
