//! Converts findings to the AWS Security Finding Format (ASFF), within its limits.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::console;
use super::text::line;
use crate::model::{AlertEvent, AlertKind, ClusterArn, Confidence, Finding, Severity, Subject};

const REMEDIATION_BYTES: usize = 512;
const FIELD_BYTES: usize = 2048;
const MAX_EVIDENCE: usize = 10;

/// The ASFF fields that differ between findings. None is blank, because Security Hub refuses that.
#[derive(Debug)]
pub(crate) struct Asff {
    pub id: String,
    pub generator_id: String,
    pub created_at: String,
    pub updated_at: String,
    pub severity_label: &'static str,
    pub confidence: i32,
    pub title: String,
    pub description: String,
    pub remediation: String,
    pub source_url: Option<String>,
    pub cluster: Option<ClusterArn>,
    pub product_fields: BTreeMap<String, String>,
    pub archived: bool,
}

/// Returns each finding once, as its latest alert has it, with the IDs of all its alerts. Security
/// Hub keeps only a finding's current state. Gaps are left out.
///
/// Security Hub ignores an update that is no later than the previous one. Two alerts share a time
/// when one snapshot is audited twice, so each update carries the time of sending.
pub(crate) fn findings(pending: &[AlertEvent], now: Timestamp) -> Vec<(Asff, Vec<String>)> {
    let mut latest = BTreeMap::new();
    for alert in pending {
        if let Subject::Finding(finding) = &alert.subject {
            let mut event_ids: Vec<_> =
                latest.remove(&finding.id).map(|(_, _, earlier)| earlier).unwrap_or_default();
            event_ids.push(alert.event_id.clone());
            latest.insert(&finding.id, (alert, finding, event_ids));
        }
    }
    latest.into_values().map(|(last, finding, ids)| (convert(last, finding, now), ids)).collect()
}

fn convert(alert: &AlertEvent, finding: &Finding, now: Timestamp) -> Asff {
    let or_rule = |text: &str, limit| {
        line(if text.trim().is_empty() { &finding.rule } else { text.trim() }, limit)
    };
    let place = finding.cluster.as_ref().map(|cluster| format!(" in {}", cluster.name));
    let fix = Some(finding.fix.one_line()).filter(|fix| fix.len() <= REMEDIATION_BYTES);
    Asff {
        id: format!("{}/{}", super::PRODUCT, finding.id),
        generator_id: format!("{}/{}", super::PRODUCT, finding.rule),
        created_at: format!("{:.3}", finding.first_seen.unwrap_or(alert.at).min(now)),
        updated_at: format!("{now:.3}"),
        severity_label: match finding.severity {
            Severity::Info => "INFORMATIONAL",
            Severity::Low => "LOW",
            Severity::Medium => "MEDIUM",
            Severity::High => "HIGH",
            Severity::Critical => "CRITICAL",
        },
        confidence: match finding.confidence {
            Confidence::Low => 30,
            Confidence::Medium => 60,
            Confidence::High => 90,
        },
        title: line(&format!("{}{}", finding.rule, place.unwrap_or_default()), 256),
        description: or_rule(&finding.summary, 1024),
        // Half a command is unsafe, so a long fix loses its commands here. The `Fix` product
        // field has more room.
        remediation: or_rule(fix.as_deref().unwrap_or(&finding.fix.text), REMEDIATION_BYTES),
        source_url: finding.cluster.as_ref().and_then(console::access_tab),
        cluster: finding.cluster.clone(),
        product_fields: product_fields(alert, finding),
        archived: alert.kind == AlertKind::Resolved,
    }
}

fn product_fields(alert: &AlertEvent, finding: &Finding) -> BTreeMap<String, String> {
    let named = [
        ("Rule", Some(finding.rule.clone())),
        ("EventId", Some(alert.event_id.clone())),
        ("Account", alert.subject.account().map(|account| account.to_string())),
        ("AccountName", alert.account_name.clone()),
        ("Principal", finding.principal.clone()),
        ("ChangedBy", finding.changed_by.as_ref().map(ToString::to_string)),
        ("Fix", Some(finding.fix.one_line())),
        ("EvidenceCount", Some(finding.evidence.len().to_string())),
    ];
    let named = named.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let evidence = (1..=MAX_EVIDENCE).zip(&finding.evidence).map(|(number, evidence)| {
        (format!("Evidence{number}"), format!("{}: {}", evidence.source, evidence.text))
    });
    named
        .chain(evidence)
        .filter(|(_, value)| !value.trim().is_empty())
        .map(|(name, value)| (format!("{}/{name}", super::PRODUCT), line(&value, FIELD_BYTES)))
        .collect()
}
