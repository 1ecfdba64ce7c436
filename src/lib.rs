//! Audits who can get into the EKS clusters of an AWS Organization.
//!
//! The library exists for its two binaries; `docs/architecture.md` describes its layers.

// Without the binaries, nothing calls the core but its own tests.
#![cfg_attr(not(feature = "aws"), allow(dead_code, unused_imports))]
// What builds without `aws` is the core. It opens no file, reads no clock and sees no variable.
#![cfg_attr(
    not(any(feature = "aws", test)),
    deny(clippy::disallowed_methods, clippy::disallowed_types)
)]

// In the order of the pipeline. Each may use only those before it.
mod model;

mod parse;

mod access;

mod drift;

mod rules;

mod state;

mod remediate;

mod output;

#[cfg(feature = "aws")]
mod aws;

#[cfg(feature = "aws")]
mod app;

#[cfg(any(test, fuzzing))]
pub mod fuzz;

#[cfg(test)]
mod testing;

#[cfg(feature = "aws")]
pub use app::{cli, lambda};
