//! Measures the release binaries against the tests' fake AWS. docs/performance.md has the method.

mod adverse;
mod fleet;
mod graph;
mod hub;
mod iam;
mod large_cluster;
mod limits;
mod measure;
mod month;
mod organization;
mod sharded;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

use measure::Table;

type Scenario = fn(&mut Table);

const SCENARIOS: [(&str, Scenario); 16] = [
    ("start-up", fleet::start_up),
    ("calls", fleet::calls),
    ("all-calls", fleet::all_calls),
    ("boto3", fleet::beside_boto3),
    ("bare", fleet::bare),
    ("deployed", fleet::deployed),
    ("lived-in", fleet::lived_in),
    ("all-sources", fleet::all_sources),
    ("adverse", adverse::run),
    ("watch", fleet::watch),
    ("month", month::run),
    ("sharded", sharded::sparse),
    ("sharded-lived-in", sharded::lived_in),
    ("large-cluster", large_cluster::run),
    ("graph", graph::run),
    ("limits", limits::run),
];

fn main() -> ExitCode {
    let asked: Vec<_> = std::env::args().skip(1).collect();
    let names = SCENARIOS.map(|(name, _)| name);
    if let Some(unknown) = asked.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no scenario {unknown:?}; choose from {}", names.join(", "));
        return ExitCode::from(2);
    }
    let mut missed = 0;
    for (name, run) in SCENARIOS {
        if asked.is_empty() || asked.iter().any(|asked| asked == name) {
            let mut table = Table::start(name);
            run(&mut table);
            missed += table.missed;
        }
    }
    ExitCode::from(u8::from(missed > 0))
}
