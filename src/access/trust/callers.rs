//! Describes a set of STS callers, and the values that condition keys have in their requests.

use crate::access::iam::SERVICE_KEYS;
use crate::access::iam::condition::KeyValue;
use crate::access::iam::pattern::{covers, is_exact, overlap};
use crate::model::{AccountId, Organization, Principal};
use crate::parse::iam_policy::Condition;

pub(super) const PRINCIPAL_ARN: &str = "aws:PrincipalArn";
pub(super) const PRINCIPAL_ACCOUNT: &str = "aws:PrincipalAccount";
pub(super) const PRINCIPAL_ORG: &str = "aws:PrincipalOrgID";
pub(super) const PRINCIPAL_ORG_PATHS: &str = "aws:PrincipalOrgPaths";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Callers {
    Iam {
        /// `None` for every AWS account.
        account: Option<AccountId>,
        /// A pattern for the end of the ARN, such as `role/ci/*`.
        resource: String,
    },
    Oidc {
        /// The issuer's URL, without `https://`.
        issuer: String,
        /// A pattern for the token's `sub` claim.
        subject: String,
    },
    Saml {
        provider: String,
    },
    Service {
        name: String,
    },
}

/// The role that a trust policy belongs to, and the organization that was scanned.
#[derive(Clone, Copy)]
pub(super) struct PolicyContext<'a> {
    pub role: &'a Principal,
    pub organization: Option<&'a Organization>,
}

impl<'a> PolicyContext<'a> {
    /// Returns the ID of the scanned organization, if the account is a member of it.
    pub(super) fn organization_of(self, account: AccountId) -> Option<&'a str> {
        self.organization.filter(|known| known.members.contains(&account))?.id.as_deref()
    }
}

impl From<&Principal> for Callers {
    fn from(principal: &Principal) -> Self {
        let arn = principal.to_string();
        let resource = arn.splitn(6, ':').last().unwrap_or_default().to_owned();
        Self::Iam { account: Some(principal.account), resource }
    }
}

impl Callers {
    pub(super) const ACTIONS: [&str; 3] =
        ["sts:AssumeRole", "sts:AssumeRoleWithWebIdentity", "sts:AssumeRoleWithSAML"];

    pub(super) fn everyone_in(account: Option<AccountId>) -> Self {
        Self::Iam { account, resource: "*".to_owned() }
    }

    pub(super) fn action(&self) -> &'static str {
        let [plain, web_identity, saml] = Self::ACTIONS;
        match self {
            Self::Iam { .. } | Self::Service { .. } => plain,
            Self::Oidc { .. } => web_identity,
            Self::Saml { .. } => saml,
        }
    }

    /// Returns a pattern for the callers' ARNs, or `None` if they are not IAM principals.
    pub(in crate::access) fn arn(&self, partition: &str) -> Option<String> {
        let Self::Iam { account, resource } = self else { return None };
        let account = account.map_or("*".to_owned(), |id| id.to_string());
        let service = if resource.starts_with("federated-user/") { "sts" } else { "iam" };
        Some(format!("arn:{partition}:{service}::{account}:{resource}"))
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Iam { account, resource }, Self::Iam { account: theirs, resource: narrow }) => {
                (account.is_none() || account == theirs) && covers(resource, narrow)
            }
            (Self::Oidc { issuer, subject }, Self::Oidc { issuer: theirs, subject: narrow }) => {
                covers(issuer, theirs) && covers(subject, narrow)
            }
            (Self::Saml { provider: wide }, Self::Saml { provider: narrow })
            | (Self::Service { name: wide }, Self::Service { name: narrow }) => {
                covers(wide, narrow)
            }
            _ => false,
        }
    }

    /// Returns the name of the token claim that a condition tests, if the claim is this issuer's.
    pub(super) fn claim(&self, condition: &Condition) -> Option<String> {
        let Self::Oidc { issuer, .. } = self else { return None };
        let (prefix, rest) = condition.key.split_at_checked(issuer.len())?;
        let claim = rest.strip_prefix(':').filter(|_| prefix.eq_ignore_ascii_case(issuer))?;
        Some(claim.to_lowercase())
    }

    /// Whether the condition tests what tells these callers apart: their account, ARN or subject.
    pub(super) fn is_identity(&self, condition: &Condition) -> bool {
        match self {
            Self::Iam { .. } => {
                condition.has_key(PRINCIPAL_ACCOUNT) || condition.has_key(PRINCIPAL_ARN)
            }
            _ => self.claim(condition).is_some_and(|claim| claim == "sub"),
        }
    }

    /// Returns what the condition's key holds in a request from these callers.
    pub(super) fn value_of(&self, condition: &Condition, context: PolicyContext<'_>) -> KeyValue {
        let is = |key| condition.has_key(key);
        let known = |value: Option<String>| KeyValue::Like(value.unwrap_or_else(|| "*".to_owned()));
        match self {
            Self::Iam { .. } if is(PRINCIPAL_ARN) => {
                // Our pattern matches only `iam` ARNs, but a federated user has an `sts` ARN. So a
                // condition that names one is compared with any ARN, unless the caller is exact.
                let is_federated =
                    condition.values.iter().any(|value| value.contains(":federated-user/"));
                let arn = self.arn(&context.role.partition);
                known(arn.filter(|arn| !is_federated || is_exact(arn)))
            }
            Self::Iam { account, .. } if is(PRINCIPAL_ACCOUNT) => {
                known(account.map(|id| id.to_string()))
            }
            Self::Iam { account: Some(account), .. } if is(PRINCIPAL_ORG) => {
                let id = context.organization_of(*account);
                id.map_or(KeyValue::Unknown, |id| KeyValue::Like(id.to_owned()))
            }
            Self::Iam { account: Some(account), .. } if is(PRINCIPAL_ORG_PATHS) => {
                let id = context.organization_of(*account);
                id.map_or(KeyValue::Unknown, |id| KeyValue::Like(format!("{id}/*")))
            }
            Self::Iam { .. } | Self::Service { .. } if is("aws:PrincipalIsAWSService") => {
                KeyValue::Like(matches!(self, Self::Service { .. }).to_string())
            }
            Self::Service { name } if is("aws:PrincipalServiceName") => {
                KeyValue::Like(name.clone())
            }
            Self::Service { .. } => KeyValue::Unknown,
            _ if SERVICE_KEYS.into_iter().any(is) => KeyValue::Absent,
            Self::Oidc { issuer, subject } => match self.claim(condition).as_deref() {
                Some("sub") => KeyValue::Like(subject.clone()),
                // The key is another issuer's claim. This happens when a policy is copied from
                // another cluster.
                None if is_claim(&condition.key) && is_exact(issuer) => KeyValue::Absent,
                _ => KeyValue::Unknown,
            },
            _ => KeyValue::Unknown,
        }
    }

    /// Returns the subsets of these callers that meet a condition on the caller's account, ARN or
    /// subject. Returns `None` for any other condition, or if a subset cannot be written as one
    /// pattern.
    pub(super) fn narrowed_by(&self, condition: &Condition, partition: &str) -> Option<Vec<Self>> {
        let patterns =
            condition.patterns().filter(|_| !condition.operator.contains("IgnoreCase"))?;
        let subset = |pattern: &str| match self {
            Self::Iam { account: None, resource } if condition.has_key(PRINCIPAL_ACCOUNT) => {
                let account = Some(pattern.parse().ok()?);
                Some(Some(Self::Iam { account, resource: resource.clone() }))
            }
            Self::Iam { account, resource } if condition.has_key(PRINCIPAL_ARN) => {
                let ["arn", arn_partition, service, "", arn_account, arn_resource] =
                    pattern.splitn(6, ':').collect::<Vec<_>>()[..]
                else {
                    return None;
                };
                let own_service =
                    if arn_resource.starts_with("federated-user/") { "sts" } else { "iam" };
                let fits = overlap(arn_partition, partition)
                    && overlap(service, own_service)
                    && account.is_none_or(|id| overlap(arn_account, &id.to_string()));
                if !fits {
                    return Some(None);
                }
                let account = match account {
                    None if arn_account != "*" => Some(arn_account.parse().ok()?),
                    known => *known,
                };
                Some(
                    intersection(resource, arn_resource)?
                        .map(|resource| Self::Iam { account, resource }),
                )
            }
            Self::Oidc { issuer, subject } if self.is_identity(condition) => Some(
                intersection(subject, pattern)?
                    .map(|subject| Self::Oidc { issuer: issuer.clone(), subject }),
            ),
            _ => None,
        };
        let subsets = patterns.iter().map(|pattern| subset(pattern)).collect::<Option<Vec<_>>>()?;
        // If there is no pattern, `subset` never ran, so the key may not be about the caller.
        (!patterns.is_empty()).then(|| subsets.into_iter().flatten().collect())
    }
}

/// Whether a condition key is an OIDC claim. Its prefix is then the issuer's host name, which has a
/// dot, unlike `aws:` and `sts:`.
fn is_claim(key: &str) -> bool {
    key.split_once(':').is_some_and(|(prefix, _)| prefix.contains('.'))
}

/// Returns a pattern for the text that matches both patterns. The result is `Some(None)` if no text
/// does, and `None` if no single pattern describes that text.
#[expect(clippy::option_option, reason = "the three cases above")]
fn intersection(first: &str, second: &str) -> Option<Option<String>> {
    match (covers(first, second), covers(second, first)) {
        (true, _) => Some(Some(second.to_owned())),
        (_, true) => Some(Some(first.to_owned())),
        _ => (!overlap(first, second)).then_some(None),
    }
}
