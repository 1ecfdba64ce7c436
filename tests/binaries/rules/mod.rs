//! That `scan` gives the rules what AWS and Kubernetes hold. What each rule makes of it is tested
//! in `src/rules/tests`.

mod healthy;
mod sources;
mod unread;

use std::collections::BTreeSet;

use crate::support::rbac::bind;
use crate::support::{Cluster, Fake, Mode, Output};

fn config_map(name: &str) -> Cluster {
    Cluster::healthy(name, Mode::ConfigMap)
}

fn dual(name: &str) -> Cluster {
    Cluster::healthy(name, Mode::Dual)
}

fn api(name: &str) -> Cluster {
    Cluster::healthy(name, Mode::Api)
}

/// Scans the clusters, and checks that the saved snapshot audits to the same result.
fn scan(fake: &Fake, flags: &str, clusters: impl IntoIterator<Item = Cluster>) -> Output {
    fake.world().share_api_server = true;
    let ids: Vec<_> = clusters.into_iter().map(|cluster| fake.add(cluster)).collect();
    let fast = "--eks-rate 10000 --eks-burst 10000";
    let scan = fake.cli(&format!("scan {fast} --save-snapshot fleet.json {flags}")).json();
    assert_eq!(scan.list("clusters").len(), ids.len(), "{scan}");

    let trust = flags.find("--trusted-account").map_or("", |start| &flags[start..]);
    let audit = fake.cli(&format!("audit fleet.json {trust}")).json();
    for list in ["findings", "gaps", "clusters"] {
        assert_eq!(audit.list(list), scan.list(list));
    }
    assert_eq!(audit.code, scan.code);
    scan
}

/// The sources that have a gap in this cluster, or in its account.
fn gaps<'a>(scan: &'a Output, cluster: &str) -> BTreeSet<&'a str> {
    let arn = &scan.cluster(cluster)["arn"];
    let own = scan.gaps().iter().filter(|gap| gap["cluster"].is_null() || gap["cluster"] == *arn);
    own.map(|gap| gap["source"].as_str().expect("a source")).collect()
}

/// Every cluster has exactly these gaps. Apart from `config-map-only` no finding is above low,
/// and none is `grants-nothing`.
#[track_caller]
fn assert_quiet(scan: &Output, expected_gaps: &[&str]) {
    assert!(scan.rules_above_low().iter().all(|rule| *rule == "config-map-only"), "{scan}");
    assert!(scan.findings("grants-nothing").is_empty(), "{scan}");
    for cluster in scan.list("clusters") {
        let found = gaps(scan, cluster["arn"].as_str().expect("an ARN"));
        assert_eq!(found, expected_gaps.iter().copied().collect(), "{scan}");
    }
}
