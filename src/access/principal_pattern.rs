//! Matches IAM principals against an ARN that a user wrote in a policy, a mute or
//! `trusted_writers`.
//!
//! Letter case never counts. IAM is case-sensitive when it evaluates a trust policy, so `trust` has
//! a matcher of its own.

use crate::access::permissions::Decision;
use crate::model::{AccountPattern, Principal, ShortArn, TextPattern, WILDCARDS, is_label};

/// Each field is matched on its own. Whoever creates a role or user chooses its path, so a path
/// must never stand in for an account or a name.
#[derive(Debug, Clone)]
pub(crate) struct PrincipalPattern {
    written: String,
    accounts: AccountPattern,
    service: TextPattern,
    /// The whole last field of the ARN, which the next three fields divide.
    resource: TextPattern,
    kind: TextPattern,
    /// `None` matches every path.
    path: Option<TextPattern>,
    name: TextPattern,
}

/// The parts of a pattern in the letter case that the user wrote, for a policy in another language.
pub(crate) struct Spelling<'a> {
    pub partition: &'a str,
    pub account: &'a str,
    /// This is in lower case.
    pub kind: &'a str,
    /// This ends in a slash. It is `None` if every path matches.
    pub path: Option<&'a str>,
    pub name: &'a str,
}

/// The fields of an ARN or of a pattern, which may not be valid.
#[derive(Clone, Copy)]
struct Fields<'a> {
    partition: &'a str,
    service: &'a str,
    account: &'a str,
    resource: &'a str,
    kind: &'a str,
    /// This ends in a slash, unless it is empty.
    path: &'a str,
    name: &'a str,
}

impl<'a> Fields<'a> {
    fn of(arn: &'a str) -> Option<Self> {
        let ["arn" | "*", partition, service, "" | "*", account, resource] =
            arn.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (kind, rest) = resource.split_once('/').unwrap_or((resource, ""));
        let (path, name) = rest.split_at(rest.rfind('/').map_or(0, |slash| slash + 1));
        Some(Self { partition, service, account, resource, kind, path, name })
    }
}

impl PrincipalPattern {
    /// Refuses a pattern that can match nobody, because a `never` with it would always pass.
    pub(crate) fn parse(written: &str) -> Result<Self, String> {
        let lower = written.to_ascii_lowercase();
        let pattern = Self::read(&lower).map(|read| Self { written: written.to_owned(), ..read });
        pattern.map_err(|problem| match full_spelling(written) {
            Some(full) => format!("{written:?} is not the ARN of a role or user; write {full}"),
            None => format!("{written:?} {problem}"),
        })
    }

    /// Reads a pattern in lower case. The error continues a sentence about the text.
    fn read(text: &str) -> Result<Self, &'static str> {
        let fields = Fields::of(text).filter(|it| matches!(it.service, "iam" | "sts" | "*"));
        let Fields { partition, service, account, resource, kind, path, name } =
            fields.ok_or(NOT_AN_ARN)?;
        let accounts = AccountPattern::parse(partition, account)?;
        let is_valid = is_label(name, "+=,.@_-*?") && path.chars().all(|c| c.is_ascii_graphic());
        let name = match kind {
            "*" | "root" if kind == resource => "*",
            "role" | "user" | "federated-user" | "*" if is_valid => name,
            "assumed-role" => {
                return Err("names a session, which its caller chooses; give the role, as \
                    arn:aws:iam::ACCOUNT:role/NAME");
            }
            _ => return Err("must end in role/NAME, user/NAME, root or *"),
        };
        if matches!((service, kind), ("sts", "role" | "user" | "root") | ("iam", "federated-user"))
        {
            return Err("has the wrong service; write iam, or sts for a federated user");
        }
        // A role's name is unique in its account, and aws-auth and logs leave out its path.
        let is_one_role = kind == "role" && accounts.is_one_account() && !name.contains(WILDCARDS);
        // `role/ci/*` also covers the paths below `ci/`.
        let below = if name.starts_with('*') { "*" } else { "" };
        Ok(Self {
            written: text.to_owned(),
            accounts,
            service: TextPattern::with_wildcards(service),
            resource: TextPattern::with_wildcards(resource),
            kind: TextPattern::with_wildcards(kind),
            path: (!path.is_empty() && !is_one_role)
                .then(|| TextPattern::with_wildcards(&format!("{path}{below}"))),
            name: TextPattern::with_wildcards(name),
        })
    }

    /// Parses an item of `trusted_writers` or `emergency_roles`, which must name some roles or
    /// users and not all.
    pub(crate) fn parse_exempt(written: &str) -> Result<Self, String> {
        let pattern = Self::parse(written)?;
        match pattern.resource.as_str().split_once('/') {
            Some(("role" | "user", rest)) if rest.trim_matches(['*', '?', '/']).is_empty() => {
                Err(format!("{written:?} matches every role or user; name the ones that you mean"))
            }
            Some(("role" | "user", _)) => Ok(pattern),
            _ => Err(format!("{written:?} {NOT_AN_ARN}")),
        }
    }

    pub(crate) fn as_written(&self) -> &str {
        &self.written
    }

    pub(crate) fn spelling(&self) -> Spelling<'_> {
        let field = |position| self.written.splitn(6, ':').nth(position).unwrap_or_default();
        let (_, rest) = field(5).split_once('/').unwrap_or_default();
        let (path, name) = rest.split_at(rest.rfind('/').map_or(0, |slash| slash + 1));
        let (kind, path) = (self.kind.as_str(), self.path.as_ref().map(|_| path));
        Spelling { partition: field(1), account: field(4), kind, path, name }
    }

    /// Decides whether the principal matches. The answer is unknown only if it depends on a role's
    /// path, and that path is not known.
    pub(crate) fn decide(&self, who: &Principal, is_path_known: bool) -> Decision {
        self.decide_arn(&who.to_string(), is_path_known)
    }

    /// Whether the principal certainly matches, as it must for an exemption.
    pub(crate) fn matches(&self, who: &Principal) -> bool {
        self.matches_arn(&who.to_string())
    }

    /// Like [`Self::matches`], for an ARN that may be malformed.
    pub(crate) fn matches_arn(&self, arn: &str) -> bool {
        self.decide_arn(arn, false) == Decision::Yes
    }

    fn decide_arn(&self, arn: &str, is_path_known: bool) -> Decision {
        let arn = arn.to_ascii_lowercase();
        let named = Fields::of(&arn).filter(|own| {
            self.accounts.matches(own.partition, own.account)
                && self.service.matches(own.service)
                && self.has_name(own)
        });
        match named {
            Some(own) if self.path.as_ref().is_none_or(|it| it.matches(own.path)) => Decision::Yes,
            Some(own) if own.kind == "role" && !is_path_known => Decision::Unknown,
            _ => Decision::No,
        }
    }

    /// Decides whether a `never` bans the principal. A path cannot get a principal out of a ban: a
    /// whole name is banned under every path, and a wildcard covers the path and the name together.
    pub(crate) fn bans(&self, who: &Principal, is_path_known: bool) -> Decision {
        let arn = who.to_string().to_ascii_lowercase();
        let is_banned = Fields::of(&arn).is_some_and(|own| {
            let is_whole_name = !self.name.as_str().contains('*');
            self.accounts.matches(own.partition, own.account)
                && (self.resource.matches(own.resource)
                    || ((is_whole_name || self.path.is_none()) && self.has_name(&own)))
        });
        if is_banned { Decision::Yes } else { self.decide_arn(&arn, is_path_known) }
    }

    fn has_name(&self, own: &Fields<'_>) -> bool {
        // The root user has no name, so `*/*` leaves it out.
        let can_have_name = !own.name.is_empty() || !self.resource.as_str().contains('/');
        can_have_name && self.kind.matches(own.kind) && self.name.matches(own.name)
    }

    /// Whether every principal in the account of `anyone` matches.
    pub(crate) fn covers_account(&self, anyone: &Principal) -> bool {
        self.overlaps_account(anyone)
            && self.resource.as_str() == "*"
            && self.service.matches("iam")
    }

    /// Whether the account of `anyone` may have, or can create, a principal that matches.
    pub(crate) fn overlaps_account(&self, anyone: &Principal) -> bool {
        self.accounts.matches(&anyone.partition, &anyone.account.to_string())
    }
}

const NOT_AN_ARN: &str =
    "is not the ARN of a role or user; write it like arn:aws:iam::111122223333:role/NAME";

/// Writes out a shortened ARN, if it has one clear meaning.
fn full_spelling(text: &str) -> Option<String> {
    let is_short = text.contains('*') && text.contains([':', '/']) && text.split(':').count() < 6;
    let ShortArn { partition, account, resource, .. } =
        ShortArn::read(text).filter(|arn| is_short && arn.region == "*")?;
    let resource = resource
        .strip_prefix('*')
        .filter(|rest| rest.starts_with(char::is_alphabetic))
        .unwrap_or(resource);
    let full = format!("arn:{partition}:iam::{account}:{resource}");
    PrincipalPattern::read(&full.to_ascii_lowercase()).is_ok().then_some(full)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Decision::{No, Unknown, Yes};

    /// Returns whether the pattern exempts the principal, and whether it bans the principal.
    fn decide(pattern: &str, resource: &str, is_path_known: bool) -> [Decision; 2] {
        let pattern = PrincipalPattern::parse(&format!("arn:aws:iam::*:{pattern}")).unwrap();
        let who = format!("arn:aws:iam::111111111111:{resource}").parse().unwrap();
        [pattern.decide(&who, is_path_known), pattern.bans(&who, is_path_known)]
    }

    #[test]
    fn a_name_matches_under_any_path_and_in_any_case() {
        for (pattern, resource) in [
            ("role/Admin", "role/team/admin"),
            (
                "role/AWSReservedSSO_Ops_*",
                "role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Ops_1a",
            ),
            ("role/team/*", "role/team/ci/deploy"),
            ("role/team/*-deploy", "role/team/ci/web-deploy"),
            ("role/deplo?", "role/deploy"),
            ("user/*", "user/staff/ann"),
            ("*", "root"),
            ("root", "root"),
        ] {
            assert_eq!(decide(pattern, resource, true), [Yes, Yes], "{pattern}");
        }
    }

    #[test]
    fn a_path_or_a_part_of_a_name_lets_no_other_role_in() {
        for (pattern, resource) in [
            ("role/admin", "role/admin2"),
            ("role/admin", "role/admin/other"),
            ("role/admin", "user/admin"),
            ("role/team/*", "role/other"),
            ("role/team/*", "role/other/team/deploy"),
            ("user/*", "root"),
            ("*/*", "root"),
            ("role/admin", "role/x:role/admin/other"),
        ] {
            assert_eq!(decide(pattern, resource, true), [No, No], "{pattern} {resource}");
        }
    }

    #[test]
    fn a_chosen_path_earns_no_exemption_and_escapes_no_ban() {
        for (pattern, resource) in [
            ("role/terraform-*", "role/terraform-x/evil"),
            ("role/*ops*", "role/ops/evil"),
            ("role/ci/dep*", "role/ci/department/evil"),
            ("role/a?b", "role/a/b"),
            ("role/team/admin", "role/ADMIN"),
            ("user/ci/bot", "user/bot"),
        ] {
            assert_eq!(decide(pattern, resource, true), [No, Yes], "{pattern} {resource}");
        }
    }

    #[test]
    fn a_pattern_that_depends_on_an_unknown_path_is_undecided() {
        assert_eq!(decide("role/team/*", "role/deploy", false), [Unknown, Unknown]);
        assert_eq!(decide("role/team/deploy", "role/deploy", false), [Unknown, Yes]);
        assert_eq!(decide("role/team/ci-*", "role/deploy", false), [No, No]);
        assert_eq!(decide("user/team/*", "user/ann", false), [No, No]);
    }
}
