//! A sharded scan, each step in a new process.

use std::sync::Mutex;
use std::thread;

use serde_json::{Value, json};

use crate::hub;
use crate::measure::{self, Table};
use crate::organization::{self, Furnishing};

/// The state machine runs ten, each on a core of its own.
const SHARDS_AT_ONCE: usize = 3;
/// The default of `MemorySize` in `template.yaml`.
const MEGABYTES: f64 = 1769.0;

pub(crate) fn sparse(table: &mut Table) {
    run(table, organization::size_or(10_000), Furnishing::Sparse);
}

/// The fleet is smaller, because the fake holds all of it in memory.
pub(crate) fn lived_in(table: &mut Table) {
    run(table, organization::size_or(2000), Furnishing::LivedIn);
}

fn run(table: &mut Table, accounts: usize, furnishing: Furnishing) {
    let fake = organization::of(accounts, furnishing);
    let mut variables = hub::variables(&fake);
    variables.push(("AUDITOR_SHARDS", "s3://hub/shards".to_owned()));
    let step = |event: Value| measure::invocation(&fake.lambda(&hub::borrowed(&variables)), &event);
    let scan = |table: &mut Table, name: &str| {
        let (cost, plan) = step(json!({"step": "plan"}));
        table.row_within(&format!("{name}, plan"), cost, 900.0, MEGABYTES);
        let waiting = Mutex::new(plan["shards"].as_array().expect("shards").iter());
        let work = || {
            let next = std::iter::from_fn(|| waiting.lock().expect("no panic").next());
            let run = |shard| step(json!({"step": "shard", "run": plan["run"], "shard": shard})).0;
            next.map(run).collect::<Vec<_>>()
        };
        let worst = thread::scope(|scope| {
            let workers = [(); SHARDS_AT_ONCE].map(|()| scope.spawn(work));
            let costs = workers.into_iter().flat_map(|worker| worker.join().expect("no panic"));
            costs.reduce(measure::Cost::worst).expect("a shard")
        });
        table.row_within(&format!("{name}, worst of the shards"), worst, 900.0, MEGABYTES);
        let (cost, answer) = step(json!({"step": "merge", "run": plan["run"]}));
        table.row_within(&format!("{name}, merge"), cost, 900.0, MEGABYTES);
        hub::assert_complete(&answer, accounts);
        hub::note_output(&fake);
    };
    scan(table, "First scan");
    scan(table, "Next scan");
    let (cost, answer) = step(json!({"step": "watch"}));
    table.row_within("Watch pass", cost, 900.0, MEGABYTES);
    assert_eq!(answer["unchecked"], 0, "{answer}");
}
