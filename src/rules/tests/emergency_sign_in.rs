//! Tests the rule `emergency-sign-in`. `state::tests::emergency` has the cases that span many
//! scans.

use jiff::SignedDuration;

use super::*;
use crate::testing::NOW;

rule_tests!("emergency-sign-in", requires: [SignIns]);

fn prod() -> Cluster {
    dual("prod").entry(Entry::admin(&role("BreakGlass"))).audit_logging().logged_for(30)
}

fn signed_in(cluster: Cluster, name: &str, minutes_ago: i64) -> Cluster {
    let at = NOW - SignedDuration::from_mins(minutes_ago);
    cluster.signed_in(Row::new(&role(name), "admin", &[]), at)
}

fn example() -> Case {
    prod()
        .case()
        .then(|cluster| signed_in(cluster, "BreakGlass", 0).in_session("BreakGlass", "sam"))
}

fn near_miss(_: Cluster) -> Cluster {
    signed_in(prod(), "Admin", 0)
}

#[test]
fn a_sign_in_from_before_the_first_scan_is_no_news() {
    check([signed_in(prod(), "BreakGlass", 120).case().then(|cluster| cluster).stays_quiet()]);
}
