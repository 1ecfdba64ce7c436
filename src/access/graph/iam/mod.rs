//! The edges that a principal's IAM permissions give: assuming a role, granting itself access to a
//! cluster, and taking over another principal.

mod assuming;
pub(super) mod cache;
mod entries;
pub(super) mod grants;
pub(super) mod means;
mod offers;
mod recreation;
mod takeover;
