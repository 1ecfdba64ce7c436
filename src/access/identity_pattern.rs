//! Matches an item of a policy's `only` or `never`, which names IAM principals, people, Identity
//! Center's groups, or a cluster's OIDC users and groups.

use std::fmt;

use super::bindings::EVERYONE;
use super::permissions::Decision;
use super::{Identity, PrincipalPattern};
use crate::model::{Directory, Principal, TextPattern};

#[derive(Debug, Clone)]
pub(crate) struct IdentityPattern {
    written: String,
    kind: Kind,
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

#[derive(Debug, Clone)]
enum Kind {
    /// The item `*`, which also names those who do not sign in through IAM.
    Everyone,
    Arn(Box<PrincipalPattern>),
    Person(TextPattern),
    Group(TextPattern),
    Oidc {
        in_exact_case: TextPattern,
        in_any_case: TextPattern,
    },
}

impl IdentityPattern {
    pub(crate) fn parse(written: &str) -> Result<Self, String> {
        let (prefix, name) = written.split_once(':').unwrap_or((written, ""));
        let name = name.trim();
        let kind = match &*prefix.to_lowercase() {
            "person" | "group" | "oidc" if name.is_empty() => {
                return Err(format!("{written:?} names nobody; write it like {prefix}:NAME"));
            }
            "person" => Kind::Person(TextPattern::in_any_case(name)),
            "group" => Kind::Group(TextPattern::in_any_case(name)),
            "oidc" => Kind::Oidc {
                in_exact_case: TextPattern::with_wildcards(name),
                in_any_case: TextPattern::in_any_case(name),
            },
            _ if written == "*" => Kind::Everyone,
            "arn" | "*" => Kind::Arn(Box::new(PrincipalPattern::parse(written)?)),
            _ => {
                return Err(format!(
                    "{written:?} is not the ARN of a role or user; write it like \
                    arn:aws:iam::*:role/NAME, person:NAME, group:NAME or oidc:NAME"
                ));
            }
        };
        Ok(Self { written: written.to_owned(), kind })
    }

    /// Decides whether the identity itself matches. `full_arn` returns a principal with its path,
    /// and whether that path is known.
    pub(crate) fn decide<'a>(
        &self,
        identity: &'a Identity,
        full_arn: impl Fn(&'a Principal) -> (&'a Principal, bool),
        list: List,
    ) -> Decision {
        match (&self.kind, identity, list) {
            (Kind::Everyone, ..) => Decision::Yes,
            (Kind::Arn(pattern), Identity::Iam(who), _) => {
                let (arn, is_path_known) = full_arn(who);
                match list {
                    List::Only { .. } => pattern.decide(arn, is_path_known),
                    List::Never => pattern.bans(arn, is_path_known),
                }
            }
            (Kind::Arn(pattern), Identity::Account(anyone), List::Only { .. }) => {
                pattern.covers_account(anyone).into()
            }
            (Kind::Arn(pattern), Identity::Account(anyone), List::Never) => {
                pattern.overlaps_account(anyone).into()
            }
            (
                Kind::Oidc { in_exact_case, .. },
                Identity::Oidc(oidc),
                List::Only { has_one_provider },
            ) => {
                let is_claim = has_one_provider && in_exact_case.matches(&oidc.claim);
                (is_claim || in_exact_case.matches(oidc.subject.name())).into()
            }
            (Kind::Oidc { in_any_case, .. }, Identity::Oidc(oidc), List::Never) => {
                let is_everyone = oidc.subject.name() == EVERYONE;
                (is_everyone || oidc.spellings().any(|name| in_any_case.matches(name))).into()
            }
            _ => Decision::No,
        }
    }

    pub(crate) fn is_about_people(&self) -> bool {
        matches!(self.kind, Kind::Person(_) | Kind::Group(_))
    }

    pub(crate) fn is_about_groups(&self) -> bool {
        matches!(self.kind, Kind::Group(_))
    }

    /// Whether the reading has the members of every group that the pattern names.
    pub(crate) fn has_groups_in(&self, directory: &Directory) -> bool {
        let is_one_known_group = matches!(&self.kind, Kind::Group(name) if name.is_exact())
            && directory.groups.values().any(|group| self.names_group(&group.name));
        is_one_known_group || directory.group_patterns.contains(&self.written)
    }

    /// Whether the pattern can match someone who does not sign in through IAM.
    pub(crate) fn reaches_outside_iam(&self) -> bool {
        matches!(self.kind, Kind::Everyone | Kind::Oidc { .. })
    }

    /// Whether the pattern is `*` or `oidc:*`.
    pub(crate) fn names_all_oidc(&self) -> bool {
        match &self.kind {
            Kind::Oidc { in_any_case, .. } => in_any_case.matches(""),
            kind => matches!(kind, Kind::Everyone),
        }
    }

    /// Whether the pattern is an ARN that, in `never`, certainly bans the principal.
    pub(crate) fn names_arn(&self, who: &Principal) -> bool {
        matches!(&self.kind, Kind::Arn(pattern) if pattern.bans(who, false) == Decision::Yes)
    }

    pub(crate) fn names_person(&self, username: &str) -> bool {
        matches!(&self.kind, Kind::Person(pattern) if pattern.matches(username))
    }

    pub(crate) fn names_group(&self, name: &str) -> bool {
        matches!(&self.kind, Kind::Group(pattern) if pattern.matches(name))
    }
}

impl fmt::Display for IdentityPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
