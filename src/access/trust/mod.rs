//! Works out whom a role's trust policy admits. `graph` follows those callers further.
//!
//! A caller may also need permission from its own account, which `iam` decides. That permission
//! cannot admit a caller that the trust policy does not.

mod admitted;
mod breadth;
mod budget;
mod callers;
mod dead_ends;
mod exposure;
mod index;
mod irsa;
mod pods;
#[cfg(test)]
mod policy_tests;
mod provider;
mod requirement;
mod role;
mod services;
mod statement;
mod strangers;
#[cfg(test)]
mod tests;
mod trustee;

pub(crate) use admitted::{Admitted, newly_admitted, trusts_an_organization};
pub(crate) use callers::Callers;
pub(super) use dead_ends::DeadEnd;
pub(crate) use exposure::Exposure;
pub(crate) use index::TrustIndex;
pub(super) use pods::PodRequest;
pub(super) use provider::Provider;
pub(super) use role::PatternTrustee;
pub(crate) use role::{TrustPolicy, TrustUnknown};
pub(crate) use trustee::Trustee;
