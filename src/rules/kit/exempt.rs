//! Tells when a finding about IAM permissions ends only because its principal has become exempt.

use super::RuleContext;
use crate::model::{Finding, Principal};

impl RuleContext<'_> {
    /// Says why a principal that still has the IAM permissions of a finding is no longer judged.
    pub(crate) fn exemption(&self, finding: &Finding) -> Option<&'static str> {
        let who = holder_in(finding)?;
        let routes = self.analysis.routes();
        if self.analysis.graph.policies.is_administrator(&who)
            && routes.as_administrator(&who).route().is_some()
        {
            return Some("it is now an administrator of its account, and those are not judged");
        }
        let is_trusted = finding.policy.is_none() && (self.is_trusted_writer)(&who);
        (is_trusted && routes.by_own_permission(&who).route().is_some())
            .then_some("it is now a trusted writer")
    }

    /// Whether the finding's principal is exempt as an administrator, which an SCP may prevent.
    pub(crate) fn may_be_exempt_for_lack_of_scps(&self, finding: &Finding) -> bool {
        let policies = &self.analysis.graph.policies;
        holder_in(finding)
            .is_some_and(|who| policies.is_administrator(&who) && !policies.has_scps(who.account))
    }
}

/// Returns the principal of a standing finding that an IAM policy causes.
fn holder_in(finding: &Finding) -> Option<Principal> {
    finding.cause.as_ref().filter(|_| !finding.is_about_a_change())?;
    finding.principal.as_ref()?.parse().ok()
}
