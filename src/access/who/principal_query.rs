//! Matches the value of `--principal`, which names a role, user, permission set, person, group or
//! pipeline.

use crate::access::trust::{Assumer, AssumerKind, Callers, TrustIndex, Trustee};
use crate::access::{Decision, Existence, PrincipalPattern};
use crate::model::{Principal, Reading};

#[derive(Debug, Clone)]
pub(crate) struct PrincipalQuery {
    pub text: String,
    /// The role or user, if the text is its ARN or the ARN of one of its sessions.
    pub arn: Option<Principal>,
    pattern: PrincipalPattern,
}

impl PrincipalQuery {
    /// Refuses empty text, so that an unset variable in a script does not select everyone.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        if text.is_empty() {
            return Err("give a name or an ARN");
        }
        // People paste what `aws sts get-caller-identity` prints, with or without the session.
        let session = text.contains(":assumed-role/").then(|| format!("{text}/session"));
        let arn = Principal::of_caller(session.as_deref().unwrap_or(text));
        let pattern = match &arn {
            Some(principal) => PrincipalPattern::exactly(principal),
            None => PrincipalPattern::of_any_spelling(text),
        };
        Ok(Self { text: text.to_owned(), arn, pattern })
    }

    /// Widens the query to the names that contain its text. An ARN or a pattern says exactly what
    /// the user means, and is not widened.
    pub(super) fn as_part(&self) -> Option<Self> {
        let is_name = self.arn.is_none() && !self.is_pattern() && !self.text.starts_with("arn:");
        is_name.then(|| Self {
            pattern: PrincipalPattern::of_part_of_name(&self.text),
            ..self.clone()
        })
    }

    pub(crate) fn is_pattern(&self) -> bool {
        self.text.contains('*')
    }

    pub(crate) fn matches(&self, principal: &Principal) -> bool {
        self.pattern.matches(principal)
    }

    /// Returns the assumer if the query names it. If the assumer is a set of callers that certainly
    /// includes the queried one, returns that caller instead. `callers` come from
    /// [`Self::callers`].
    pub(super) fn among(
        &self,
        assumer: &Assumer,
        callers: &[Principal],
        trust: &TrustIndex<'_>,
    ) -> Option<Assumer> {
        let is_named = self.names(assumer, trust);
        let surely = |caller| trust.surely_among(assumer, caller);
        let narrowed = match assumer
            .trustee
            .as_ref()
            .filter(|trustee| !trustee.delegates_to_account())
            .map(|trustee| &trustee.callers)
        {
            Some(Callers::Iam { resource, .. }) if !is_named && resource.contains('*') => {
                let matching = callers.iter().filter(|caller| self.matches(caller));
                matching.map(Callers::from).find_map(surely)
            }
            Some(Callers::Oidc { issuer, .. })
                if is_named && assumer.can_assume != Decision::Yes && self.text.contains(':') =>
            {
                surely(Callers::Oidc { issuer: issuer.clone(), subject: self.text.clone() })
            }
            _ => None,
        };
        narrowed.or_else(|| is_named.then(|| assumer.clone()))
    }

    /// Whether the query names this assumer, or one of the pipelines or pods that it stands for.
    fn names(&self, assumer: &Assumer, trust: &TrustIndex<'_>) -> bool {
        use AssumerKind as Kind;
        match (assumer.kind, &assumer.trustee) {
            (Kind::Role | Kind::User, _) => {
                assumer.principal().is_some_and(|arn| self.matches(&arn))
            }
            _ if self.arn.is_some() => false,
            (Kind::Person, _) => self.names_person(&assumer.name, assumer.group.as_deref()),
            (Kind::Group | Kind::Service, _) => self.pattern.matches_text(&assumer.name),
            (_, Some(trustee)) => self.is_subject_of(trustee, &assumer.role, trust),
            (_, None) => false,
        }
    }

    /// `group` is the Identity Center group through which the person is assigned.
    fn names_person(&self, name: &str, group: Option<&str>) -> bool {
        self.pattern.matches_text(name) || group.is_some_and(|name| self.pattern.matches_text(name))
    }

    fn is_subject_of(&self, trustee: &Trustee, role: &Principal, trust: &TrustIndex<'_>) -> bool {
        let Callers::Oidc { issuer, subject } = &trustee.callers else { return false };
        let asked = || Callers::Oidc { issuer: issuer.clone(), subject: self.text.clone() };
        self.arn.is_none()
            && (self.pattern.matches_text(subject)
                || (self.text.contains(':') && trust.limited_to(trustee, asked(), role).is_some()))
    }

    /// Lists `callers`, then every role, mapped or not, that they or the queried pipeline's token
    /// may assume.
    pub(super) fn reach(&self, callers: &[Principal], trust: &TrustIndex<'_>) -> Vec<Principal> {
        trust.assumable_from(callers, |trustee, role| self.is_subject_of(trustee, role, trust))
    }

    /// Lists the roles and users that match, and the roles assigned to a matching person or group.
    pub(crate) fn callers(&self, trust: &TrustIndex<'_>) -> Vec<Principal> {
        let fleet = trust.fleet;
        if let Some(arn) = &self.arn {
            let exists = Existence::of(arn, None, fleet) != Existence::Deleted;
            return Vec::from_iter(exists.then(|| trust.true_arn(arn.clone())));
        }
        let listings = fleet.accounts.values().filter_map(|account| account.iam.value());
        let everyone = listings.flat_map(|iam| iam.matching(|_| true));
        let mut callers: Vec<_> = everyone.filter(|principal| self.matches(principal)).collect();
        if let Some(directory) = fleet.directory.as_ref().and_then(Reading::value) {
            let assigned = directory.roles.iter().filter(|(_, assignment)| {
                let mut members =
                    assignment.value().into_iter().flat_map(|assigned| directory.members(assigned));
                members.any(|member| {
                    let group = member.group.map(|(_, group)| group.name.as_str());
                    member.person.is_enabled() && self.names_person(&member.person.name, group)
                })
            });
            callers.extend(
                assigned.filter_map(|(key, _)| Some(trust.true_arn(key.as_str().parse().ok()?))),
            );
        }
        callers
    }
}
