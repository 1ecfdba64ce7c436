//! The AWS calls of a month at 1,000 accounts, from those counted at 100.

use serde_json::json;

use crate::hub;
use crate::measure::{self, Table};
use crate::organization::{self, CLUSTERS_IN_AN_ACCOUNT, Furnishing};
use crate::support::Fake;

const ACCOUNTS: usize = 100;
const HOURS: usize = 730;
const PASSES: usize = HOURS * 12;
/// A session is renewed before its hour ends.
const COLD_PASSES: usize = PASSES / 10;
/// The most that a day's search for sign-ins takes, for each cluster. No run here waits a day.
const DAILY_LOG_CALLS: usize = 4;

/// EKS calls STS to check a token, and the auditor has one token for all its reads of a cluster.
fn aws_calls(fake: &Fake, name: &str) -> usize {
    let counts = hub::count_calls(fake);
    Table::note(&format!("{name}: {counts:?}"));
    let of_aws = counts.iter().filter(|(call, _)| !call.starts_with("kubernetes:"));
    of_aws.map(|(_, count)| count).sum::<usize>() + counts["kubernetes:get configmaps"]
}

pub(crate) fn run(table: &mut Table) {
    let fake = organization::of(ACCOUNTS, Furnishing::Full);
    let mut variables = hub::with_all_sources(&fake);
    variables.push(("AUDITOR_REPORT_EVERY", "24h".to_owned()));
    let lambda = fake.lambda(&hub::borrowed(&variables));
    hub::scan(&lambda, ACCOUNTS);
    hub::note_output(&fake);
    fake.world().log_calls = true;
    hub::scan(&lambda, ACCOUNTS);
    let scan = aws_calls(&fake, "Scan");
    let [cold, warm] = ["Cold pass", "Warm pass"].map(|name| {
        measure::invocation(&lambda, &json!({"step": "watch"}));
        aws_calls(&fake, name)
    });
    let daily = HOURS / 24 * ACCOUNTS * CLUSTERS_IN_AN_ACCOUNT * DAILY_LOG_CALLS;
    let month = |name: &str, scans: usize, cold_passes: usize| {
        let passes = cold_passes * cold + (PASSES - cold_passes) * warm;
        let calls = (scans * scan + passes + daily) * (1000 / ACCOUNTS);
        Table::note(&format!("{name}: {calls} calls a month"));
        calls
    };
    month("Hourly scans", HOURS, COLD_PASSES);
    month("Scans every 6 hours, every pass cold", HOURS / 6, PASSES);
    let recommended = month("Scans every 6 hours", HOURS / 6, COLD_PASSES);
    table.target(recommended <= 44_400_000, "44.4 million calls");
}
