//! Tests that drive the two binaries against the fake. They need no outside program.

#[path = "../support/mod.rs"]
mod support;

mod check_plan;
mod collect;
mod declared;
mod destinations;
mod docs;
mod doctor;
mod flow;
mod lambda;
mod lint;
mod migrate;
mod onboard;
mod policies;
mod reference;
mod release;
mod reports;
mod review;
mod rules;
mod settings;
mod snapshots;
mod templates;
mod who;
mod yaml_errors;
