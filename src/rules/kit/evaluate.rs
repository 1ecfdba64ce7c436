//! Runs the rules on one cluster, and gives each finding its ID.

use std::collections::BTreeSet;

use super::command::on_state;
use super::{FindingBuilder, Rule, RuleContext, SourcesSeen};
use crate::model::text_safety::{clip, printable};
use crate::model::{
    ClusterArn, Confidence, Evidence, Finding, Fix, Freshness, Principal, Severity, Source, Status,
    stable_id,
};

/// A finding's texts are clipped to this length, because the state stores them and a name in
/// aws-auth can be a megabyte long.
const MAX_TEXT_BYTES: usize = 4_000;
const MAX_HEADLINE_BYTES: usize = 400;

/// A finding, with what the state needs to resolve it later.
#[derive(Debug, Clone)]
pub(crate) struct RaisedFinding {
    pub finding: Finding,
    pub sources_seen: SourcesSeen,
    /// An unread source that might have shown the finding to be false or less severe.
    pub unless_cleared_by: Option<Source>,
    /// A number that rises when a change goes further from the accepted access. Each rise sends a
    /// new alert.
    pub sequence: u64,
    /// Whether the alert waits for a log that may show that a trusted writer made the change.
    pub is_held: bool,
    pub minor_steps_after: Option<u64>,
}

impl RuleContext<'_> {
    /// Runs every rule that has the sources it needs.
    pub(crate) fn evaluate(&self) -> Vec<RaisedFinding> {
        self.evaluate_as(Some(&self.cluster.arn), |_| true)
    }

    /// Runs the `wanted` rules, and assigns their findings to `cluster`. The findings of a file
    /// belong to no cluster.
    pub(crate) fn evaluate_as(
        &self,
        cluster: Option<&ClusterArn>,
        wanted: impl Fn(&Rule) -> bool,
    ) -> Vec<RaisedFinding> {
        let can_run = |rule: &Rule| {
            rule.needs.iter().all(|source| self.freshness(rule, *source) != Freshness::Unread)
        };
        let mut fired = Vec::new();
        let mut ids = BTreeSet::new();
        for rule in Rule::all().iter().filter(|rule| wanted(rule) && can_run(rule)) {
            for finding in (rule.check)(self) {
                let sources_seen = SourcesSeen::of(self, rule, &finding);
                let raised = finding.finish(rule, cluster, self, sources_seen);
                if ids.insert(raised.finding.id.clone()) {
                    fired.push(raised);
                }
            }
        }
        fired
    }
}

impl FindingBuilder {
    /// Completes the finding and gives it its ID. If there is no cluster, the file takes the
    /// cluster's place in the ID.
    fn finish(
        self,
        rule: &Rule,
        cluster: Option<&ClusterArn>,
        cx: &RuleContext<'_>,
        sources_seen: SourcesSeen,
    ) -> RaisedFinding {
        let file = cx.quoter.file().unwrap_or_default();
        let place = cluster.map_or_else(|| file.to_owned(), ToString::to_string);
        let who = in_id(self.principal.as_deref());
        let short = |text: &str| clip(text, MAX_TEXT_BYTES);
        let id = stable_id(&[rule.id, &place, &who, &self.tag]);
        let mut fix = Fix { text: short(&self.fix.text), ..self.fix };
        if let Some((words, cluster)) = self.acceptance.zip(cluster) {
            fix.offer(
                words,
                printable(&format!("{} {id}", on_state("ack", cx.state, cluster))).into_owned(),
            );
        }
        // A guess is never critical.
        let most =
            if self.confidence == Confidence::Low { Severity::High } else { Severity::Critical };
        let finding = Finding {
            id,
            rule: rule.id.to_owned(),
            severity: self.severity.unwrap_or(rule.severity).min(most),
            own_consequence: self.consequence.filter(|own| *own != rule.consequence),
            short_summary: self.headline.map(|headline| clip(&headline, MAX_HEADLINE_BYTES)),
            confidence: self.confidence,
            status: Status::New,
            cluster: cluster.cloned(),
            principal: self.principal.as_deref().map(short),
            summary: short(&self.summary),
            evidence: self
                .evidence
                .into_iter()
                .map(|evidence| Evidence { text: short(&evidence.text), ..evidence })
                .collect(),
            fix,
            changed_by: self.changed_by.map(Box::new),
            first_seen: None,
            last_seen: None,
            mute: None,
            known: None,
            worsening: None,
            place_to_fix: self.place_to_fix.as_deref().map(short),
            policy: self.policy,
            cause: self.cause,
        };
        RaisedFinding {
            finding,
            sources_seen,
            unless_cleared_by: self.unless_cleared_by,
            sequence: self.sequence,
            is_held: self.is_held,
            minor_steps_after: self.minor_steps_after,
        }
    }
}

/// Returns the form in which a finding's principal is hashed into its ID.
fn in_id(principal: Option<&str>) -> String {
    let text = principal.unwrap_or_default();
    text.parse::<Principal>()
        .map_or_else(|_| text.to_lowercase(), |it| it.key().as_str().to_owned())
}

impl Finding {
    /// Whether the finding was built with this tag. The tag is not stored, so this hashes the ID
    /// again. The answer is false for a finding that lacks a cluster.
    pub(crate) fn has_tag(&self, tag: &str) -> bool {
        let who = in_id(self.principal.as_deref());
        (self.cluster.as_ref())
            .is_some_and(|arn| self.id == stable_id(&[&self.rule, &arn.to_string(), &who, tag]))
    }

    /// Whether the finding's principal is this one, however each is spelt.
    pub(crate) fn is_about(&self, principal: &str) -> bool {
        in_id(self.principal.as_deref()) == in_id(Some(principal))
    }
}
