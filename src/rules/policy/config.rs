//! Parses and validates the `policies` of the config file.

use std::collections::BTreeSet;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::{Policy, Principals, Requirement};
use crate::access::IdentityPattern;
use crate::access::listing::{Action, Level};
use crate::model::{ClusterFilter, Mode, Severity, WhereClause, WordOr, is_label};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct PolicyOptions {
    /// What the organization demands of its clusters. A violation is a `policy-violation` finding.
    #[schemars(with = "Vec<WrittenPolicy>")]
    policies: Vec<Spanned<WrittenPolicy>>,
}

/// A policy has either `mode`, or `access` with `only`, `never` or both.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Policy")]
struct WrittenPolicy {
    /// The policy's name, made of letters, digits, `-`, `_` and `.`. It is part of each violation's
    /// ID.
    id: String,
    /// The clusters that the policy applies to. Default: every cluster.
    #[serde(default, rename = "where")]
    #[schemars(with = "Option<WhereClause>")]
    filter: Option<ClusterFilter>,
    #[schemars(with = "Option<WordOr<AccessWord, Can>>")]
    access: Option<Spanned<WordOr<AccessWord, Can>>>,
    /// The only ones who may have the access: ARNs, `person:NAME`, `group:NAME` or `oidc:NAME`.
    /// Each takes `*` and `?`.
    #[schemars(with = "Option<Vec<String>>")]
    only: Option<Vec<Spanned<String>>>,
    /// Those who must never have the access, written as in `only`.
    #[schemars(with = "Option<Vec<String>>")]
    never: Option<Vec<Spanned<String>>>,
    /// Whether to judge the administrators of an account too. Default: `note`.
    account_admins: Option<AccountAdmins>,
    /// The authentication mode that a cluster must have reached.
    mode: Option<Mode>,
    /// The policy's deadline. Before this day, in UTC, a violation's severity is at most low.
    #[serde(default, deserialize_with = "crate::model::date::optional")]
    by: Option<Date>,
    /// The severity of a violation. Default: high.
    severity: Option<Severity>,
}

/// `any` means any access. `admin` means cluster admins and the principals that can become admin.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum AccessWord {
    Any,
    Admin,
}

/// An account's administrators can edit their own permissions. `note` only names them in the
/// report, and `count` judges them like anyone else.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum AccountAdmins {
    Note,
    Count,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Can {
    /// A verb and a resource, such as `get secrets`.
    can: String,
    /// The namespace in which the action is allowed. Default: any namespace.
    namespace: Option<String>,
}

/// A line of the config file, and the problem on that line.
struct Mistake(u64, String);

/// Returns a function that places a problem on the line of this value.
fn at<T>(place: &Spanned<T>) -> impl Fn(String) -> Mistake + use<T> {
    let line = place.referenced.line();
    move |problem| Mistake(line, problem)
}

impl PolicyOptions {
    pub(crate) fn validate(self) -> Result<Vec<Policy>, String> {
        let mut ids = BTreeSet::new();
        let checked = self.policies.iter().map(|written| {
            let id = &written.value.id;
            let policy = if ids.insert(id) {
                policy(written)
            } else {
                Err(at(written)("another policy has this ID; give each its own".to_owned()))
            };
            policy
                .map_err(|Mistake(line, problem)| format!("line {line}: policy {id:?}: {problem}"))
        });
        checked.collect()
    }
}

fn policy(written: &Spanned<WrittenPolicy>) -> Result<Policy, Mistake> {
    let WrittenPolicy { id, filter, access, only, never, account_admins, mode, by, severity } =
        &written.value;
    let refuse = |problem: &str| Err(at(written)(problem.to_owned()));
    if !is_label(id, "-_.") || id.len() > 64 {
        return refuse("an ID has 1 to 64 letters, digits, `-`, `_` and `.`");
    }
    let requirement = match (mode, access, only, never) {
        (Some(Mode::ConfigMap), ..) => {
            return refuse("every cluster has reached CONFIG_MAP; write API_AND_CONFIG_MAP or API");
        }
        (Some(_), None, None, None) if account_admins.is_some() => {
            return refuse("`account_admins` applies only to a policy with `access`; remove it");
        }
        (Some(mode), None, None, None) => Requirement::Mode(*mode),
        (Some(_), ..) => {
            return refuse(
                "`mode` cannot be combined with `access`, `only` or \
            `never`; write two policies",
            );
        }
        (None, None, None, None) => {
            return refuse(
                "the policy demands nothing; give `access` or \
            `mode`",
            );
        }
        (None, None, ..) => {
            return refuse("the policy needs `access`: any, admin or { can: VERB RESOURCE }");
        }
        (None, Some(_), None, None) => {
            return refuse(
                "the policy needs `only` or `never`, to say \
            who may have the access",
            );
        }
        (None, Some(access), only, never) => {
            let only = only.as_deref().map(patterns).transpose()?;
            let never = patterns(never.as_deref().unwrap_or_default())?;
            Requirement::Access(
                level(&access.value).map_err(at(access))?,
                Principals {
                    only,
                    never,
                    counts_administrators: *account_admins == Some(AccountAdmins::Count),
                },
            )
        }
    };
    Ok(Policy {
        id: id.clone(),
        filter: filter.clone().unwrap_or_default(),
        requirement,
        by: *by,
        severity: severity.unwrap_or(Severity::High),
    })
}

fn patterns(written: &[Spanned<String>]) -> Result<Vec<IdentityPattern>, Mistake> {
    written.iter().map(|item| IdentityPattern::parse(&item.value).map_err(at(item))).collect()
}

fn level(access: &WordOr<AccessWord, Can>) -> Result<Level, String> {
    match access {
        WordOr::Word(AccessWord::Any) => Ok(Level::Any),
        WordOr::Word(AccessWord::Admin) => Ok(Level::Admin),
        WordOr::Long(Can { can, namespace }) => {
            let [verb, resource] = can.split_whitespace().collect::<Vec<_>>()[..] else {
                return Err(format!("{can:?} is not a verb and a resource, such as get secrets"));
            };
            Action::new(verb, resource, namespace.as_deref()).map(Level::Can)
        }
    }
}
