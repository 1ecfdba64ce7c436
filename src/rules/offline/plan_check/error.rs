//! The errors that keep a plan from being checked.

use crate::model::{SelectError, Unread};

#[derive(Debug, thiserror::Error)]
pub(crate) enum PlanError {
    #[error(
        "{0} is not a plan; run `terraform plan -out PLAN`, then \
         `terraform show -json PLAN > plan.json`"
    )]
    NotAPlan(String),
    #[error("{0}")]
    UnknownCluster(Unread),
    #[error("{0} does not say which cluster of the snapshot it is for; name it with --cluster")]
    AmbiguousCluster(String),
    #[error(transparent)]
    Select(#[from] SelectError),
}
