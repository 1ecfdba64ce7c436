//! Scans of a whole organization.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::{Value, json};

use crate::measure::{self, Cost, Table};
use crate::organization::{self, CLUSTERS_IN_AN_ACCOUNT, Furnishing};
use crate::support::{Cli, ClusterId, Fake, Lambda, Row};

const SCAN: &str = "scan --org --format json";
const ROOMY_MIB: u64 = 8192;

/// From `exec` to the answer to a first event, which is refused without a call.
pub(crate) fn start_up(_: &mut Table) {
    let fake = organization::empty();
    let start = |_| {
        let began = Instant::now();
        let lambda = fake.lambda(&[]);
        assert_eq!(lambda.invoke(&json!("no event")).error()["errorType"], "BadEvent");
        began.elapsed()
    };
    let mut times: Vec<_> = (0..21).map(start).collect();
    times.sort();
    Table::note(&format!("Start-up, median of {}: {:.1?}", times.len(), times[times.len() / 2]));
    let fake = organization::of(1, Furnishing::LivedIn);
    Table::row("Lambda, one account", scan_by_lambda(&deploy(&fake), 1));
}

/// The calls of each run, which also shows that boto3 has the same work to do.
pub(crate) fn calls(table: &mut Table) {
    const ACCOUNTS: usize = 10;
    let fake = organization::of(ACCOUNTS, Furnishing::LivedIn);
    fake.world().log_calls = true;
    let counted = |name: &str, cost| {
        let counts = count_calls(&fake);
        Table::row(&format!("{name}, {ACCOUNTS} accounts"), cost);
        Table::note(&format!("{counts:?}"));
        counts
    };
    let ours = counted("CLI", scan_by_cli(&fake, ACCOUNTS));
    let theirs = counted("boto3", scan_by_boto3(&fake, ACCOUNTS));
    table.target(ours == theirs, "both make the same calls");
    let lambda = deploy(&fake);
    counted("Lambda, first scan", scan_by_lambda(&lambda, ACCOUNTS));
    counted("Lambda, next scan", scan_by_lambda(&lambda, ACCOUNTS));
}

pub(crate) fn beside_boto3(table: &mut Table) {
    let fake = organization::of(100, Furnishing::Sparse);
    let boto3 = scan_by_boto3(&fake, 100);
    Table::row("boto3, 100 accounts", boto3);
    let (cli, lambda) = (scan_by_cli(&fake, 100), scan_by_lambda(&bare_lambda(&fake), 100));
    for (name, cost) in [("CLI", cli), ("Lambda", lambda)] {
        let (sooner, cheaper) =
            (boto3.seconds / cost.seconds, boto3.cpu_seconds / cost.cpu_seconds);
        Table::row(&format!("{name}: {sooner:.1} times sooner, 1/{cheaper:.1} of the CPU"), cost);
        table.target(sooner >= 8.0 && cheaper >= 8.0, "8 times sooner, on an eighth of the CPU");
    }
}

/// No state, no alerts and no stored reports.
pub(crate) fn bare(table: &mut Table) {
    let small = scan_by_lambda(&bare_lambda(&organization::of(100, Furnishing::Sparse)), 100);
    Table::row("Lambda, 100 accounts", small);
    let fake = organization::of(1000, Furnishing::Sparse);
    let large = scan_by_lambda(&bare_lambda(&fake), 1000);
    within_budget(table, "Lambda, 1,000 accounts", large);
    table.target(large.cpu_seconds < 12.0 * small.cpu_seconds, "CPU grows linearly");
    within_budget(table, "CLI, 1,000 accounts", scan_by_cli(&fake, 1000));
}

pub(crate) fn deployed(table: &mut Table) {
    as_deployed(table, Furnishing::Sparse);
}

pub(crate) fn lived_in(table: &mut Table) {
    as_deployed(table, Furnishing::LivedIn);
}

/// The second scan runs in the same process, as on a warm Lambda.
fn as_deployed(table: &mut Table, furnishing: Furnishing) {
    let fake = organization::of(1000, furnishing);
    let lambda = deploy(&fake);
    for name in ["first scan", "next scan"] {
        within_budget(table, &format!("1,000 accounts, {name}"), scan_by_lambda(&lambda, 1000));
        let alerts = fake.take_published(&fake.topic("findings")).len();
        let mut world = fake.world();
        let objects = &mut world.bucket("hub").objects;
        let mut bytes = BTreeMap::<_, usize>::new();
        for (key, body) in &*objects {
            let kind =
                if key.starts_with("state/") { Some("state") } else { key.rsplit('-').next() };
            *bytes.entry(kind.unwrap_or_default()).or_default() += body.len();
        }
        Table::note(&format!("{alerts} alerts; bytes stored: {bytes:?}"));
        objects.retain(|key, _| key.starts_with("state/"));
    }
}

/// A pass over an unchanged fleet in a new process, and one after an edit in ten clusters.
pub(crate) fn watch(table: &mut Table) {
    let fake = organization::of(1000, Furnishing::Sparse);
    scan_by_lambda(&deploy(&fake), 1000);
    let (lambda, event) = (deploy(&fake), json!({"step": "watch"}));
    fake.world().log_calls = true;
    let (cost, answer) = measure::invocation(&lambda, &event);
    assert_eq!([&answer["watched"], &answer["changed"], &answer["unchecked"]], [3000, 0, 0]);
    Table::row("3,000 clusters, unchanged", cost);
    let calls = count_calls(&fake);
    Table::note(&format!("{calls:?}"));
    table.target(cost.seconds < 20.0, "within 20 s");
    table.target(
        calls.values().sum::<usize>() <= 3000 + 1000 + 1,
        "a call for each cluster and account, and one for the index",
    );

    for number in 1..=10 {
        let id = ClusterId::new(&format!("2{number:011}"), "us-east-1", "prod");
        fake.edit(&id, |cluster| cluster.row(Row::admin(&id.role("Intruder"))));
    }
    let (cost, answer) = measure::invocation(&lambda, &event);
    assert_eq!(answer["rescan"]["clusters_read"], 10, "{answer}");
    Table::row("3,000 clusters, ten edited", cost);
}

fn count_calls(fake: &Fake) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for call in fake.take_calls() {
        *counts.entry(format!("{}:{}", call.service, call.operation)).or_default() += 1;
    }
    counts
}

fn within_budget(table: &mut Table, name: &str, cost: Cost) {
    Table::row(name, cost);
    table.target(cost.seconds <= 90.0, "within 90 s");
    table.target(cost.megabytes <= 256.0, "within 256 MB");
}

fn bare_lambda(fake: &Fake) -> Lambda {
    fake.lambda(&[("AUDITOR_ORG", "true")])
}

/// With the variables that template.yaml sets by default.
fn deploy(fake: &Fake) -> Lambda {
    let bucket = fake.bucket("hub");
    fake.lambda(&[
        ("AUDITOR_ORG", "true"),
        ("AUDITOR_STATE", &format!("{bucket}/state")),
        ("AUDITOR_REPORTS", &format!("{bucket}/reports")),
        ("AUDITOR_SNAPSHOTS", &format!("{bucket}/snapshots/")),
        ("AUDITOR_TOPIC_ARN", &fake.topic("findings")),
        ("AUDITOR_PRIVATE_ENDPOINTS", "skip"),
    ])
}

fn scan_by_lambda(lambda: &Lambda, accounts: usize) -> Cost {
    let (cost, answer) = measure::invocation(lambda, &json!({}));
    assert_eq!(answer["gaps"], 0, "{answer}");
    assert_eq!(answer["clusters_read"], accounts * CLUSTERS_IN_AN_ACCOUNT, "{answer}");
    cost
}

fn scan_by_cli(fake: &Fake, accounts: usize) -> Cost {
    let (cost, output) = measure::program(fake, Cli::program(), SCAN, ROOMY_MIB);
    assert!(matches!(output.code, Some(0 | 1)), "{}", output.stderr);
    assert_eq!(output.gaps().first(), None);
    assert_eq!(output.json()["coverage"]["clusters_read"], accounts * CLUSTERS_IN_AN_ACCOUNT);
    cost
}

fn scan_by_boto3(fake: &Fake, accounts: usize) -> Cost {
    let here = env!("CARGO_MANIFEST_DIR");
    let tools = std::env::var("AUDITOR_TEST_TOOLS").unwrap_or_else(|_| format!("{here}/../.tools"));
    let (python, script) = (format!("{tools}/python/bin/python"), format!("{here}/collect.py"));
    fake.write("collect.py", std::fs::read(script).expect("the boto3 collector"));
    let (cost, output) = measure::program(fake, python, "collect.py", ROOMY_MIB);
    let read = output.exits(0).json()["clusters"].clone();
    assert_eq!(read, Value::from(accounts * CLUSTERS_IN_AN_ACCOUNT));
    cost
}
