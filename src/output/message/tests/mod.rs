//! Builds the sample alerts that the tests of every format share.

mod digest;
mod machines;
mod people;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Locations, Message};
use crate::model::{
    AlertEvent, AlertKind, Author, AuthorSource, Cause, ClusterArn, Confidence, Evidence, Finding,
    Gap, Severity, Source, Status, Subject, Unread, stable_id,
};
use crate::state::Summary;

const HOSTILE: &str = "<!channel> @here <https://evil.example|click> [a](https://evil.example) \
                       *b* _i_ ~s~ ``` &amp; \u{1b}[2J \u{202e}txt\r\nFix: forged \u{ffff}";

fn messages_of(pending: &[AlertEvent]) -> Vec<Message> {
    super::digest::messages(pending, &Locations::default())
}

fn noon() -> Timestamp {
    "2026-03-02T12:00:00Z".parse().unwrap()
}

/// Each numbered cluster is in an account of its own.
fn cluster(number: usize) -> ClusterArn {
    let account = 111_122_223_000 + number;
    format!("arn:aws:eks:eu-west-1:{account}:cluster/prod-{number}").parse().unwrap()
}

fn finding(number: usize, rule: &str, severity: Severity) -> Finding {
    let cluster = cluster(number);
    Finding {
        id: stable_id(&[rule, &cluster.name]),
        rule: rule.into(),
        severity,
        confidence: Confidence::High,
        status: Status::New,
        principal: Some(format!("arn:aws:iam::{}:role/deployer", cluster.account)),
        summary: "role/deployer is an admin in aws-auth, but its entry only lets it view.".into(),
        evidence: vec![
            Evidence::new(Source::AwsAuth, "groups system:masters"),
            Evidence::new(Source::AccessEntries, "AmazonEKSViewPolicy"),
        ],
        fix: format!(
            "Give the entry the access that is meant.\naws eks update-access-entry --cluster-name {}",
            cluster.name
        ).parse().unwrap(),
        changed_by: Some(Author::new("alice", None, AuthorSource::AuditLog).into()),
        cluster: Some(cluster),
        first_seen: Some(noon()),
        last_seen: Some(noon()),
        mute: None,
        policy: None,
        cause: None,
place_to_fix: None, own_consequence: None, short_summary: None, known: None, worsening: None,
    }
}

fn conflict(number: usize) -> Finding {
    finding(number, "dual-conflict", Severity::High)
}

/// Returns an alert with `text` in every field that a cluster or a person can influence.
fn filled_with(text: &str, mut finding: Finding) -> AlertEvent {
    finding.principal = Some(text.into());
    finding.summary = text.into();
    finding.fix = format!("{text}\n{text}").parse().unwrap();
    finding.evidence = vec![Evidence::new(Source::AwsAuth, text); 6];
    finding.changed_by.as_mut().unwrap().who = text.into();
    AlertEvent { account_name: Some(text.into()), ..new(finding) }
}

fn gap(number: usize) -> Subject {
    let unread = Unread::new(Cause::Denied, "Kubernetes answered 403.", "Run `onboard`.");
    Subject::Gap(Box::new(Gap::in_cluster(&cluster(number), Source::AwsAuth, &unread)))
}

fn about(finding: Finding) -> Subject {
    Subject::Finding(finding.into())
}

fn raise_alert(kind: AlertKind, subject: Subject) -> AlertEvent {
    AlertEvent {
        event_id: stable_id(&[&subject.id(), &kind.to_string()]),
        kind,
        at: noon(),
        first_scan: false,
        is_catching_up: false,
        labels: Arc::default(),
        account_name: Some("payments".into()),
        subject,
        incident: None,
        closure: None,
    }
}

fn new(finding: Finding) -> AlertEvent {
    raise_alert(AlertKind::New, about(finding))
}

fn on_first_scan(alert: AlertEvent) -> AlertEvent {
    AlertEvent { first_scan: true, ..alert }
}

/// Returns a summary of the week before noon, in which the scan left `unread` sources unread.
fn summary_of(open: &[Subject], unread: usize) -> Summary {
    Summary {
        at: noon(),
        since: noon() - SignedDuration::from_hours(7 * 24),
        open: open.to_vec(),
        quiet: Vec::new(),
        may_lack_events: false,
        accounts: 1,
        clusters: 3,
        unread,
    }
}
