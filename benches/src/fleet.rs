//! Scans of a whole organization.

use std::time::Instant;

use serde_json::{Value, json};

use crate::hub::{self, count_calls, deploy};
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
    Table::row("Lambda, one account", hub::scan(&deploy(&fake), 1));
}

/// The calls of each run, which also shows that boto3 has the same work to do.
pub(crate) fn calls(table: &mut Table) {
    const ACCOUNTS: usize = 20;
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
    counted("Lambda, first scan", hub::scan(&lambda, ACCOUNTS));
    counted("Lambda, next scan", hub::scan(&lambda, ACCOUNTS));
}

/// The calls of a deployed scan, against those that a scan without identity policies made.
pub(crate) fn all_calls(table: &mut Table) {
    /// Release 0.1.0 makes this many for the same fleet.
    const WITHOUT_POLICIES: usize = 129_050;
    let fake = organization::of(1000, Furnishing::LivedIn);
    fake.world().log_calls = true;
    Table::row("CLI, 1,000 accounts", scan_by_cli(&fake, 1000));
    let counts = count_calls(&fake);
    let total: usize = counts.values().sum();
    Table::note(&format!("{total} calls: {counts:?}"));
    table.target(total * 10 <= WITHOUT_POLICIES * 11, "at most a tenth more calls");
}

pub(crate) fn beside_boto3(table: &mut Table) {
    let fake = organization::of(100, Furnishing::Sparse);
    let boto3 = scan_by_boto3(&fake, 100);
    Table::row("boto3, 100 accounts", boto3);
    let (cli, lambda) = (scan_by_cli(&fake, 100), hub::scan(&bare_lambda(&fake), 100));
    let wider = fake.lambda(&[("AUDITOR_ORG", "true"), ("AUDITOR_CONCURRENCY", "512")]);
    let wider = ("Lambda with 512 calls at once", hub::scan(&wider, 100));
    for (name, cost) in [("CLI", cli), ("Lambda", lambda), wider] {
        let (sooner, cheaper) =
            (boto3.seconds / cost.seconds, boto3.cpu_seconds / cost.cpu_seconds);
        Table::row(&format!("{name}: {sooner:.1} times sooner, 1/{cheaper:.1} of the CPU"), cost);
        table.target(sooner >= 20.0 && cheaper >= 20.0, "20 times sooner, on 1/20 of the CPU");
    }
}

/// No state, no alerts and no stored reports.
pub(crate) fn bare(table: &mut Table) {
    let small = hub::scan(&bare_lambda(&organization::of(100, Furnishing::Sparse)), 100);
    Table::row("Lambda, 100 accounts", small);
    let fake = organization::of(1000, Furnishing::Sparse);
    let large = hub::scan(&bare_lambda(&fake), 1000);
    Table::row("Lambda, 1,000 accounts", large);
    table.target(large.cpu_seconds < 12.0 * small.cpu_seconds, "CPU grows linearly");
    Table::row("CLI, 1,000 accounts", scan_by_cli(&fake, 1000));
}

pub(crate) fn deployed(table: &mut Table) {
    as_deployed(table, Furnishing::Sparse, hub::variables);
}

pub(crate) fn lived_in(table: &mut Table) {
    as_deployed(table, Furnishing::LivedIn, hub::variables);
}

pub(crate) fn all_sources(table: &mut Table) {
    as_deployed(table, Furnishing::Full, hub::with_all_sources);
}

/// Each scan has a new process, so that its memory is its own.
fn as_deployed(table: &mut Table, furnishing: Furnishing, variables: fn(&Fake) -> hub::Variables) {
    let accounts = organization::size_or(1000);
    let fake = organization::of(accounts, furnishing);
    let scan = || hub::scan(&fake.lambda(&hub::borrowed(&variables(&fake))), accounts);
    table.row_within(&format!("{accounts} accounts, first scan"), scan(), 900.0, 1000.0);
    hub::note_output(&fake);
    table.row_within(&format!("{accounts} accounts, next scan"), scan(), 900.0, 1000.0);
    hub::note_output(&fake);
}

/// A pass over an unchanged fleet in a new process, and one after an edit in ten clusters.
pub(crate) fn watch(table: &mut Table) {
    let fake = organization::of(1000, Furnishing::Sparse);
    hub::scan(&deploy(&fake), 1000);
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

    Table::row("The same, warm", measure::invocation(&lambda, &event).0);

    for number in 1..=10 {
        let id = ClusterId::new(&organization::member(number), "us-east-1", "prod");
        fake.edit(&id, |cluster| cluster.row(Row::admin(&id.role("Intruder"))));
    }
    let (cost, answer) = measure::invocation(&lambda, &event);
    assert_eq!(answer["rescan"]["clusters_read"], 10, "{answer}");
    Table::row("3,000 clusters, ten edited", cost);
}

fn bare_lambda(fake: &Fake) -> Lambda {
    fake.lambda(&[("AUDITOR_ORG", "true")])
}

fn scan_by_cli(fake: &Fake, accounts: usize) -> Cost {
    let (cost, output) = measure::program(fake, Cli::program(), SCAN, ROOMY_MIB);
    assert_eq!(output.code, Some(1), "{}", output.stderr);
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
