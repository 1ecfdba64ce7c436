//! Tests that need outside programs, so each is marked `#[ignore]`.
//! `.ci/install-tools` installs the programs, and `.ci/run` runs the tests.

mod browser;
mod check_plan;
mod docs;
mod escalation;
mod faults;
mod guardrails;
mod html;
mod incidents;
mod migrate;
mod moto;
mod onboard;
mod outside_iam;
mod permissions;
mod rbac;
mod relay;
mod release;
mod revoke;

// The permission model is no public API, so `permissions` compiles its source with these types.
#[allow(dead_code)]
#[path = "../../src/model/rbac.rs"]
mod model;
#[path = "../support/mod.rs"]
mod support;
mod terraform;
mod tools;
