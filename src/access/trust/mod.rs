//! Finds who is behind a role: the callers that its trust policy admits and, where those are roles,
//! the callers that they admit in turn.
//!
//! Identity policies, SCPs and permissions boundaries are not read. They cannot admit a caller that
//! the trust policy does not.

mod admitted;
mod assumer;
mod callers;
mod condition;
mod exposure;
mod fleet;
mod hop;
mod index;
mod pattern;
mod provider;
#[cfg(test)]
mod tests;
mod trustee;

pub(crate) use admitted::{Admitted, newly_admitted};
pub(crate) use assumer::{Assumer, AssumerKind};
pub(crate) use callers::Callers;
pub(crate) use exposure::Exposure;
pub(crate) use hop::Hop;
pub(crate) use index::{TrustIndex, TrustUnknown};
pub(crate) use trustee::Trustee;
