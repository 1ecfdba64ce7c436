//! Decides what IAM allows.
//!
//! Conditions, patterns and variables are the same in every kind of policy. `trust` uses them to
//! work out the sets of callers that a trust policy admits. The rest of this folder uses them to
//! decide one caller's request, from its identity policies, its boundary and the SCPs above it.

mod action;
mod administrator;
mod aws_policies;
mod caller;
mod choice;
pub(super) mod condition;
mod context;
mod document;
mod evaluate;
mod index;
mod keep;
pub(super) mod pattern;
mod request;
#[cfg(test)]
mod tests;
pub(super) mod value_set;
pub(super) mod variable;
mod verdict;

pub(crate) use action::Action;
pub(super) use administrator::Administrator;
pub(crate) use aws_policies::is_harmless_aws_policy;
pub(super) use caller::Caller;
pub(crate) use caller::{Attachment, PolicyName};
pub(crate) use context::EMR_SERVICE;
pub(super) use context::SERVICE_KEYS;
pub(super) use index::Holder;
pub(crate) use index::PolicyIndex;
pub(crate) use keep::{ListedPolicies, statements_that_matter};
pub(super) use request::{Given, Needs, Request, Tags};
pub(super) use verdict::Verdict;
