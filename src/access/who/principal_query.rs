//! Matches the value of `--principal`, which names a role, user, permission set, person, group or
//! pipeline, or is a username in Kubernetes.

use super::name_search::NameSearch;
use super::pasted::Pasted;
use crate::access::entrants::UNAUTHENTICATED;
use crate::access::graph::{Assumer, AssumerKind, Origin};
use crate::access::listing::Action;
use crate::access::trust::{Callers, Trustee};
use crate::access::{Existence, Graph, Identity};
use crate::model::{Person, Principal};

const ASSUMED_ROLE: &str = ":assumed-role/";

#[derive(Debug, Clone)]
pub(crate) struct PrincipalQuery {
    pub text: String,
    /// The role or user, if the text is its ARN or the ARN of one of its sessions.
    pub arn: Option<Principal>,
    /// The request that was refused, if the text is a whole Forbidden error.
    pub refused: Option<Action>,
    pub(super) usernames: Usernames,
    /// Whether the text is known to be a username, and so names no role or person.
    is_only_username: bool,
    pattern: NameSearch,
}

/// How far the text is matched against the usernames that mappings give.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Usernames {
    /// `revoke` needs this, because a username stands for one session and not for its role.
    Ignored,
    /// The text is a name, or a username that a mapping spells out in part or in whole.
    Included,
    /// The text may also be a session name that a caller chose, and that is its whole username.
    IncludingChosen,
}

impl PrincipalQuery {
    /// Refuses empty text, so that an unset variable in a script does not select everyone.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let Pasted { name: text, is_username, refused } = Pasted::read(text);
        if text.is_empty() {
            return Err("give a name or an ARN");
        }
        // People paste what `aws sts get-caller-identity` prints, with or without the session.
        let session = text.contains(ASSUMED_ROLE).then(|| format!("{text}/session"));
        let arn = Principal::of_caller(session.as_deref().unwrap_or(&text));
        let pattern = match &arn {
            Some(principal) => NameSearch::exactly(principal),
            None => NameSearch::of_any_spelling(&text),
        };
        let usernames = Usernames::Ignored;
        Ok(Self { text, arn, refused, usernames, is_only_username: is_username, pattern })
    }

    pub(super) fn with(&self, usernames: Usernames) -> Self {
        Self { usernames, ..self.clone() }
    }

    pub(super) fn as_username(&self) -> Self {
        Self { is_only_username: true, ..self.with(Usernames::Included) }
    }

    /// Widens the query to the names that contain its text. An ARN, a pattern or a username says
    /// exactly what the user means, and is not widened.
    pub(super) fn as_part(&self) -> Option<Self> {
        let is_name = self.arn.is_none()
            && !self.is_pattern()
            && !self.is_username()
            && !self.text.starts_with("arn:");
        is_name.then(|| Self { pattern: NameSearch::of_part_of_name(&self.text), ..self.clone() })
    }

    /// Whether the text is a username and nothing else. An ARN still names its principal.
    pub(super) fn is_username(&self) -> bool {
        self.is_only_username && self.arn.is_none()
    }

    /// Text with a colon is an ARN, a token's subject or a username.
    pub(super) fn may_be_person(&self) -> bool {
        !self.is_username() && !self.text.contains(':')
    }

    /// Whether the text is the ARN of a role's session, with or without the session's name.
    pub(crate) fn is_session(&self) -> bool {
        self.text.contains(ASSUMED_ROLE)
    }

    pub(super) fn session_name(&self) -> Option<&str> {
        Some(self.text.split_once(ASSUMED_ROLE)?.1.split_once('/')?.1)
    }

    pub(crate) fn is_pattern(&self) -> bool {
        self.text.contains('*')
    }

    pub(crate) fn matches(&self, principal: &Principal) -> bool {
        !self.is_username() && self.pattern.matches(principal)
    }

    pub(super) fn names_identity(&self, identity: &Identity) -> bool {
        let is_named = |name: &str| self.arn.is_none() && self.pattern.matches_text(name);
        match identity {
            Identity::Iam(principal) => self.matches(principal),
            Identity::Account(_) | Identity::Administrators(_) => false,
            Identity::Oidc(oidc) => {
                oidc.spellings().any(|name| is_named(name) || is_named(&format!("oidc:{name}")))
            }
            Identity::Anonymous => {
                [&identity.to_string(), "anonymous", UNAUTHENTICATED].into_iter().any(is_named)
            }
        }
    }

    /// Whether the query names this assumer, or one of the pipelines or pods that it stands for.
    pub(super) fn names(&self, assumer: &Assumer, graph: &Graph<'_>) -> bool {
        use AssumerKind as Kind;
        match (assumer.kind, &assumer.origin) {
            (Kind::Role | Kind::User, _) => {
                assumer.principal().is_some_and(|arn| self.matches(&arn))
            }
            _ if self.arn.is_some() || self.is_username() => false,
            (Kind::Person, _) => self.names_person(&assumer.name, assumer.group()),
            (Kind::Group | Kind::Service, _) => self.pattern.matches_text(&assumer.name),
            (_, Origin::Trustee(trustee)) => self.is_subject_of(trustee, assumer.role(), graph),
            (_, Origin::Association { account, .. }) => self.pattern.matches_text(account),
            (_, Origin::Administrator(_) | Origin::Assignment { .. } | Origin::Nothing) => false,
        }
    }

    /// Returns the query as a token of the trustee's issuer, if its text can be a subject.
    pub(super) fn as_subject_of(&self, trustee: &Trustee) -> Option<Callers> {
        let Callers::Oidc { issuer, .. } = &trustee.callers else { return None };
        let token = || Callers::Oidc { issuer: issuer.clone(), subject: self.text.clone() };
        self.text.contains(':').then(token)
    }

    /// `group` is the Identity Center group through which the person is assigned.
    fn names_person(&self, name: &str, group: Option<&str>) -> bool {
        !self.is_username()
            && group.into_iter().chain([name]).any(|it| self.pattern.matches_text(it))
    }

    /// Lists the people in Identity Center who have the name, whether or not they are enabled.
    pub(super) fn people<'a>(&self, graph: &Graph<'a>) -> Vec<&'a Person> {
        let directory = graph.fleet.people();
        let all = directory.into_iter().flat_map(|directory| directory.users.values());
        all.filter(|person| self.arn.is_none() && self.names_person(&person.name, None)).collect()
    }

    fn is_subject_of(&self, trustee: &Trustee, role: &Principal, graph: &Graph<'_>) -> bool {
        let Callers::Oidc { subject, .. } = &trustee.callers else { return false };
        let is_admitted = |token| graph.trust.limited_to(trustee, token, role).is_some();
        self.arn.is_none()
            && !self.is_username()
            && (self.pattern.matches_text(subject)
                || self.as_subject_of(trustee).is_some_and(is_admitted))
    }

    /// Lists `callers`, then every role, mapped or not, that they or the queried pipeline's token
    /// may assume.
    pub(super) fn reach(&self, callers: &[Principal], graph: &Graph<'_>) -> Vec<Principal> {
        graph.assumable_from(callers, |trustee, role| self.is_subject_of(trustee, role, graph))
    }

    /// Lists the roles and users that match, and the roles assigned to a matching person or group.
    pub(crate) fn callers(&self, graph: &Graph<'_>) -> Vec<Principal> {
        let fleet = graph.fleet;
        if let Some(arn) = &self.arn {
            let exists = Existence::of(arn, None, fleet) != Existence::Deleted;
            return Vec::from_iter(exists.then(|| graph.trust.true_arn(arn.clone())));
        }
        let everyone = graph.trust.identities();
        let mut callers: Vec<_> = everyone.filter(|principal| self.matches(principal)).collect();
        if let Some(directory) = fleet.people() {
            let assigned = directory.roles.iter().filter(|(_, assignment)| {
                let mut members =
                    assignment.value().into_iter().flat_map(|assigned| directory.members(assigned));
                members.any(|member| {
                    let group = member.group.map(|(_, group)| group.name.as_str());
                    member.person.is_enabled() && self.names_person(&member.person.name, group)
                })
            });
            callers.extend(
                assigned
                    .filter_map(|(key, _)| Some(graph.trust.true_arn(key.as_str().parse().ok()?))),
            );
        }
        callers
    }
}
