//! The config's mutes, accepted gaps, severities, trusted writers and emergency roles, and how they
//! change findings and gaps.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::accepted_gap::{AcceptedGap, WrittenAcceptedGap};
use super::emergency_roles::EmergencyRoles;
use super::exception;
use super::mute::{LabelledFinding, Mute, WrittenMute};
use super::trusted_writers::TrustedWriters;
use crate::model::report::Report;
use crate::model::{
    ClusterFilter, Consequence, Finding, Gap, Labels, MuteNote, Severity, Status, WhereClause,
    WordOr,
};
use crate::rules::Rule;
use crate::rules::policy::Policy;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Overrides {
    /// A muted finding stays in reports, and reaches no destination or exit code.
    #[schemars(with = "Vec<WrittenMute>")]
    mutes: Vec<Mute>,
    /// An accepted gap stays in reports, and reaches no destination or exit code.
    #[schemars(with = "Vec<WrittenAcceptedGap>")]
    accepted_gaps: Vec<AcceptedGap>,
    /// By rule ID, the severity of all its findings, or a list of which the first match counts.
    /// It never lowers a change that gives admin or cuts off nodes.
    severities: BTreeMap<String, WordOr<Severity, Vec<SeverityWhere>>>,
    /// The ARNs of the roles and users that may change access, such as pipelines. Each takes
    /// `*` and `?`. What a log proves to be theirs goes to the timeline without an alert, unless it
    /// may give admin, or cuts off nodes or the last admin.
    #[schemars(with = "Vec<String>", extend("default" = []))]
    pub trusted_writers: TrustedWriters,
    /// The ARNs of break-glass roles and users. Each takes `*` and `?`. Their sign-ins raise
    /// `emergency-sign-in`, and they are never reported as unused.
    #[schemars(with = "Vec<String>", extend("default" = []))]
    pub emergency_roles: EmergencyRoles,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SeverityWhere {
    /// Default: every cluster.
    #[serde(default, rename = "where")]
    #[schemars(with = "WhereClause")]
    filter: ClusterFilter,
    severity: Severity,
}

impl Overrides {
    pub(crate) fn validate(&self, policies: &[Policy]) -> Result<(), String> {
        for (number, mute) in (1..).zip(&self.mutes) {
            let invalid = |problem| format!("item {number} of mutes: {problem}");
            Policy::check_ids(&mute.policy, policies).map_err(invalid)?;
        }
        let muted = self.mutes.iter().filter_map(|mute| mute.rule.as_ref());
        for id in muted.chain(self.severities.keys()).collect::<BTreeSet<_>>() {
            Rule::named(id).map_err(|unknown| unknown.to_string())?;
        }
        exception::validate(&self.mutes)?;
        exception::validate(&self.accepted_gaps)
    }

    /// Gives a finding its configured severity, and mutes it if an unexpired mute matches.
    /// A `where` does not match if it depends on a label that is not known.
    pub(crate) fn apply(&self, finding: &mut Finding, cluster: &Labels, now: Timestamp) {
        finding.severity = self.severity_of(finding, cluster);
        finding.mute = self.mute_for(finding, cluster, now).map(Box::new);
        if finding.mute.is_some() {
            finding.status = Status::Muted;
            finding.known = None;
        }
    }

    pub(crate) fn mute_for(
        &self,
        finding: &Finding,
        cluster: &Labels,
        now: Timestamp,
    ) -> Option<MuteNote> {
        exception::find(&self.mutes, LabelledFinding { finding, labels: cluster }, now)
    }

    pub(crate) fn severity_of(&self, finding: &Finding, cluster: &Labels) -> Severity {
        let configured = self.severities.get(&finding.rule).and_then(|setting| match setting {
            WordOr::Word(severity) => Some(*severity),
            WordOr::Long(all) => {
                Some(all.iter().find(|item| item.filter.matches(cluster))?.severity)
            }
        });
        // Lowering a rule about changes quietens the ordinary ones, and not a new admin or an
        // outage.
        let is_grave = || {
            finding.is_about_a_change()
                && finding.consequence() >= Consequence::Admin
                && Rule::named(&finding.rule).is_ok_and(|rule| finding.severity > rule.severity)
        };
        configured.filter(|it| *it > finding.severity || !is_grave()).unwrap_or(finding.severity)
    }

    pub(crate) fn accept(&self, gap: &mut Gap, now: Timestamp) {
        gap.accepted = exception::find(&self.accepted_gaps, gap, now);
    }

    /// Returns a note for each mute or accepted gap that has expired or matches nothing.
    pub(crate) fn notes(&self, report: &Report) -> Vec<String> {
        let by_cluster: BTreeMap<_, _> =
            report.clusters.iter().map(|cluster| (&cluster.arn, cluster.labels())).collect();
        let unknown = Labels::default();
        let findings = report.findings.iter().map(|finding| {
            let labels = finding.cluster.as_ref().and_then(|arn| by_cluster.get(arn));
            LabelledFinding { finding, labels: labels.unwrap_or(&unknown) }
        });
        let now = report.generated_at;
        let mut notes = exception::unused(&self.mutes, &findings.collect::<Vec<_>>(), now);
        notes.extend(exception::unused(&self.accepted_gaps, &Vec::from_iter(&report.gaps), now));
        notes
    }
}
