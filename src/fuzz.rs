//! The functions that the targets in `fuzz/` call. Each runs one reader of outside data, and the
//! code that consumes its result.
//!
//! Each function returns whether its reader accepted the input. The tests compile this module too,
//! so that it keeps building between fuzzing runs.

#![allow(clippy::missing_panics_doc, reason = "a panic is how a target reports a fault")]
#![allow(clippy::must_use_candidate, reason = "a fuzzer needs only the panics")]

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::access::Graph;
use crate::access::iam::statements_that_matter;
use crate::access::who;
use crate::drift::changes::Logs;
use crate::drift::declared::{self, Declared};
use crate::model::report::Report;
use crate::model::{
    Attached, Cluster, ClusterArn, IdentityPolicies, LastSignIn, Principal, Reading, Selection,
    Severity, Snapshot, Width, from_versioned_json,
};
use crate::output::report::{self, Format, Layout};
use crate::output::review::{Comparison, Form, SheetScope, SignedSheet, write_sheet};
use crate::output::summary::ClusterReport;
use crate::parse::aws_auth::{AwsAuth, DataKey, render_rows};
use crate::parse::log_event::{self, AuthenticatorLine, AwsAuthWrite};
use crate::parse::{iam_policy, text};
use crate::rules::offline::{Standards, lint};
use crate::state::config::{Overrides, RouteOptions, Routing};
use crate::state::upgrade::{self, SavedTimes};
use crate::state::{ClusterState, Config, FleetState, Readings, evaluate, evaluate_fleet};

const AT: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn sample_fleet() -> Snapshot {
    thread_local! {
        static FLEET: Snapshot = from_versioned_json(include_bytes!("../tests/fixtures/snapshot-v1.json"))
            .expect("the fixture is a snapshot");
    }
    FLEET.with(Clone::clone)
}

/// Parses the text of a data key. The rows that load must load the same after being written out.
pub fn aws_auth(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let data = DataKey::ALL.map(|key| (key.to_string(), text.to_string()));
    let Ok(loaded) = AwsAuth::parse(&data.into()) else { return false };
    let written = [(DataKey::Roles.to_string(), render_rows(DataKey::Roles, &loaded.roles))];
    let Ok(again) = AwsAuth::parse(&BTreeMap::from(written)) else { return false };
    let [again, loaded] = [again, loaded].map(|auth| {
        auth.roles.into_iter().map(|row| (row.arn, row.username, row.groups)).collect::<Vec<_>>()
    });
    assert_eq!(again, loaded);
    !loaded.is_empty()
}

/// Lints a file and renders the report, with the excerpts that point into the file.
pub fn manifest(bytes: &[u8]) -> bool {
    let Ok(Ok(linted)) =
        text::decode(bytes).map(|text| lint::lint("file", &text, &Standards::NONE, AT))
    else {
        return false;
    };
    show(&Report { findings: linted.findings, ..Report::empty(AT) });
    true
}

/// Parses an ARN, which must print in a form that reads back the same.
pub fn arn(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let principal = text.parse::<Principal>().inspect(|principal| {
        assert_eq!(principal.key(), principal.as_caller().key());
        assert_eq!(principal.to_string().parse().as_ref(), Ok(principal));
    });
    let cluster = text.parse::<ClusterArn>().inspect(|arn| assert_eq!(arn.to_string(), text));
    principal.is_ok() || cluster.is_ok()
}

/// Reads a `--declared` file of any kind, and audits the sample fleet against it.
pub fn declared(bytes: &[u8]) -> bool {
    let Ok(document) = declared::Document::parse("file", bytes) else { return false };
    let fleet = sample_fleet();
    let documents = vec![(Some("ledger".to_owned()), document)];
    let bindings = declared::bind(
        &declared::Sources { documents, ..declared::Sources::default() },
        &fleet.outline(),
        [],
    );
    for cluster in &fleet.clusters {
        if let Some(declared) = bindings.by_cluster.get(&cluster.arn) {
            audit(ClusterState::new(cluster.arn.clone()), cluster, Some(declared), &fleet);
        }
    }
    !bindings.by_cluster.is_empty()
}

/// Parses a line of the control plane's audit log.
pub fn log_line(bytes: &[u8]) -> bool {
    AwsAuthWrite::from_line(&String::from_utf8_lossy(bytes)).is_some()
}

/// Parses a line of the authenticator's log. The sign-in must survive being stored.
pub fn sign_in(bytes: &[u8]) -> bool {
    let line = AuthenticatorLine::parse(&String::from_utf8_lossy(bytes));
    let AuthenticatorLine::Granted { caller, username, groups } = line else { return false };
    let mut callers = BTreeMap::new();
    LastSignIn::new(caller, AT, &username, &groups).add_to(&mut callers);
    let stored = serde_json::to_string(&callers).expect("it has only text keys");
    assert_eq!(serde_json::from_str(&stored).ok(), Some(callers));
    true
}

/// Gives a trust policy or an identity policy to every role of the sample fleet, and runs the rules
/// and `who`.
pub fn trust_policy(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let is_trust = iam_policy::parse_trust(&text).is_ok();
    if !is_trust && iam_policy::parse_permissions(&text).is_err() {
        return false;
    }
    let inline = statements_that_matter(&text).map(|kept| ("own".to_owned(), kept));
    let attached = Attached { inline: inline.into_iter().collect(), ..Attached::default() };
    let mut fleet = sample_fleet();
    for account in fleet.accounts.values_mut() {
        let Reading::Read { value: iam, .. } = &mut account.iam else { continue };
        let roles: Vec<_> = iam.roles_starting_with("").collect();
        if is_trust {
            *iam = roles.into_iter().map(|role| (role, Some(text.to_string()))).collect();
        } else {
            let roles = roles.iter().map(|role| (role.arn.name.to_lowercase(), attached.clone()));
            let value = IdentityPolicies { roles: roles.collect(), ..IdentityPolicies::default() };
            account.identity_policies = Reading::Read { at: AT, value };
        }
    }
    fleet.clusters.truncate(1);
    audit_all(&fleet);
    true
}

/// Reads an EventBridge event, and the CloudTrail record in it.
pub fn event(bytes: &[u8]) -> bool {
    let Ok(event) = serde_json::from_slice(bytes) else { return false };
    let Ok(Some(cluster)) = log_event::changed_cluster(&event) else { return false };
    log_event::access_write(&event["detail"].to_string())
        .is_some_and(|(name, _)| name == cluster.name)
}

/// Reads a stored state, and evaluates it with a scan of the sample fleet.
pub fn state(bytes: &[u8]) -> bool {
    let of_cluster = from_versioned_json::<ClusterState>(bytes).map(|mut state| {
        upgrade::cluster_state(&mut state);
        let fleet = sample_fleet();
        fleet.clusters.iter().for_each(|cluster| audit(state.clone(), cluster, None, &fleet));
    });
    let of_fleet = from_versioned_json::<FleetState>(bytes).map(|mut state| {
        upgrade::fleet_state(&mut state);
        let fleet = sample_fleet();
        evaluate_fleet(state, &fleet.outline(), &fleet.fleet_gaps(), &config(), AT)
    });
    let of_times = from_versioned_json::<SavedTimes>(bytes);
    of_cluster.is_ok() || of_fleet.is_ok() || of_times.is_ok()
}

/// Reads a saved snapshot, and runs the rules, the verdict and `who` on it.
pub fn snapshot(bytes: &[u8]) -> bool {
    let Ok(fleet) = from_versioned_json::<Snapshot>(bytes) else { return false };
    audit_all(&fleet);
    true
}

fn audit_all(fleet: &Snapshot) {
    for cluster in &fleet.clusters {
        audit(ClusterState::new(cluster.arn.clone()), cluster, None, fleet);
    }
    if let Ok(selected) = Selection::default().select(fleet) {
        let answer = who::answer(&who::Question::default(), &selected, fleet);
        let (scope, mut sheet) =
            (SheetScope { flags: String::new(), as_of: fleet.taken_at }, Vec::new());
        write_sheet(&answer, fleet, Form::Long, &scope, &mut sheet).expect("memory takes anything");
        SignedSheet::parse(&String::from_utf8_lossy(&sheet)).expect("a new sheet can be read back");
    }
}

/// Reads a signed sheet, and compares it with a snapshot.
pub fn sheet(bytes: &[u8]) -> bool {
    let Some(sheet) = text::decode(bytes).ok().and_then(|it| SignedSheet::parse(&it).ok()) else {
        return false;
    };
    let fleet = sample_fleet();
    let mut part = Selection::default().part_of(&fleet).expect("no selector can fail");
    part.clusters.extend(sheet.clusters.iter().cloned());
    let comparison = Comparison::of_sheet(&sheet, &fleet, &part, &who::Question::default());
    comparison
        .write_text(Width::of_terminal(40), &mut std::io::sink())
        .expect("a sink takes anything");
    true
}

fn config() -> Config {
    let routing = Routing::new(Vec::new(), RouteOptions::default(), Severity::Info);
    Config {
        overrides: Overrides::default(),
        policies: None,
        routing: routing.expect("no routes are valid routes"),
        trusted_accounts: Vec::new(),
        lapse_after: None,
        summary_every: None,
        state: None,
    }
}

fn audit(state: ClusterState, cluster: &Cluster, declared: Option<&Declared>, fleet: &Snapshot) {
    let graph = &Graph::new(fleet);
    let readings = Readings {
        fleet_causes: None,
        graph,
        cluster: Ok(cluster),
        declared,
        logs: &Logs::default(),
    };
    let (_, evaluation) = evaluate(state, readings, &config(), AT);
    let mut report = Report::empty(AT);
    report.add_cluster(ClusterReport::new(evaluation, graph, &config(), true));
    show(&report);
}

fn show(report: &Report) {
    report::render(
        report,
        Format::Text,
        &[],
        Layout { width: Width::of_terminal(40), lists_all: false },
        &mut std::io::sink(),
    )
    .expect("a sink takes anything");
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{
        arn, aws_auth, declared, event, log_line, manifest, sheet, sign_in, snapshot, state,
        trust_policy,
    };

    /// Counts the files in and below `folder` that the target accepts.
    fn feed(folder: &Path, target: fn(&[u8]) -> bool) -> usize {
        let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let accepted = paths.map(|path| match std::fs::read(&path) {
            Ok(bytes) => usize::from(target(&bytes)),
            Err(_) => feed(&path, target),
        });
        accepted.sum()
    }

    /// The fixtures are the fuzzers' seeds, and include each input that ever made one fail.
    #[test]
    fn each_target_accepts_a_fixture_and_panics_on_none() {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        let targets = [
            arn,
            aws_auth,
            declared,
            event,
            log_line,
            manifest,
            sheet,
            sign_in,
            snapshot,
            state,
            trust_policy,
        ];
        let accepted = targets.map(|target| feed(&fixtures, target));
        assert!(!accepted.contains(&0), "{accepted:?}");
    }
}
