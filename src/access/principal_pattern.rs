//! Matches IAM principals against what a user wrote in a policy, a mute, `trusted_writers` or
//! `--principal`.
//!
//! Each syntax has a constructor, which chooses the spellings of a principal that the pattern is
//! compared with. Letter case never counts. IAM is case-sensitive when it evaluates a trust policy,
//! so `trust` has a matcher of its own.

use std::fmt;

use crate::access::permissions::Decision;
use crate::model::{AccountId, Principal, PrincipalKind, TextPattern, is_label};

#[derive(Debug, Clone)]
pub(crate) struct PrincipalPattern {
    written: String,
    /// A policy matches the partition and the account on their own, so that a `*` in them cannot
    /// reach into a path, which whoever creates a role or user can choose.
    accounts: Option<AccountPattern>,
    /// The principal matches if this lower-case pattern matches one of `spellings`.
    pattern: TextPattern,
    spellings: &'static [Spelling],
    /// A second pattern that a policy tries, with the paths left out on both sides.
    without_path: Option<WithoutPath>,
}

#[derive(Debug, Clone)]
struct AccountPattern {
    partition: TextPattern,
    account: TextPattern,
}

#[derive(Debug, Clone)]
struct WithoutPath {
    pattern: TextPattern,
    /// Whether the principal must also be under the path, as in `role/ci/*`. A whole name is unique
    /// in its account, so `role/ci/deploy` matches whatever the path.
    needs_path: bool,
}

/// One way to write a principal. The examples are for the role `deploy` with the path `/ci/`.
#[derive(Debug, Clone, Copy)]
enum Spelling {
    /// `arn:aws:iam::111122223333:role/ci/deploy`
    Arn,
    /// `arn:aws:iam::111122223333:role/deploy`. A user keeps its path.
    CallerArn,
    /// `role/ci/deploy`
    Resource,
    /// `role/deploy`
    Short,
    /// `deploy`
    Name,
    /// The name of the permission set, which only an Identity Center role has.
    PermissionSet,
}

impl Spelling {
    /// Spells the principal in lower case.
    fn of(self, who: &Principal) -> Option<String> {
        let mut text = match self {
            Self::Arn => who.to_string(),
            Self::CallerArn => who.as_caller().to_string(),
            Self::Resource => who.to_string().splitn(6, ':').last()?.to_owned(),
            Self::Short => who.short(),
            Self::Name => who.name.clone(),
            Self::PermissionSet => who.permission_set()?.to_owned(),
        };
        text.make_ascii_lowercase();
        Some(text)
    }
}

impl PrincipalPattern {
    fn new(written: &str, pattern: &str, spellings: &'static [Spelling]) -> Self {
        Self {
            written: written.to_owned(),
            accounts: None,
            pattern: TextPattern::with_wildcards(&lowercase(pattern)),
            spellings,
            without_path: None,
        }
    }

    /// Parses an item of a policy's `only` or `never`: an ARN in which `*` stands for any text
    /// within the partition, the account or the resource.
    ///
    /// A pattern that can match nobody is refused, because its `never` would always pass.
    pub(crate) fn of_policy(written: &str) -> Result<Self, String> {
        let refuse = |problem: &str| Err(format!("{written:?} {problem}"));
        let lower = lowercase(written);
        let lower = if lower == "*" { "arn:*:iam::*:*" } else { &lower };
        let ["arn", partition, "iam" | "sts" | "*", "" | "*", account, resource] =
            lower.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return refuse(
                "is not the ARN of a role or user; write it like arn:aws:iam::*:role/NAME, \
                 person:NAME, group:NAME or oidc:NAME",
            );
        };
        let (kind, rest) = resource.split_once('/').unwrap_or((resource, ""));
        let name = rest.rsplit('/').next().unwrap_or_default();
        if !is_label(partition, "-*") || !(partition.starts_with("aws") || partition == "*") {
            return refuse("has no valid partition; write aws, aws-cn, aws-us-gov or *");
        }
        let is_partial =
            account.contains('*') && account.chars().all(|c| c == '*' || c.is_ascii_digit());
        if !is_partial && account.parse::<AccountId>().is_err() {
            return refuse("has no valid account; write 12 digits or *");
        }
        match kind {
            "*" | "root" if kind == resource => {}
            "role" | "user" | "federated-user" | "*" if is_label(name, "+=,.@_-*") => {}
            "assumed-role" => return refuse(NAMES_A_SESSION),
            _ => return refuse("must end in role/NAME, user/NAME, root or *"),
        }
        Ok(Self {
            accounts: Some(AccountPattern {
                partition: TextPattern::with_wildcards(partition),
                account: TextPattern::with_wildcards(account),
            }),
            without_path: Some(WithoutPath {
                pattern: TextPattern::with_wildcards(&without_path(resource)),
                needs_path: rest.contains('/') && name.contains('*'),
            }),
            ..Self::new(written, resource, &[Spelling::Resource])
        })
    }

    /// Reads a mute's `principal` or an item of `trusted_writers`, which is compared with the whole
    /// ARN. If the text is the ARN of one role, then its path does not count.
    pub(crate) fn of_whole_arn(written: &str) -> Self {
        let exact = written.parse::<Principal>().map(|principal| principal.key());
        let pattern = exact.as_ref().map_or(written, |key| key.as_str());
        Self::new(written, pattern, &[Spelling::CallerArn, Spelling::Arn])
    }

    /// Matches this principal alone, whatever a role's path.
    pub(crate) fn exactly(principal: &Principal) -> Self {
        Self {
            pattern: TextPattern::literal(principal.key().as_str()),
            ..Self::new(&principal.to_string(), "", &[Spelling::CallerArn])
        }
    }

    /// Reads a `--principal` that is not an ARN, and may be any spelling of a principal.
    pub(crate) fn of_any_spelling(written: &str) -> Self {
        use Spelling::{Arn, CallerArn, Name, PermissionSet, Short};
        Self::new(written, written, &[Name, PermissionSet, Short, Arn, CallerArn])
    }

    /// Matches the principals whose name or permission set contains the text.
    pub(crate) fn of_part_of_name(written: &str) -> Self {
        Self::new(written, &format!("*{written}*"), &[Spelling::Name, Spelling::PermissionSet])
    }

    /// Decides whether the principal matches. The answer is unknown only if it depends on a role's
    /// path, and that path is not known.
    pub(crate) fn decide(&self, who: &Principal, is_path_known: bool) -> Decision {
        if !self.overlaps_account(who) {
            return Decision::No;
        }
        let mut spellings = self.spellings.iter().filter_map(|spelling| spelling.of(who));
        if spellings.any(|text| self.pattern.matches(&text)) {
            return Decision::Yes;
        }
        let fallback = self.without_path.as_ref().filter(|fallback| {
            let resource = Spelling::Resource.of(who);
            resource.is_some_and(|resource| fallback.pattern.matches(&without_path(&resource)))
        });
        match fallback {
            Some(WithoutPath { needs_path: false, .. }) => Decision::Yes,
            Some(_) if who.kind == PrincipalKind::Role && !is_path_known => Decision::Unknown,
            _ => Decision::No,
        }
    }

    /// Whether the principal certainly matches.
    pub(crate) fn matches(&self, who: &Principal) -> bool {
        self.decide(who, false) == Decision::Yes
    }

    /// Matches text that is not a principal's ARN, such as a person's name or a malformed ARN.
    pub(crate) fn matches_text(&self, text: &str) -> bool {
        self.accounts.is_none() && self.pattern.matches(&lowercase(text))
    }

    /// Whether every principal in the account of `anyone` matches.
    pub(crate) fn covers_account(&self, anyone: &Principal) -> bool {
        self.overlaps_account(anyone) && self.pattern.as_str() == "*"
    }

    /// Whether the account of `anyone` may have, or can create, a principal that matches.
    pub(crate) fn overlaps_account(&self, anyone: &Principal) -> bool {
        self.accounts.as_ref().is_none_or(|AccountPattern { partition, account }| {
            partition.matches(&anyone.partition) && account.matches(&anyone.account.to_string())
        })
    }

    /// Refuses an item of `trusted_writers` that names no role or user, or that names them all.
    pub(crate) fn check_trusted_writer(&self) -> Result<(), &'static str> {
        let lower = lowercase(&self.written);
        let is_account = |head: &str| match head.split(':').collect::<Vec<_>>()[..] {
            ["arn", _, _, _, id] => id.contains('*') || id.parse::<AccountId>().is_ok(),
            _ => false,
        };
        let parts = [":role/", ":user/"].iter().find_map(|kind| lower.split_once(kind));
        match parts.filter(|(head, _)| is_account(head)) {
            _ if lower.contains(":assumed-role/") => Err(NAMES_A_SESSION),
            Some((_, name)) if name.trim_matches(['*', '/']).is_empty() => {
                Err("would trust everyone; name the pipeline's role")
            }
            Some(_) => Ok(()),
            None => {
                Err("is not the ARN of a role or user; write it like arn:aws:iam::*:role/terraform")
            }
        }
    }
}

const NAMES_A_SESSION: &str =
    "names a session, which its caller chooses; give the role, as arn:aws:iam::ACCOUNT:role/NAME";

/// Unlike `str::to_lowercase`, this treats a letter the same whether or not a `*` follows.
fn lowercase(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}

fn without_path(resource: &str) -> String {
    match resource.split_once('/').zip(resource.rsplit_once('/')) {
        Some(((kind, _), (_, name))) => format!("{kind}/{name}"),
        None => resource.to_owned(),
    }
}

impl fmt::Display for PrincipalPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, resource: &str, is_path_known: bool) -> Decision {
        let pattern = PrincipalPattern::of_policy(&format!("arn:aws:iam::*:{pattern}")).unwrap();
        let who = format!("arn:aws:iam::111111111111:{resource}").parse().unwrap();
        pattern.decide(&who, is_path_known)
    }

    #[test]
    fn a_role_matches_with_or_without_its_path_and_in_any_case() {
        for (pattern, resource) in [
            ("role/Admin", "role/team/admin"),
            ("role/team/admin", "role/ADMIN"),
            (
                "role/AWSReservedSSO_Ops_*",
                "role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Ops_1a",
            ),
            ("role/team/*", "role/team/ci/deploy"),
            ("user/*", "user/staff/ann"),
            ("*", "root"),
            ("root", "root"),
        ] {
            assert_eq!(matches(pattern, resource, true), Decision::Yes, "{pattern}");
        }
    }

    #[test]
    fn a_path_or_a_part_of_a_name_lets_no_other_role_in() {
        for (pattern, resource) in [
            ("role/admin", "role/admin2"),
            ("role/admin", "role/admin/other"),
            ("role/admin", "user/admin"),
            ("role/team/*", "role/other"),
            ("user/*", "root"),
            // The account's `*` must not reach into a path, which anyone can choose.
            ("role/admin", "role/x:role/admin/other"),
        ] {
            assert_eq!(matches(pattern, resource, true), Decision::No, "{pattern} {resource}");
        }
    }

    #[test]
    fn a_pattern_that_depends_on_an_unknown_path_is_undecided() {
        assert_eq!(matches("role/team/*", "role/deploy", false), Decision::Unknown);
        assert_eq!(matches("role/team/ci-*", "role/deploy", false), Decision::No);
        assert_eq!(matches("user/team/*", "user/ann", false), Decision::No);
    }
}
