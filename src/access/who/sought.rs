//! `--principal`: a role, a user, a permission set, a person, a group or a pipeline.

use wildmatch::WildMatch;

use crate::access::trust::{Assumer, AssumerKind, Callers, TrustIndex, Trustee};
use crate::access::{Decision, Existence};
use crate::model::{Principal, Reading};

#[derive(Debug, Clone)]
pub(crate) struct Sought {
    pub text: String,
    pub arn: Option<Principal>,
    pattern: WildMatch,
    /// Whether the text is taken for a part of a name.
    is_part: bool,
}

impl Sought {
    /// An empty variable in a script must not come to mean everyone.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let text = Some(text.trim()).filter(|it| !it.is_empty()).ok_or("give a name or an ARN")?;
        // People paste what `aws sts get-caller-identity` prints, with or without the session.
        let session = text.contains(":assumed-role/").then(|| format!("{text}/session"));
        let arn = Principal::of_caller(session.as_deref().unwrap_or(text));
        Ok(Self {
            text: text.to_owned(),
            arn,
            pattern: WildMatch::new_case_insensitive(text),
            is_part: false,
        })
    }

    /// `None` for an ARN or a pattern, which say exactly what is meant.
    pub(super) fn as_part(&self) -> Option<Self> {
        let pattern = WildMatch::new_case_insensitive(&format!("*{}*", self.text));
        (!self.is_pattern() && !self.text.starts_with("arn:")).then(|| Self {
            pattern,
            is_part: true,
            ..self.clone()
        })
    }

    pub(crate) fn is_pattern(&self) -> bool {
        self.text.contains('*')
    }

    pub(crate) fn matches(&self, principal: &Principal) -> bool {
        if let Some(arn) = &self.arn {
            return arn.key() == principal.key();
        }
        let whole =
            || [principal.short(), principal.to_string(), principal.as_caller().to_string()];
        self.pattern.matches(&principal.name)
            || principal.permission_set().is_some_and(|set| self.pattern.matches(set))
            || (!self.is_part && whole().iter().any(|spelling| self.pattern.matches(spelling)))
    }

    /// What an assumer says of it, if it is that one or is surely among them. `callers` are those of
    /// [`Self::callers`].
    pub(super) fn among(
        &self,
        assumer: &Assumer,
        callers: &[Principal],
        trust: &TrustIndex<'_>,
    ) -> Option<Assumer> {
        let is_named = self.is(assumer, trust);
        let surely = |caller| trust.surely_among(assumer, caller);
        let narrowed = match assumer
            .trustee
            .as_ref()
            .filter(|it| !it.delegates_to_account())
            .map(|it| &it.callers)
        {
            Some(Callers::Iam { resource, .. }) if !is_named && resource.contains('*') => {
                callers.iter().filter(|it| self.matches(it)).find_map(|it| surely(it.into()))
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

    /// Whether it is this assumer, or one of the pipelines or pods that its pattern stands for.
    fn is(&self, assumer: &Assumer, trust: &TrustIndex<'_>) -> bool {
        use AssumerKind as Kind;
        match (assumer.kind, &assumer.trustee) {
            (Kind::Role | Kind::User, _) => assumer.name.parse().is_ok_and(|it| self.matches(&it)),
            _ if self.arn.is_some() => false,
            (Kind::Person, _) => {
                let group = assumer.via.first().and_then(|it| it.strip_prefix("group "));
                self.pattern.matches(&assumer.name)
                    || group.is_some_and(|it| self.pattern.matches(it))
            }
            (Kind::Group | Kind::Service, _) => self.pattern.matches(&assumer.name),
            (_, Some(trustee)) => self.is_subject_of(trustee, &assumer.role, trust),
            (_, None) => false,
        }
    }

    fn is_subject_of(&self, trustee: &Trustee, role: &Principal, trust: &TrustIndex<'_>) -> bool {
        let Callers::Oidc { issuer, subject } = &trustee.callers else { return false };
        let asked = || Callers::Oidc { issuer: issuer.clone(), subject: self.text.clone() };
        self.arn.is_none()
            && (self.pattern.matches(subject)
                || (self.text.contains(':') && trust.limited_to(trustee, asked(), role).is_some()))
    }

    /// Its `callers`, then every role that it may assume from them or with a token, mapped or not.
    pub(super) fn reach(&self, callers: &[Principal], trust: &TrustIndex<'_>) -> Vec<Principal> {
        trust.assumable_from(callers, |trustee, role| self.is_subject_of(trustee, role, trust))
    }

    /// The roles and users as which it may call STS: itself, or a person's or group's own roles.
    pub(crate) fn callers(&self, trust: &TrustIndex<'_>) -> Vec<Principal> {
        let fleet = trust.fleet;
        if let Some(arn) = &self.arn {
            let exists = Existence::of(arn, None, fleet) != Existence::Deleted;
            return Vec::from_iter(exists.then(|| trust.true_arn(arn.clone())));
        }
        let listings = fleet.accounts.values().filter_map(|account| account.iam.value());
        let everyone = listings.flat_map(|iam| iam.matching(|_| true));
        let mut callers: Vec<_> = everyone.filter(|it| self.matches(it)).collect();
        if let Some(directory) = fleet.directory.as_ref().and_then(Reading::value) {
            let assigned = directory.roles.iter().filter(|(_, assignment)| {
                let mut members =
                    assignment.value().into_iter().flat_map(|it| directory.members(it));
                members.any(|member| {
                    let group = member.group.map(|(_, group)| &group.name);
                    member.person.is_enabled()
                        && [&member.person.name]
                            .into_iter()
                            .chain(group)
                            .any(|it| self.pattern.matches(it))
                })
            });
            callers.extend(
                assigned.filter_map(|(key, _)| Some(trust.true_arn(key.as_str().parse().ok()?))),
            );
        }
        callers
    }
}
