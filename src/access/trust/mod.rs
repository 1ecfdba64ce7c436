//! Finds who is behind a role: the callers that its trust policy admits and, where those are roles,
//! the callers that they admit in turn.
//!
//! Identity policies, SCPs and permissions boundaries are not read. They cannot admit a caller that
//! the trust policy does not.

mod admitted;
mod assumer;
mod breadth;
mod budget;
mod callers;
mod condition;
mod exposure;
mod fleet;
mod hop;
mod index;
mod pattern;
#[cfg(test)]
mod policy_tests;
mod provider;
mod requirement;
mod statement;
mod strangers;
#[cfg(test)]
mod tests;
mod trustee;
mod value_set;
mod variable;

pub(crate) use admitted::{Admitted, newly_admitted, trusts_an_organization};
pub(crate) use assumer::{Assumer, AssumerKind};
pub(crate) use callers::Callers;
pub(crate) use exposure::Exposure;
pub(crate) use hop::Hop;
pub(crate) use index::{TrustIndex, TrustUnknown};
pub(crate) use trustee::Trustee;
