//! Matches an item of a policy's `only` or `never`, which names IAM principals, people, Identity
//! Center's groups, or a cluster's OIDC users and groups.

use std::fmt;

use wildmatch::WildMatchPattern;

use super::bindings::EVERYONE;
use super::permissions::Decision;
use super::{Identity, PrincipalPattern};
use crate::model::{Directory, Principal};

#[derive(Debug, Clone)]
pub(crate) struct IdentityPattern {
    written: String,
    kind: Kind,
    pattern: PrincipalPattern,
}

/// The list that a pattern is in. Where a name could be read in two ways, `only` allows fewer
/// identities, and `never` bans more.
#[derive(Clone, Copy)]
pub(crate) enum List {
    /// With several OIDC providers, a name without its prefix could be anyone's.
    Only {
        has_one_provider: bool,
    },
    Never,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// The item `*`, which also names those who do not sign in through IAM.
    Everyone,
    Arn,
    Person,
    Group,
    Oidc,
}

impl IdentityPattern {
    pub(crate) fn parse(written: &str) -> Result<Self, String> {
        let (prefix, name) = written.split_once(':').unwrap_or((written, ""));
        let kind = match &*prefix.to_lowercase() {
            "person" => Kind::Person,
            "group" => Kind::Group,
            "oidc" => Kind::Oidc,
            _ if written == "*" => Kind::Everyone,
            _ => Kind::Arn,
        };
        let pattern = match kind {
            Kind::Arn | Kind::Everyone => PrincipalPattern::of_policy(written)?,
            _ if name.trim().is_empty() => {
                return Err(format!("{written:?} names nobody; write it like {prefix}:NAME"));
            }
            _ => PrincipalPattern::of_any_spelling(name.trim()),
        };
        Ok(Self { written: written.to_owned(), kind, pattern })
    }

    /// Decides whether the identity itself matches. `full_arn` returns a principal with its path,
    /// and whether that path is known.
    pub(crate) fn decide<'a>(
        &self,
        identity: &'a Identity,
        full_arn: impl Fn(&'a Principal) -> (&'a Principal, bool),
        list: List,
    ) -> Decision {
        match (self.kind, identity, list) {
            (Kind::Everyone, ..) => Decision::Yes,
            (Kind::Arn, Identity::Iam(who), _) => {
                let (arn, is_path_known) = full_arn(who);
                self.pattern.decide(arn, is_path_known)
            }
            (Kind::Arn, Identity::Account(anyone), List::Only { .. }) => {
                self.pattern.covers_account(anyone).into()
            }
            (Kind::Arn, Identity::Account(anyone), List::Never) => {
                self.pattern.overlaps_account(anyone).into()
            }
            (Kind::Oidc, Identity::Oidc(oidc), List::Only { has_one_provider }) => {
                let (_, name) = self.written.split_once(':').unwrap_or_default();
                let exactly = WildMatchPattern::<'*', '\0'>::new(name.trim());
                let is_claim = has_one_provider && exactly.matches(&oidc.claim);
                (is_claim || exactly.matches(oidc.subject.name())).into()
            }
            (Kind::Oidc, Identity::Oidc(oidc), List::Never) => {
                let is_everyone = oidc.subject.name() == EVERYONE;
                (is_everyone || oidc.spellings().any(|name| self.pattern.matches_text(name))).into()
            }
            _ => Decision::No,
        }
    }

    pub(crate) fn is_about_people(&self) -> bool {
        matches!(self.kind, Kind::Person | Kind::Group)
    }

    pub(crate) fn is_about_groups(&self) -> bool {
        self.kind == Kind::Group
    }

    /// Whether the reading has the members of every group that the pattern names.
    pub(crate) fn has_groups_in(&self, directory: &Directory) -> bool {
        let is_one_known_group = !self.written.contains('*')
            && directory.groups.values().any(|group| self.names_group(&group.name));
        is_one_known_group || directory.group_patterns.contains(&self.written)
    }

    /// Whether the pattern can match someone who does not sign in through IAM.
    pub(crate) fn reaches_outside_iam(&self) -> bool {
        matches!(self.kind, Kind::Everyone | Kind::Oidc)
    }

    /// Whether the pattern is `*` or `oidc:*`.
    pub(crate) fn names_all_oidc(&self) -> bool {
        self.kind == Kind::Everyone || (self.kind == Kind::Oidc && self.pattern.matches_text(""))
    }

    pub(crate) fn names_arn(&self, who: &Principal) -> bool {
        self.kind == Kind::Arn && self.pattern.matches(who)
    }

    pub(crate) fn names_person(&self, username: &str) -> bool {
        self.kind == Kind::Person && self.pattern.matches_text(username)
    }

    pub(crate) fn names_group(&self, name: &str) -> bool {
        self.kind == Kind::Group && self.pattern.matches_text(name)
    }
}

impl fmt::Display for IdentityPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
