//! Audits who can get into the EKS clusters of an AWS Organization.
//!
//! The library exists for its two binaries; `docs/architecture.md` describes its layers.

// Without the `aws` feature there are no binaries, so only the tests call the core.
#![cfg_attr(not(feature = "aws"), allow(dead_code, unused_imports))]
// The core is what builds without `aws`. It may not open a file, read the clock or read an
// environment variable.
#![cfg_attr(
    not(any(feature = "aws", test)),
    deny(clippy::disallowed_methods, clippy::disallowed_types)
)]

// The modules are listed from the lowest layer up. Each may use only those listed before it.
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
