//! Explains why a principal has no access to a cluster, and finds the nearest miss.

use serde::Serialize;

use super::PrincipalQuery;
use crate::access::listing::{AccessRow, Action};
use crate::access::{Access, Decision};
use crate::model::{ClusterArn, Mode, Principal};
use crate::parse::aws_auth::AwsAuth;

/// How alike two names must be, from 0 to 1, for one to be a likely mistake for the other.
const LIKENESS: f64 = 0.6;

#[derive(Debug, Serialize)]
pub(crate) struct NoAccess {
    pub cluster: ClusterArn,
    /// Either no or unknown.
    pub has_access: Decision,
    pub reason: String,
    pub nearest_miss: Option<String>,
}

impl NoAccess {
    pub(super) fn undescribed(cluster: &ClusterArn) -> Self {
        let reason = "the cluster could not be described".to_owned();
        Self { cluster: cluster.clone(), has_access: Decision::Unknown, reason, nearest_miss: None }
    }

    /// Explains a mapping that does not allow the action.
    pub(super) fn denied(action: &Action, row: &AccessRow) -> Self {
        let (reason, nearest_miss) = match row.effective.as_ref().filter(|_| row.works) {
            Some(effective) => {
                let rights = Some(row.rights()).filter(|rights| !rights.is_empty());
                let rights = rights.map(|rights| format!("it has {rights}"));
                (
                    format!("no policy or binding lets {} {action}", row.principal),
                    action.nearest_miss(effective).or(rights),
                )
            }
            None => (format!("{}: {}", row.principal, row.reasons.join("; ")), None),
        };
        Self { cluster: row.cluster.clone(), has_access: Decision::No, reason, nearest_miss }
    }

    /// Explains a principal that no mapping admits. `doubt` says how it might get in anyway.
    /// `people` are the names of the people behind the mapped roles.
    pub(super) fn explain(
        query: &PrincipalQuery,
        cluster: &ClusterArn,
        access: &Access,
        doubt: Option<&str>,
        people: &[&str],
    ) -> Self {
        let sources = match access.mode {
            Mode::ConfigMap => "no aws-auth row",
            Mode::ApiAndConfigMap => "no access entry or aws-auth row",
            Mode::Api => "no access entry",
        };
        let none = format!("{sources} admits it");
        let (has_access, reason) = match (access.complete(), doubt) {
            (Err(unread), _) => {
                (Decision::Unknown, format!("not every mapping was read: {}", unread.cause))
            }
            (Ok(()), Some(doubt)) => (Decision::Unknown, format!("{none}, but {doubt}")),
            (Ok(()), None) if access.mode == Mode::ConfigMap => {
                (Decision::No, format!("{none}; only as the cluster's creator would it get in"))
            }
            (Ok(()), None) => (Decision::No, none),
        };
        Self {
            cluster: cluster.clone(),
            has_access,
            reason,
            nearest_miss: nearest(query, access, people),
        }
    }
}

/// Finds what the user may have meant: a row that has no effect, or a mapped name that is similar.
fn nearest(query: &PrincipalQuery, access: &Access, people: &[&str]) -> Option<String> {
    let name = query.arn.as_ref().map_or(&query.text, |arn| &arn.name).to_lowercase();
    for row in access.aws_auth.iter().flat_map(AwsAuth::rows) {
        match row.arn.parse::<Principal>() {
            Ok(named) if access.mode == Mode::Api && query.matches(&named) => {
                return Some(format!("aws-auth has a row for {named}, which API mode ignores"));
            }
            Err(_) if row.arn.to_lowercase().split('/').any(|part| part.trim() == name) => {
                return Some(format!("the row for {:?} names no role or user", row.arn));
            }
            _ => {}
        }
    }
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase());
    let mapped = access.principals().map(|who| {
        let other = &who.principal;
        let asked = query.arn.as_ref();
        let set = asked.and_then(Principal::permission_set);
        let (score, how) = if asked.is_some_and(|asked| asked.account != other.account)
            && other.name.eq_ignore_ascii_case(&name)
        {
            (3.0, "has the same name in another account")
        } else if set.is_some() && set == other.permission_set() {
            (2.0, "is another role of the same permission set")
        } else {
            (
                likeness(other.permission_set().filter(|_| asked.is_none()).unwrap_or(&other.name)),
                "has a similar name",
            )
        };
        (score, format!("{other} is mapped, and {how}"))
    });
    let people = people
        .iter()
        .map(|person| (likeness(person), format!("{person} has access, and a similar name")));
    let best = mapped.chain(people).max_by(|(left, _), (right, _)| left.total_cmp(right));
    best.filter(|(score, _)| *score >= LIKENESS).map(|(_, text)| text)
}
