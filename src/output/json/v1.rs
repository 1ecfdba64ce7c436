//! Defines version 1 of the public JSON. Fields may be added, but never renamed or removed.
//!
//! Findings and gaps have their own types here, so that their stored form can change without
//! changing what users' programs read. Any type that derives `JsonSchema` is public too, and its
//! doc comments become the descriptions in `docs/schemas`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::report::{ClusterSummary, Coverage, Loaded, PlannedChange, PolicySummary};
use crate::model::{
    self, AccountId, Author, Cause, ClusterArn, Confidence, Control, Evidence, KnownNote, MuteNote,
    Severity, Source, Status, Version,
};
use crate::output::causes::{self, RankedCause};
use crate::rules::Rule;

/// Converts findings or gaps to their public types.
pub(crate) fn list<'a, T: 'a, V: From<&'a T>>(items: impl IntoIterator<Item = &'a T>) -> Vec<V> {
    items.into_iter().map(V::from).collect()
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Report<'a> {
    schema_version: Version<1>,
    generated_at: Timestamp,
    /// The clusters that the report is limited to, in words. It is present if selectors were given.
    #[serde(skip_serializing_if = "Option::is_none")]
    selection: Option<&'a str>,
    coverage: &'a Coverage,
    /// The clusters, sorted by ARN.
    clusters: &'a [ClusterSummary],
    /// The policies, in the order in which the config lists them.
    policies: &'a [PolicySummary],
    /// The things to do, the most urgent first. Each new, open or known finding has one cause.
    causes: Vec<ReportedCause<'a>>,
    /// The findings, with the worst first.
    findings: Vec<Finding<'a>>,
    /// The rules that have a finding, with the compliance controls that each is evidence towards.
    rules: Vec<ReportedRule>,
    gaps: Vec<Gap<'a>>,
    /// Notes that are neither findings nor gaps, such as a mute that matches nothing.
    notes: &'a [String],
    /// What the authenticator loads from the file. It is present only when `lint` checks one file.
    #[serde(skip_serializing_if = "Option::is_none")]
    loaded: Option<&'a Loaded>,
    /// Who loses or gains access. It is present only in the report of `check-plan`.
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<&'a [PlannedChange]>,
}

impl<'a> From<&'a model::report::Report> for Report<'a> {
    fn from(report: &'a model::report::Report) -> Self {
        let fired: BTreeSet<_> = report.findings.iter().map(|it| it.rule.as_str()).collect();
        let rules = Rule::all().iter().filter(|rule| fired.contains(rule.id));
        Self {
            schema_version: Version,
            generated_at: report.generated_at,
            selection: report.selection.as_deref(),
            coverage: &report.coverage,
            clusters: &report.clusters,
            policies: &report.policies,
            causes: causes::rank(report.open()).into_iter().map(Into::into).collect(),
            findings: list(&report.findings),
            rules: list(rules.copied()),
            gaps: list(&report.gaps),
            notes: &report.notes,
            loaded: report.loaded.as_ref(),
            changes: report.changes.as_deref(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct ReportedRule {
    id: &'static str,
    title: &'static str,
    controls: Vec<Control>,
}

impl From<&Rule> for ReportedRule {
    fn from(rule: &Rule) -> Self {
        Self { id: rule.id, title: rule.title, controls: Control::of(rule.controls) }
    }
}

/// One thing to do, however many findings it has.
#[derive(Serialize, JsonSchema)]
struct ReportedCause<'a> {
    /// `ack` takes this ID for all the changes among the cause's findings.
    id: String,
    title: String,
    /// The severity of the first finding.
    severity: Severity,
    /// The confidence of the first finding.
    confidence: Confidence,
    /// The fix of the first finding. Any command follows the text, on a line of its own.
    fix: String,
    /// The IDs of the findings, the most urgent first.
    findings: Vec<&'a str>,
    clusters: Vec<&'a ClusterArn>,
    /// Whether `ack --baseline` has marked the findings as known.
    known: bool,
}

impl<'a> From<RankedCause<'a>> for ReportedCause<'a> {
    fn from(cause: RankedCause<'a>) -> Self {
        Self {
            title: cause.title(),
            id: cause.id,
            severity: cause.lead.severity,
            confidence: cause.lead.confidence,
            fix: cause.lead.fix.to_string(),
            findings: cause.findings.iter().map(|finding| finding.id.as_str()).collect(),
            clusters: cause.clusters.into_iter().collect(),
            known: cause.lead.known.is_some(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Finding<'a> {
    /// The finding's ID, which is the same in every scan.
    id: &'a str,
    pub(super) rule: &'a str,
    /// The ID of the violated policy, if the finding is about one.
    #[serde(skip_serializing_if = "Option::is_none")]
    policy: Option<&'a str>,
    pub(super) severity: Severity,
    pub(super) confidence: Confidence,
    status: Status,
    cluster: Option<&'a ClusterArn>,
    /// The principal's ARN, spelled as it is in the source.
    pub(super) principal: Option<String>,
    pub(super) summary: String,
    pub(super) evidence: &'a [Evidence],
    /// How to fix the problem. Any command follows the text, on a line of its own.
    pub(super) fix: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) changed_by: Option<Author>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_seen: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_seen: Option<Timestamp>,
    /// The mute that applies. It is present if the status is `muted`.
    #[serde(skip_serializing_if = "Option::is_none")]
    mute: Option<&'a MuteNote>,
    /// It is present if the status is `known`.
    #[serde(skip_serializing_if = "Option::is_none")]
    known: Option<&'a KnownNote>,
}

impl<'a> From<&'a model::Finding> for Finding<'a> {
    fn from(finding: &'a model::Finding) -> Self {
        Self {
            id: &finding.id,
            rule: &finding.rule,
            policy: finding.policy.as_deref(),
            severity: finding.severity,
            confidence: finding.confidence,
            status: finding.status,
            cluster: finding.cluster.as_ref(),
            principal: finding.principal.clone(),
            summary: finding.summary.clone(),
            evidence: &finding.evidence,
            fix: finding.fix.to_string(),
            changed_by: finding.changed_by.as_deref().cloned(),
            first_seen: finding.first_seen,
            last_seen: finding.last_seen,
            mute: finding.mute.as_deref(),
            known: finding.known.as_deref(),
        }
    }
}

/// A source that was not read. A gap is never a finding, and never a clean result.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Gap<'a> {
    account: Option<AccountId>,
    region: Option<&'a str>,
    cluster: Option<&'a ClusterArn>,
    /// The file or prefix, for a gap in one of the auditor's own inputs. For a change in a plan, it
    /// is the resource's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<&'a str>,
    pub(super) source: Source,
    kind: Cause,
    pub(super) cause: String,
    /// How to fix the gap.
    pub(super) cure: String,
    /// Whether the gap hides who has access. Such a gap gives exit code 3 unless it is accepted.
    pub(super) essential: bool,
    /// Who accepted the gap, and why. It is present if the config accepts this gap.
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted: Option<&'a MuteNote>,
}

impl<'a> From<&'a model::Gap> for Gap<'a> {
    fn from(gap: &'a model::Gap) -> Self {
        Self {
            account: gap.account,
            region: gap.region.as_deref(),
            cluster: gap.cluster.as_ref(),
            input: gap.input.as_deref(),
            source: gap.source,
            kind: gap.kind,
            cause: gap.cause.clone(),
            cure: gap.fix.clone(),
            essential: gap.essential,
            accepted: gap.accepted.as_ref(),
        }
    }
}
