//! A `ValidatingAdmissionPolicy` that keeps aws-auth, and the rows of its node roles.
//!
//! The policy names no node role. It compares the old text of `mapRoles` with the new one, so it
//! also protects a row that EKS adds later.

mod document;
mod past;
mod plan;
#[cfg(test)]
mod tests;

pub(crate) use document::Enforcement;
pub(crate) use plan::plan;
