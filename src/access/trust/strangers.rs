//! Decides whether a trustee admits callers that have no tie to the organization.

use super::callers::{Callers, PRINCIPAL_ACCOUNT, PRINCIPAL_ARN};
use super::provider::{COGNITO, GITHUB_TENANT_LABELS, Tenancy, TenantInSubject, tenancy};
use super::trustee::Trustee;
use crate::access::iam::pattern::{is_exact, overlap};
use crate::access::iam::value_set::network;
use crate::model::Confidence;
use crate::parse::iam_policy::Condition;

const SOURCE_IP: &str = "aws:SourceIp";
/// Condition keys whose value a stranger cannot choose, and that start with their owner's ID.
/// `sts:ExternalId` is not among them, because AWS does not treat an external ID as a secret.
const ID_KEYS: [&str; 10] = [
    PRINCIPAL_ACCOUNT,
    "aws:userid",
    SOURCE_IP,
    "aws:SourceVpc",
    "aws:SourceVpce",
    "aws:VpceAccount",
    "aws:VpceOrgID",
    "aws:VpceOrgPaths",
    "aws:Ec2InstanceSourceVpc",
    "identitystore:UserId",
];
/// Condition keys that hold an ARN, whose account a stranger cannot choose.
const ARN_KEYS: [&str; 7] = [
    PRINCIPAL_ARN,
    "aws:SourceVpcArn",
    "codebuild:BuildArn",
    "codebuild:ProjectArn",
    "ec2:SourceInstanceArn",
    "lambda:SourceFunctionArn",
    "ssm:SourceInstanceArn",
];
/// A network with a shorter prefix than this is too large to have one owner.
const SHORTEST_PREFIX: u8 = 8;
/// The labels in the subjects of issuers other than GitHub that are followed by a tenant.
const TENANT_LABELS: [&str; 5] = ["project_path", "project_id", "organization", "org", "owner"];

impl Trustee {
    /// Returns how certain it is that strangers get in, or `None` if they do not.
    pub(super) fn admits_strangers(&self) -> Option<Confidence> {
        let mut is_presumed = false;
        let is_open = match &self.callers {
            Callers::Iam { account: None, .. } => {
                self.organizations().is_none() && !self.has_limiting_key()
            }
            Callers::Oidc { issuer, .. } if issuer == COGNITO && self.is_for_guests() => true,
            Callers::Oidc { issuer, subject } => tenancy(issuer).is_some_and(|tenancy| {
                is_presumed = tenancy.subject == TenantInSubject::Presumed && subject != "*";
                !tenancy.subject.is_pinned_by(subject)
                    && !self.pins_tenant(&tenancy)
                    && !self.has_limiting_key()
            }),
            _ => false,
        };
        let is_obstacle = |condition: &Condition| {
            !condition.holds_if_absent()
                && self
                    .callers
                    .claim(condition)
                    .is_none_or(|claim| claim != "aud" && claim != "amr")
        };
        is_open.then(|| {
            let is_in_doubt =
                is_presumed || !self.unless.is_empty() || self.requires.iter().any(is_obstacle);
            if is_in_doubt { Confidence::Medium } else { Confidence::High }
        })
    }

    /// Whether the trustee admits the guests of a Cognito identity pool. Anyone can be one, because
    /// a pool's ID is public.
    fn is_for_guests(&self) -> bool {
        self.requires.iter().any(|condition| {
            self.callers.claim(condition).is_some_and(|claim| claim == "amr")
                && condition.patterns().is_some_and(|patterns| {
                    patterns.iter().any(|pattern| overlap(pattern, "unauthenticated"))
                })
        })
    }

    /// Whether a condition requires specific owners for one of [`ID_KEYS`] or [`ARN_KEYS`].
    fn has_limiting_key(&self) -> bool {
        let is_among =
            |keys: &[&str], condition: &Condition| keys.iter().any(|key| condition.has_key(key));
        let is_narrow = |value: &String| {
            network(value).is_some_and(|network| network.prefix_len() >= SHORTEST_PREFIX)
        };
        let names_id = |condition: &Condition| {
            if condition.has_key(SOURCE_IP) && condition.operator == "IpAddress" {
                !condition.is_negated && condition.values.iter().all(is_narrow)
            } else {
                condition.allows_only(starts_exactly)
            }
        };
        let names_account = |condition: &Condition| {
            // In `*:iam::*:role/ci`, a wildcard spans fields, and the fifth is not the account.
            let is_account = |field: &str| is_exact(field) && !field.contains('/');
            condition.allows_only(|arn| {
                arn.splitn(6, ':').nth(5).is_some() && arn.split(':').nth(4).is_some_and(is_account)
            })
        };
        self.enforced(|condition| is_among(&ID_KEYS, condition)).any(names_id)
            || self.enforced(|condition| is_among(&ARN_KEYS, condition)).any(names_account)
    }

    /// Whether an undecided condition admits only specific tenants of a shared issuer.
    fn pins_tenant(&self, tenancy: &Tenancy) -> bool {
        let claim_of = |condition: &Condition| {
            self.callers.claim(condition).or_else(|| {
                let key = tenancy.has_session_tags.then(|| condition.key.to_lowercase())?;
                let tag = key.strip_prefix("aws:requesttag/")?;
                tenancy.claims.contains(&tag).then(|| tag.to_owned())
            })
        };
        let pins = |condition: &Condition| match claim_of(condition).as_deref() {
            Some("sub") => condition.allows_only(|subject| tenancy.subject.is_pinned_by(subject)),
            // The claims of these issuers are not known, so any but the audience may be the tenant.
            Some(claim) if tenancy.subject == TenantInSubject::Presumed => {
                claim != "aud" && condition.allows_only(starts_exactly)
            }
            Some(claim) if !tenancy.claims.contains(&claim) => false,
            // These start with text that all tenants share, such as a Region.
            Some("aud" | "app_id" | "id" | "user_id") => condition.allows_only(is_exact),
            Some("email") => condition.allows_only(is_private_address),
            Some(_) => condition.allows_only(starts_exactly),
            None => false,
        };
        let is_session_name = |condition: &Condition| {
            tenancy.subject == TenantInSubject::InSessionName
                && condition.has_key("sts:RoleSessionName")
        };
        // Every token has a subject, so `IfExists` does not weaken a condition on it.
        let mut on_subject =
            self.requires.iter().filter(|condition| self.callers.is_identity(condition));
        on_subject.any(pins)
            || self.enforced(|condition| claim_of(condition).is_some()).any(pins)
            || self.enforced(is_session_name).any(|condition| condition.allows_only(is_exact))
    }
}

impl TenantInSubject {
    /// Whether a subject pattern matches only one tenant. `repo:acme*` does not, because anyone can
    /// register `acme-2`.
    fn is_pinned_by(self, subject: &str) -> bool {
        match self {
            Self::InSessionName => false,
            _ if is_exact(subject) => true,
            Self::After(start) => subject.strip_prefix(start).is_some_and(starts_exactly),
            Self::Presumed => subject.split(':').take(2).all(starts_exactly),
            Self::Labelled => {
                let labels = subject.split(':').take_while(|part| is_exact(part));
                labels.zip(subject.split(':').skip(1)).any(|(label, value)| {
                    (GITHUB_TENANT_LABELS.contains(&label) || TENANT_LABELS.contains(&label))
                        && starts_exactly(value)
                })
            }
        }
    }
}

/// Whether the first name in the pattern has no wildcard. A name also ends at `@`, after which
/// GitHub puts an ID.
fn starts_exactly(pattern: &str) -> bool {
    pattern.split(['/', ':', '@']).next().is_some_and(is_exact)
}

/// Whether the pattern is one email address, or those of a domain where strangers cannot sign up.
fn is_private_address(pattern: &str) -> bool {
    let is_private =
        |domain| is_exact(domain) && !["gmail.com", "googlemail.com"].contains(&domain);
    is_exact(pattern) || pattern.rsplit_once('@').is_some_and(|(_, domain)| is_private(domain))
}
