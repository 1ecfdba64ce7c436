//! A finding as a rule writes it, before it has an ID.

use super::{Rule, SourcesSeen};
use crate::model::text_safety::{clip, printable};
use crate::model::{
    AccountId, Author, ClusterArn, Confidence, Evidence, Finding, Fix, Principal, Severity, Source,
    Status, stable_id,
};

/// The state stores each finding, and aws-auth allows a name of a megabyte.
const MAX_TEXT_BYTES: usize = 4_000;
const MAX_EVIDENCE: usize = 40;

#[derive(Debug)]
#[must_use]
pub(crate) struct FindingBuilder {
    summary: String,
    fix: Fix,
    principal: Option<String>,
    tag: String,
    policy: Option<String>,
    severity: Option<Severity>,
    confidence: Confidence,
    evidence: Vec<Evidence>,
    changed_by: Option<Author>,
    unless_cleared_by: Option<Source>,
    sequence: u64,
    is_held: bool,
    /// The roles whose trust policies it rests on.
    pub(super) trust_of: Vec<Principal>,
    /// If it needs fewer sources than its rule uses.
    pub(super) sources: Option<&'static [Source]>,
}

/// A finding, with what the state needs to resolve it later.
#[derive(Debug, Clone)]
pub(crate) struct RaisedFinding {
    pub finding: Finding,
    pub sources_seen: SourcesSeen,
    /// The unread source that might have cleared it.
    pub unless_cleared_by: Option<Source>,
    /// Rises when a change goes further, which alerts again.
    pub sequence: u64,
    /// Whether its alert waits for a log that may show a trusted writer.
    pub is_held: bool,
}

impl FindingBuilder {
    pub(crate) fn new(summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            fix: Fix { text: printable(&fix.into()).into_owned(), commands: Vec::new() },
            principal: None,
            tag: String::new(),
            severity: None,
            confidence: Confidence::High,
            evidence: Vec::new(),
            changed_by: None,
            unless_cleared_by: None,
            sequence: 0,
            is_held: false,
            trust_of: Vec::new(),
            sources: None,
            policy: None,
        }
    }

    pub(crate) fn with_fix(self, text: &str) -> Self {
        Self { fix: Fix { text: printable(text).into_owned(), ..self.fix }, ..self }
    }

    /// Ends the fix with commands, a line each. Nothing else can add a line to a fix, so a name
    /// from a cluster cannot pass for a command to run.
    pub(crate) fn commands(mut self, commands: impl IntoIterator<Item = String>) -> Self {
        self.fix.commands.extend(commands.into_iter().map(|it| printable(&it).into_owned()));
        self
    }

    /// Takes a [`Principal`], or the text of a row that may not be one.
    pub(crate) fn about(self, principal: &impl ToString) -> Self {
        Self { principal: Some(principal.to_string()), ..self }
    }

    /// Tells apart findings of one rule about one principal. It is part of the ID, so it must not
    /// depend on layout or wording.
    pub(crate) fn tag(self, tag: impl Into<String>) -> Self {
        Self { tag: tag.into(), ..self }
    }

    pub(crate) fn violating(self, policy: &str) -> Self {
        Self { policy: Some(policy.to_owned()), ..self.tag(policy) }
    }

    pub(crate) fn severity(self, severity: Severity) -> Self {
        Self { severity: Some(severity), ..self }
    }

    pub(crate) fn severity_if(self, condition: bool, severity: Severity) -> Self {
        if condition { self.severity(severity) } else { self }
    }

    pub(crate) fn confidence(self, confidence: Confidence) -> Self {
        Self { confidence, ..self }
    }

    pub(crate) fn evidence(mut self, evidence: impl IntoIterator<Item = Evidence>) -> Self {
        self.evidence.extend(evidence.into_iter().take(MAX_EVIDENCE - self.evidence.len()));
        self
    }

    pub(crate) fn note(self, source: Source, text: impl Into<String>) -> Self {
        self.evidence([Evidence::new(source, text)])
    }

    pub(crate) fn changed_by(self, changed_by: Option<Author>) -> Self {
        Self { changed_by, ..self }
    }

    /// Marks a finding that exists, or has its severity, only because `source` is unread.
    pub(crate) fn unless_cleared_by(self, source: Source) -> Self {
        Self { unless_cleared_by: Some(source), ..self }
    }

    pub(crate) fn sequence(self, sequence: u64) -> Self {
        Self { sequence, ..self }
    }

    pub(crate) fn held_if(self, is_held: bool) -> Self {
        Self { is_held, ..self }
    }

    /// Only a scan that reads the trust policies of these roles can resolve it.
    pub(crate) fn relying_on_trust_of(self, roles: impl IntoIterator<Item = Principal>) -> Self {
        Self { trust_of: roles.into_iter().take(MAX_EVIDENCE).collect(), ..self }
    }

    /// A scan can resolve it without the other sources that its rule uses.
    pub(crate) fn relying_only_on(self, sources: &'static [Source]) -> Self {
        Self { sources: Some(sources), ..self }
    }

    fn parsed_principal(&self) -> Option<Principal> {
        self.principal.as_ref()?.parse().ok()
    }

    pub(crate) fn is_about(&self, principal: &Principal) -> bool {
        self.parsed_principal().is_some_and(|own| own.key() == principal.key())
    }

    pub(super) fn account(&self) -> Option<AccountId> {
        self.parsed_principal().map(|principal| principal.account)
    }

    /// `file` replaces the cluster in the ID of a finding that has none.
    pub(crate) fn finish(
        self,
        rule: &Rule,
        cluster: Option<&ClusterArn>,
        file: Option<&str>,
        sources_seen: SourcesSeen,
    ) -> RaisedFinding {
        let place =
            cluster.map_or_else(|| file.unwrap_or_default().to_owned(), ToString::to_string);
        let who = match self.parsed_principal() {
            Some(principal) => principal.key().as_str().to_owned(),
            None => self.principal.as_deref().unwrap_or_default().to_lowercase(),
        };
        let short = |text: &str| clip(text, MAX_TEXT_BYTES);
        let finding = Finding {
            id: stable_id(&[rule.id, &place, &who, &self.tag]),
            rule: rule.id.to_owned(),
            severity: self.severity.unwrap_or(rule.severity),
            confidence: self.confidence,
            status: Status::New,
            cluster: cluster.cloned(),
            principal: self.principal.as_deref().map(short),
            summary: short(&self.summary),
            evidence: self
                .evidence
                .into_iter()
                .map(|it| Evidence { text: short(&it.text), ..it })
                .collect(),
            fix: Fix { text: short(&self.fix.text), ..self.fix },
            changed_by: self.changed_by.map(Box::new),
            first_seen: None,
            last_seen: None,
            mute: None,
            policy: self.policy,
        };
        RaisedFinding {
            finding,
            sources_seen,
            unless_cleared_by: self.unless_cleared_by,
            sequence: self.sequence,
            is_held: self.is_held,
        }
    }
}

impl Finding {
    /// For a finding about a principal in a cluster.
    pub(crate) fn has_tag(&self, tag: &str) -> bool {
        self.cluster.as_ref().zip(self.principal_key()).is_some_and(|(cluster, who)| {
            self.id == stable_id(&[&self.rule, &cluster.to_string(), who.as_str(), tag])
        })
    }
}
