//! Tests that drive the two binaries against the fake. They need no outside program.

#[path = "../support/mod.rs"]
mod support;

mod check_plan;
mod collect;
mod connection;
mod declared;
mod destinations;
mod docs;
mod doctor;
mod flow;
mod guardrails;
mod lambda;
mod lint;
mod migrate;
mod onboard;
mod own_scan;
mod policies;
mod reference;
mod relay;
mod release;
mod reports;
mod review;
mod rules;
mod settings;
mod snapshots;
mod templates;
mod terminal;
mod who;
mod yaml_errors;
