//! An item of `only` or `never`.

use std::fmt;
use std::str::FromStr;

use wildmatch::WildMatch;

use crate::access::Decision;
use crate::model::{AccountId, Principal, PrincipalKind, is_label};

/// An ARN in which `*` stands for any text within the partition, the account or the resource.
#[derive(Debug, Clone)]
pub(super) struct Pattern {
    written: String,
    partition: WildMatch,
    account: WildMatch,
    /// In lower case, such as `role/ci/*`.
    resource: String,
}

impl FromStr for Pattern {
    type Err = String;

    /// A pattern that can match nobody would let a `never` pass for ever.
    fn from_str(written: &str) -> Result<Self, String> {
        let refuse = |problem: &str| Err(format!("{written:?} {problem}"));
        let lower = written.to_lowercase();
        let lower = if lower == "*" { "arn:*:iam::*:*" } else { &lower };
        let ["arn", partition, "iam" | "sts" | "*", "" | "*", account, resource] =
            lower.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return refuse(
                "is not the ARN of a role or user; write it like arn:aws:iam::*:role/NAME",
            );
        };
        let (kind, rest) = resource.split_once('/').unwrap_or((resource, ""));
        let name = rest.rsplit('/').next().unwrap_or_default();
        if !is_label(partition, "-*") || !(partition.starts_with("aws") || partition == "*") {
            return refuse("has no valid partition; write aws, aws-cn, aws-us-gov or *");
        }
        let is_partial =
            account.contains('*') && account.chars().all(|it| it == '*' || it.is_ascii_digit());
        if !is_partial && account.parse::<AccountId>().is_err() {
            return refuse("has no valid account; write 12 digits or *");
        }
        match kind {
            "*" | "root" if kind == resource => {}
            "role" | "user" | "federated-user" | "*" if is_label(name, "+=,.@_-*") => {}
            "assumed-role" => {
                return refuse(
                    "names a session, which its caller chooses; give the role, as \
                    arn:aws:iam::ACCOUNT:role/NAME",
                );
            }
            _ => return refuse("must end in role/NAME, user/NAME, root or *"),
        }
        Ok(Self {
            written: written.to_owned(),
            partition: WildMatch::new(partition),
            account: WildMatch::new(account),
            resource: resource.to_owned(),
        })
    }
}

impl Pattern {
    fn is_in_account_of(&self, who: &Principal) -> bool {
        self.partition.matches(&who.partition) && self.account.matches(&who.account.to_string())
    }

    /// A name is unique in its account, so a whole one decides whatever the path.
    pub(super) fn matches(&self, who: &Principal, is_path_known: bool) -> Decision {
        let arn = who.to_string().to_lowercase();
        let full = arn.splitn(6, ':').last().unwrap_or_default();
        let fits = |pattern: &str, resource: &str| WildMatch::new(pattern).matches(resource);
        let (pattern, short) = (without_path(&self.resource), without_path(full));
        let is_whole_name = !pattern.rsplit('/').next().unwrap_or_default().contains('*');
        if !self.is_in_account_of(who) {
            Decision::No
        } else if fits(&self.resource, full) {
            Decision::Yes
        } else if !fits(&pattern, &short) {
            Decision::No
        } else if is_whole_name || pattern == self.resource {
            Decision::Yes
        } else if is_path_known || who.kind != PrincipalKind::Role {
            Decision::No
        } else {
            Decision::Unknown
        }
    }

    /// Whether it matches every principal in the account of `anyone`.
    pub(super) fn covers_account(&self, anyone: &Principal) -> bool {
        self.is_in_account_of(anyone) && self.resource == "*"
    }

    /// Whether it matches some principal that the account of `anyone` has, or can create.
    pub(super) fn overlaps_account(&self, anyone: &Principal) -> bool {
        self.is_in_account_of(anyone)
    }
}

fn without_path(resource: &str) -> String {
    match resource.split_once('/').zip(resource.rsplit_once('/')) {
        Some(((kind, _), (_, name))) => format!("{kind}/{name}"),
        None => resource.to_owned(),
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, resource: &str, is_path_known: bool) -> Decision {
        let pattern: Pattern = format!("arn:aws:iam::*:{pattern}").parse().unwrap();
        let who = format!("arn:aws:iam::111111111111:{resource}").parse().unwrap();
        pattern.matches(&who, is_path_known)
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
