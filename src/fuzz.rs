//! What the targets in `fuzz/` run: each reader of outside data, and what consumes its result.
//!
//! Tests compile this too, so that it cannot rot between fuzzing runs.

#![allow(clippy::missing_panics_doc, reason = "a panic is how a target reports a fault")]

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::drift::declared::Declared;
use crate::model::report::Report;
use crate::model::{Cluster, ClusterArn, Principal, Severity, Snapshot, from_versioned_json};
use crate::output::report::{self, Format};
use crate::output::summary::ClusterReport;
use crate::parse::aws_auth::{AwsAuth, DataKey, render_rows};
use crate::parse::log_event::{self, AwsAuthWrite};
use crate::parse::text;
use crate::rules::offline::lint;
use crate::state::config::{Overrides, RouteOptions, Routing};
use crate::state::{ClusterState, Config, FleetState, Readings, evaluate, evaluate_fleet};

const AT: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn sample_fleet() -> Snapshot {
    thread_local! {
        static FLEET: Snapshot = from_versioned_json(include_bytes!("../tests/fixtures/snapshot-v1.json"))
            .expect("the fixture is a snapshot");
    }
    FLEET.with(Clone::clone)
}

/// The text of one data key. What loads must survive being written out again.
pub fn aws_auth(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let data = DataKey::ALL.map(|key| (key.to_string(), text.to_string()));
    let Ok(loaded) = AwsAuth::parse(&data.into()) else { return };
    let written = [(DataKey::Roles.to_string(), render_rows(DataKey::Roles, &loaded.roles))];
    if let Ok(again) = AwsAuth::parse(&BTreeMap::from(written)) {
        let meaning = |of: AwsAuth| -> Vec<_> {
            of.roles.into_iter().map(|row| (row.arn, row.username, row.groups)).collect()
        };
        assert_eq!(meaning(again), meaning(loaded));
    }
}

/// A file given to `lint`, through to the excerpts that point into it.
pub fn manifest(bytes: &[u8]) {
    let Ok(Ok(linted)) = text::decode(bytes).map(|text| lint::lint("file", &text, AT)) else {
        return;
    };
    show(&Report { findings: linted.findings, ..Report::empty(AT) });
}

/// An ARN reads back as it prints.
pub fn arn(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(principal) = text.parse::<Principal>() {
        assert_eq!(principal.key(), principal.as_caller().key());
        assert_eq!(principal.to_string().parse(), Ok(principal));
    }
    if let Ok(cluster) = text.parse::<ClusterArn>() {
        assert_eq!(cluster.to_string(), text);
    }
}

/// Terraform state or a plan, a manifest, an eksctl file or an extract.
pub fn declared(bytes: &[u8]) {
    let Ok(Some(document)) = crate::drift::declared::read("file", bytes) else { return };
    let fleet = sample_fleet();
    let bindings =
        crate::drift::declared::bind(&[(Some("ledger".to_owned()), document)], &fleet, []);
    for cluster in &fleet.clusters {
        if let Some(declared) = bindings.by_cluster.get(&cluster.arn) {
            take_in(ClusterState::new(cluster.arn.clone()), cluster, Some(declared), &fleet);
        }
    }
}

/// A line of the control-plane audit log.
pub fn log_line(bytes: &[u8]) {
    AwsAuthWrite::from_line(&String::from_utf8_lossy(bytes));
}

/// An EventBridge event, with the CloudTrail record in it.
pub fn event(bytes: &[u8]) {
    let Ok(event) = serde_json::from_slice(bytes) else { return };
    if let Ok(Some(cluster)) = log_event::changed_cluster(&event) {
        log_event::access_write(&event["detail"].to_string(), &cluster.name);
    }
}

/// A stored state, which then meets a scan.
pub fn state(bytes: &[u8]) {
    if let Ok(state) = from_versioned_json::<ClusterState>(bytes) {
        let fleet = sample_fleet();
        for cluster in &fleet.clusters {
            take_in(state.clone(), cluster, None, &fleet);
        }
    }
    if let Ok(state) = from_versioned_json::<FleetState>(bytes) {
        let fleet = sample_fleet();
        evaluate_fleet(state, &fleet, &[], &fleet.fleet_gaps(), &config(), AT);
    }
}

/// A saved snapshot, through the rules and the verdict.
pub fn snapshot(bytes: &[u8]) {
    let Ok(fleet) = from_versioned_json::<Snapshot>(bytes) else { return };
    for cluster in &fleet.clusters {
        take_in(ClusterState::new(cluster.arn.clone()), cluster, None, &fleet);
    }
}

fn config() -> Config {
    let routing = Routing::new(Vec::new(), RouteOptions::default(), Severity::Info);
    Config {
        overrides: Overrides::default(),
        routing: routing.expect("no routes are valid routes"),
        trusted_accounts: Vec::new(),
        lapse_after: None,
        summary_every: None,
    }
}

fn take_in(state: ClusterState, cluster: &Cluster, declared: Option<&Declared>, fleet: &Snapshot) {
    let readings = Readings { fleet, cluster: Ok(cluster), declared, writes: &[] };
    let (_, evaluation) = evaluate(state, readings, &config(), AT);
    let mut report = Report::empty(AT);
    report.add_cluster(ClusterReport::new(evaluation, fleet, &config(), true));
    show(&report);
}

fn show(report: &Report) {
    report::render(report, Format::Text, &[], &mut std::io::sink()).expect("a sink takes anything");
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{arn, aws_auth, declared, event, log_line, manifest, snapshot, state};

    fn feed(folder: &Path, target: fn(&[u8])) -> usize {
        let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let fed = entries.map(|path| match std::fs::read(&path) {
            Ok(bytes) => {
                target(&bytes);
                1
            }
            Err(_) => feed(&path, target),
        });
        fed.sum()
    }

    /// The fixtures are the fuzzers' seeds, and include each input that ever made one fail.
    #[test]
    fn no_fixture_makes_any_target_panic() {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        for target in [arn, aws_auth, declared, event, log_line, manifest, snapshot, state] {
            assert!(feed(&fixtures, target) > 10);
        }
    }
}
