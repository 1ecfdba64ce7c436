//! The move from aws-auth to access entries: whether it is safe, and how to make it.

mod change;
pub(crate) mod emit;
mod evidence;
mod limit;
mod node;
mod plan;
mod planner;
mod ranking;
mod remark;
mod step;
#[cfg(test)]
mod tests;
mod text;
mod translate;
mod verdict;

pub(crate) use plan::{MissingEvidence, Plan};
pub(crate) use ranking::{Ranking, Standing, Work};
pub(crate) use translate::admin_binding;
pub(crate) use verdict::verdict;
