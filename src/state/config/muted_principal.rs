//! The `principal` of a mute. A finding quotes its principal from the source, so that text may be
//! a malformed ARN, or the name of a person or of an OIDC user.

use itertools::Itertools;
use serde::Deserialize;

use crate::access::PrincipalPattern;
use crate::model::{AccountId, Principal, TextPattern, WILDCARDS};

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum MutedPrincipal {
    Iam(Box<PrincipalPattern>),
    /// The fields of an ARN that no role or user can have, such as a session's.
    OtherArn(Vec<TextPattern>),
    Name(TextPattern),
}

impl MutedPrincipal {
    pub(super) fn matches(&self, text: &str) -> bool {
        match (self, text.parse::<Principal>()) {
            (Self::Iam(pattern), _) => pattern.matches_arn(text),
            (Self::OtherArn(fields), Err(_)) => text
                .splitn(6, ':')
                .zip_longest(fields)
                .all(|pair| pair.both().is_some_and(|(own, field)| field.matches(own))),
            (Self::OtherArn(_), Ok(_)) => false,
            (Self::Name(pattern), Err(_)) => pattern.matches(text),
            // A mute of the OIDC user `admin` must not cover a role of that name in every account.
            (Self::Name(pattern), Ok(principal)) => {
                pattern.as_str().starts_with('*') && pattern.matches(&principal.name)
            }
        }
    }
}

impl TryFrom<String> for MutedPrincipal {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let problem = match PrincipalPattern::parse(&text) {
            Ok(pattern) => return Ok(Self::Iam(Box::new(pattern))),
            Err(problem) => problem,
        };
        let lower = text.to_ascii_lowercase();
        let fields: Vec<_> = lower.splitn(6, ':').collect();
        let has_one_kind =
            |resource: &str| resource.split('/').next().is_some_and(|it| !it.contains(WILDCARDS));
        match fields[..] {
            ["arn", _, service, _, _, resource]
                if !service.contains(WILDCARDS) && has_one_kind(resource) =>
            {
                Ok(Self::OtherArn(fields.into_iter().map(TextPattern::in_any_case).collect()))
            }
            _ if is_part_of_arn(&lower) => Err(problem),
            _ => Ok(Self::Name(TextPattern::in_any_case(&text))),
        }
    }
}

/// Whether wildcards stand for the rest of an ARN, as in `*:role/deploy`.
fn is_part_of_arn(pattern: &str) -> bool {
    let is_of_arn = |field: &str| {
        let word = field.split('/').next().unwrap_or_default().trim_matches('*');
        matches!(word, "iam" | "sts" | "role" | "user" | "federated-user" | "root")
            || word.parse::<AccountId>().is_ok()
    };
    match pattern.split_once(':') {
        Some(("arn", rest)) => rest.contains(WILDCARDS),
        Some((first, _)) => first.contains('*') && pattern.split(':').any(is_of_arn),
        None => pattern.starts_with('*') && pattern.contains('/'),
    }
}
