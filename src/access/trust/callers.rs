//! A set of callers of STS, and the condition keys of their requests.

use super::condition::KeyValue;
use super::pattern::{covers, is_exact, overlap};
use crate::model::{AccountId, Organization, Principal};
use crate::parse::trust_policy::Condition;

pub(super) const PRINCIPAL_ARN: &str = "aws:PrincipalArn";
pub(super) const PRINCIPAL_ACCOUNT: &str = "aws:PrincipalAccount";
pub(super) const PRINCIPAL_ORG: &str = "aws:PrincipalOrgID";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Callers {
    Iam {
        /// `None` for every AWS account.
        account: Option<AccountId>,
        /// A pattern for the end of the ARN, such as `role/ci/*`.
        resource: String,
    },
    Oidc {
        /// Without `https://`.
        issuer: String,
        /// A pattern.
        subject: String,
    },
    Saml {
        provider: String,
    },
    Service {
        name: String,
    },
}

/// Where a trust policy is.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub role: &'a Principal,
    pub organization: Option<&'a Organization>,
}

impl From<&Principal> for Callers {
    fn from(principal: &Principal) -> Self {
        let arn = principal.to_string();
        let resource = arn.splitn(6, ':').last().unwrap_or_default().to_owned();
        Self::Iam { account: Some(principal.account), resource }
    }
}

impl Callers {
    pub(super) fn everyone_in(account: Option<AccountId>) -> Self {
        Self::Iam { account, resource: "*".to_owned() }
    }

    pub(super) fn action(&self) -> &'static str {
        match self {
            Self::Iam { .. } | Self::Service { .. } => "sts:AssumeRole",
            Self::Oidc { .. } => "sts:AssumeRoleWithWebIdentity",
            Self::Saml { .. } => "sts:AssumeRoleWithSAML",
        }
    }

    /// A pattern for the ARNs of IAM callers.
    pub(super) fn arn(&self, partition: &str) -> Option<String> {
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

    /// The name of the token's claim that a condition is about.
    pub(super) fn claim(&self, condition: &Condition) -> Option<String> {
        let Self::Oidc { issuer, .. } = self else { return None };
        let key = condition.key.to_lowercase();
        Some(key.strip_prefix(&issuer.to_lowercase())?.strip_prefix(':')?.to_owned())
    }

    pub(super) fn value_of(&self, condition: &Condition, place: Place<'_>) -> KeyValue {
        let is = |key| condition.has_key(key);
        let known = |value: Option<String>| KeyValue::Like(value.unwrap_or_else(|| "*".to_owned()));
        match self {
            Self::Iam { .. } if is(PRINCIPAL_ARN) => {
                // The pattern has IAM's ARNs, and a federated user has one of STS.
                let is_federated =
                    condition.values.iter().any(|it| it.contains(":federated-user/"));
                let arn = self.arn(&place.role.partition);
                known(arn.filter(|arn| !is_federated || is_exact(arn)))
            }
            Self::Iam { account, .. } if is(PRINCIPAL_ACCOUNT) => {
                known(account.map(|id| id.to_string()))
            }
            Self::Iam { account: Some(account), .. } if is(PRINCIPAL_ORG) => {
                let own = place.organization.filter(|it| it.members.contains(account));
                own.and_then(|it| it.id.clone()).map_or(KeyValue::Unknown, KeyValue::Like)
            }
            Self::Iam { .. } | Self::Service { .. } if is("aws:PrincipalIsAWSService") => {
                KeyValue::Like(matches!(self, Self::Service { .. }).to_string())
            }
            // Only a service's own request has these.
            Self::Iam { .. } if is("aws:SourceAccount") || is("aws:SourceArn") => KeyValue::Absent,
            Self::Oidc { issuer, subject } => match self.claim(condition).as_deref() {
                Some("sub") => KeyValue::Like(subject.clone()),
                // The claim of another issuer, as after copying the policy of another cluster.
                None if is_exact(issuer) && is_claim(&condition.key) => KeyValue::Absent,
                _ => KeyValue::Unknown,
            },
            _ => KeyValue::Unknown,
        }
    }

    /// The subsets that meet a condition on who the caller is. `None` for any other condition, or
    /// if a subset is no single pattern.
    pub(super) fn narrowed_by(&self, condition: &Condition, partition: &str) -> Option<Vec<Self>> {
        let patterns =
            condition.patterns().filter(|_| !condition.operator.contains("IgnoreCase"))?;
        let subset = |pattern: &str| match self {
            Self::Iam { account: None, resource } if condition.has_key(PRINCIPAL_ACCOUNT) => {
                let account = Some(pattern.parse().ok()?);
                Some(Some(Self::Iam { account, resource: resource.clone() }))
            }
            Self::Iam { account, resource } if condition.has_key(PRINCIPAL_ARN) => {
                let ["arn", its_partition, service, "", its_account, its_resource] =
                    pattern.splitn(6, ':').collect::<Vec<_>>()[..]
                else {
                    return None;
                };
                let own_service =
                    if its_resource.starts_with("federated-user/") { "sts" } else { "iam" };
                let fits = covers(its_partition, partition)
                    && covers(service, own_service)
                    && account.is_none_or(|id| covers(its_account, &id.to_string()));
                if !fits {
                    return Some(None);
                }
                let account = match account {
                    None if its_account != "*" => Some(its_account.parse().ok()?),
                    known => *known,
                };
                Some(meet(resource, its_resource)?.map(|resource| Self::Iam { account, resource }))
            }
            Self::Oidc { issuer, subject } if self.claim(condition)? == "sub" => Some(
                meet(subject, pattern)?
                    .map(|subject| Self::Oidc { issuer: issuer.clone(), subject }),
            ),
            _ => None,
        };
        let subsets = patterns.iter().map(|pattern| subset(pattern)).collect::<Option<Vec<_>>>()?;
        // With no pattern left, nothing shows what the condition is about.
        (!patterns.is_empty()).then(|| subsets.into_iter().flatten().collect())
    }
}

/// An issuer is a host name, and AWS's own prefixes are not.
fn is_claim(key: &str) -> bool {
    key.split_once(':').is_some_and(|(prefix, _)| prefix.contains('.'))
}

/// What matches both patterns: `Some(None)` if nothing does, and `None` if no one pattern says it.
#[expect(clippy::option_option, reason = "the three cases above")]
fn meet(a: &str, b: &str) -> Option<Option<String>> {
    match (covers(a, b), covers(b, a)) {
        (true, _) => Some(Some(b.to_owned())),
        (_, true) => Some(Some(a.to_owned())),
        _ => (!overlap(a, b)).then_some(None),
    }
}
