//! Decides whether a cluster can safely move from aws-auth to access entries, and plans the move.

mod change;
pub(crate) mod emit;
mod evidence;
mod limit;
mod node;
mod note;
mod plan;
mod planner;
mod ranking;
mod step;
#[cfg(test)]
mod tests;
mod text;
mod translate;
mod usage;
mod verdict;

pub(crate) use plan::{MissingEvidence, Plan};
pub(crate) use ranking::{RankedCluster, Ranking, Work};
pub(crate) use translate::{admin_binding, entry_like};
pub(crate) use verdict::verdict;
