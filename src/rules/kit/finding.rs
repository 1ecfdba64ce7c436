//! Builds a finding as a rule writes it, before the finding has an ID.

use super::urgency::common_name;
use crate::access::{Permit, Route};
use crate::drift::changes::NewAdminBinding;
use crate::model::text_safety::printable;
use crate::model::{
    AccountId, Author, ClusterArn, Confidence, Consequence, Evidence, Fix, Principal, Severity,
    Source,
};

const MAX_EVIDENCE: usize = 40;

#[derive(Debug)]
#[must_use]
pub(crate) struct FindingBuilder {
    pub(super) summary: String,
    pub(super) headline: Option<String>,
    pub(super) fix: Fix,
    /// The words that lead to the `ack` command, such as "If it was intended, accept it".
    pub(super) acceptance: Option<&'static str>,
    pub(super) principal: Option<String>,
    pub(super) tag: String,
    pub(super) policy: Option<String>,
    pub(super) cause: Option<String>,
    pub(super) place_to_fix: Option<String>,
    pub(super) severity: Option<Severity>,
    pub(super) consequence: Option<Consequence>,
    pub(super) confidence: Confidence,
    pub(super) minor_steps_after: Option<u64>,
    pub(super) evidence: Vec<Evidence>,
    pub(super) changed_by: Option<Author>,
    pub(super) unless_cleared_by: Option<Source>,
    pub(super) sequence: u64,
    pub(super) is_held: bool,
    /// The roles whose trust policies the finding depends on.
    pub(super) trust_of: Vec<Principal>,
    /// The accounts whose identity policies the finding depends on, besides those of `trust_of`.
    pub(super) policies_of: Vec<AccountId>,
    /// Whether the finding depends on the sign-ins, although its rule may not.
    pub(super) needs_sign_ins: bool,
    /// The clusters whose pods the finding depends on.
    pub(super) pods_of: Vec<ClusterArn>,
    /// Replaces the rule's `uses` for a finding that depends on fewer sources.
    pub(super) sources: Option<&'static [Source]>,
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
            policies_of: Vec::new(),
            needs_sign_ins: false,
            pods_of: Vec::new(),
            sources: None,
            policy: None,
            cause: None,
            headline: None,
            minor_steps_after: None,
            acceptance: None,
            place_to_fix: None,
            consequence: None,
        }
    }

    pub(crate) fn with_fix(self, text: &str) -> Self {
        Self { fix: Fix { text: printable(text).into_owned(), ..self.fix }, ..self }
    }

    /// Ends the fix with these words and the command, if there is a command.
    pub(crate) fn ending_with(self, words: &str, command: Option<String>) -> Self {
        let text = format!("{} {words}:", self.fix.text);
        if command.is_some() { self.with_fix(&text).commands(command) } else { self }
    }

    /// Says that the change has taken only minor steps since this sequence number. They wait for
    /// the summary, even if the change as a whole is urgent.
    pub(crate) fn with_minor_steps_after(self, minor_steps_after: Option<u64>) -> Self {
        Self { minor_steps_after, ..self }
    }

    /// Gives a short form of a long summary, which says what happened and to whom.
    pub(crate) fn headline(self, headline: impl Into<String>) -> Self {
        Self { headline: Some(headline.into()), ..self }
    }

    /// Adds to the fix the `ack` command that accepts this change.
    pub(crate) fn or_accept(self) -> Self {
        self.then_accept("If it was intended, accept it")
    }

    /// Like [`Self::or_accept`], with other words before the command.
    pub(crate) fn then_accept(self, words: &'static str) -> Self {
        Self { acceptance: Some(words), ..self }
    }

    /// Ends the fix with commands, one on each line. Nothing else can add a line to a fix, so a
    /// name from a cluster cannot be mistaken for a command to run.
    pub(crate) fn commands(mut self, commands: impl IntoIterator<Item = String>) -> Self {
        self.fix
            .commands
            .extend(commands.into_iter().map(|command| printable(&command).into_owned()));
        self
    }

    /// Names the finding's principal. Pass a [`Principal`], or the text of a row's ARN, which may
    /// not be valid.
    pub(crate) fn about(self, principal: &impl ToString) -> Self {
        Self { principal: Some(principal.to_string()), ..self }
    }

    /// Sets the tag that distinguishes the findings of one rule about one principal. The tag is
    /// hashed into the finding's ID, so it must not depend on layout or wording.
    pub(crate) fn tag(self, tag: impl Into<String>) -> Self {
        Self { tag: tag.into(), ..self }
    }

    /// Names the policy that the finding violates. The policy's ID also begins the tag.
    pub(crate) fn violating(self, policy: &str) -> Self {
        let tag = format!("{policy} {}", self.tag).trim_end().to_owned();
        Self { policy: Some(policy.to_owned()), tag, ..self }
    }

    /// Names the IAM policy behind the finding. The findings of one policy are sent as one message.
    pub(crate) fn caused_by(self, cause: Option<String>) -> Self {
        Self { cause, ..self }
    }

    /// Names what has to change, if the same change ends the findings of other principals too.
    pub(crate) fn fixed_in(self, place: String) -> Self {
        Self { place_to_fix: Some(place), ..self }
    }

    pub(crate) fn fixed_in_trust_of(self, role: &Principal) -> Self {
        self.fixed_in(format!("trust policy of {}", common_name(&role.to_string(), None)))
    }

    /// Names the binding that has made the principal admin, and its author if that is known.
    pub(crate) fn made_admin_by(self, binding: Option<&NewAdminBinding>) -> Self {
        let Some(NewAdminBinding { name, author, .. }) = binding else { return self };
        let changed_by = author.clone().or(self.changed_by.clone());
        self.changed_by(changed_by).fixed_in(format!("binding {name}"))
    }

    pub(crate) fn consequence(self, consequence: Consequence) -> Self {
        Self { consequence: Some(consequence), ..self }
    }

    pub(crate) fn consequence_if(self, condition: bool, consequence: Consequence) -> Self {
        if condition { self.consequence(consequence) } else { self }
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

    /// Adds one piece of evidence that quotes no lines.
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

    /// Sets the sequence number of the change. A higher number than before sends a new alert.
    pub(crate) fn sequence(self, sequence: u64) -> Self {
        Self { sequence, ..self }
    }

    /// Holds the alert back while a log may still show that a trusted writer made the change.
    pub(crate) fn held_if(self, is_held: bool) -> Self {
        Self { is_held, ..self }
    }

    /// Lets only a scan that reads the trust policies of these roles resolve the finding.
    pub(crate) fn relying_on_trust_of(
        mut self,
        roles: impl IntoIterator<Item = Principal>,
    ) -> Self {
        self.trust_of.extend(roles.into_iter().take(MAX_EVIDENCE));
        self
    }

    /// Lets only a scan that reads the policies and clusters on this route resolve the
    /// finding.
    pub(crate) fn relying_on(mut self, route: Option<&Route>) -> Self {
        let Some(route) = route else { return self };
        self.pods_of.extend(route.clusters.iter().cloned());
        self.policies_of.extend(route.permits.iter().map(|permit| permit.holder.account));
        self.needs_sign_ins |= route.needs_sign_ins;
        if route.lacks_scps {
            self.unless_cleared_by.get_or_insert(Source::ControlPolicies);
        }
        // If the trust policy alone opens the route, everyone whom it admits has that route.
        let is_by_trust = !route.clusters.is_empty() || route.permits.is_empty();
        if let Some(role) = route.assumes.first().filter(|_| is_by_trust) {
            self = self.fixed_in_trust_of(role);
        }
        self.caused_by(route.grant().map(Permit::cause))
            .relying_on_trust_of(route.assumes.iter().cloned())
    }

    /// Lets a scan that reads these sources resolve the finding, without the others that its rule
    /// uses.
    pub(crate) fn relying_only_on(self, sources: &'static [Source]) -> Self {
        Self { sources: Some(sources), ..self }
    }

    pub(super) fn parsed_principal(&self) -> Option<Principal> {
        self.principal.as_ref()?.parse().ok()
    }

    pub(crate) fn is_about(&self, principal: &Principal) -> bool {
        self.parsed_principal().is_some_and(|own| own.key() == principal.key())
    }

    pub(super) fn account(&self) -> Option<AccountId> {
        self.parsed_principal().map(|principal| principal.account)
    }
}
