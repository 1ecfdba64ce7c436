//! Runs the pure code on random clusters, and checks it against an oracle that shares no code with
//! it. Each run is repeatable from its seed.
//!
//! `SIMULATION_SEEDS=2000 cargo test --no-default-features simulation` tries more seeds.

mod admins;
#[path = "../../../tests/real/tools/dice.rs"]
pub(super) mod dice;
mod edit;
mod fixes;
mod gate;
mod hub;
mod month;
mod oracle;
mod reading;
mod scans;
mod world;

fn seeds(default: u64) -> std::ops::Range<u64> {
    1..1 + std::env::var("SIMULATION_SEEDS").map_or(default, |count| count.parse().unwrap())
}
