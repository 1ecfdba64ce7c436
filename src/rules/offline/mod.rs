//! Runs the rules on a file instead of a scanned cluster.

pub(crate) mod lint;
pub(crate) mod plan_check;
