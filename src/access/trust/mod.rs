//! Works out whom a role's trust policy admits. `graph` follows those callers further.
//!
//! Identity policies, SCPs and permissions boundaries are not read. They cannot admit a caller that
//! the trust policy does not.

mod admitted;
mod breadth;
mod budget;
mod callers;
mod condition;
mod dead_ends;
mod exposure;
mod index;
mod irsa;
mod pattern;
mod pods;
#[cfg(test)]
mod policy_tests;
mod provider;
mod requirement;
mod role;
mod statement;
mod strangers;
#[cfg(test)]
mod tests;
mod trustee;
mod value_set;
mod variable;

pub(crate) use admitted::{Admitted, newly_admitted, trusts_an_organization};
pub(crate) use callers::Callers;
pub(super) use dead_ends::DeadEnd;
pub(crate) use exposure::Exposure;
pub(crate) use index::TrustIndex;
pub(super) use pods::PodRequest;
pub(super) use provider::Provider;
pub(super) use role::Matches;
pub(crate) use role::{TrustPolicy, TrustUnknown};
pub(crate) use trustee::Trustee;
pub(super) use trustee::delegation;
