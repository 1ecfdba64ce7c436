//! Account IDs, the ARNs of clusters, and the ARNs of IAM principals.

use std::fmt;
use std::str::FromStr;

/// Stores a type as the string that its `Display` writes and its `FromStr` reads.
macro_rules! stored_as_text {
    ($type:ident) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(text: D) -> Result<Self, D::Error> {
                String::deserialize(text)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string" })
            }
        }
    };
}

pub(crate) use stored_as_text;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub(crate) struct NameError {
    text: String,
    expected: &'static str,
}

impl NameError {
    fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.to_owned(), expected }
    }
}

/// An AWS account ID, which is written as twelve digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct AccountId(u64);

impl AccountId {
    /// No real account has this ID.
    pub(crate) const NONE: Self = Self(0);
}

impl FromStr for AccountId {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let twelve_digits = text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit());
        match text.parse() {
            Ok(number) if twelve_digits => Ok(Self(number)),
            _ => Err(NameError::new(text, "an account ID of 12 digits")),
        }
    }
}

impl fmt::Display for AccountId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012}", self.0)
    }
}

stored_as_text!(AccountId);

/// Whether the text is not empty, and has only ASCII letters, digits and the given punctuation.
pub(crate) fn is_label(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_partition(text: &str) -> bool {
    is_label(text, "-") && (text == "aws" || text.starts_with("aws-"))
}

/// The ARN of an EKS cluster. Parsing accepts only the characters that EKS allows, so each part is
/// safe to use in a path or a URL.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClusterArn {
    pub partition: String,
    pub account: AccountId,
    pub region: String,
    pub name: String,
}

impl ClusterArn {
    /// Returns `ACCOUNT/REGION/NAME`, for lists in which whole ARNs would be too long.
    pub(crate) fn short(&self) -> String {
        format!("{}/{}/{}", self.account, self.region, self.name)
    }

    /// Users name a cluster by its ARN or by its bare name.
    pub(crate) fn is_named(&self, name_or_arn: &str) -> bool {
        self.name == name_or_arn || name_or_arn.parse().is_ok_and(|arn: Self| arn == *self)
    }

    /// Finds the one candidate that has this name or ARN. It is an error if none or several do.
    pub(crate) fn select<'a>(
        candidates: impl IntoIterator<Item = &'a Self>,
        name_or_arn: &str,
    ) -> Result<&'a Self, SelectError> {
        let named: Vec<_> =
            candidates.into_iter().filter(|arn| arn.is_named(name_or_arn)).collect();
        match named.as_slice() {
            [one] => Ok(one),
            [] => Err(SelectError::Unknown(name_or_arn.to_owned())),
            several => Err(SelectError::Ambiguous {
                name: name_or_arn.to_owned(),
                arns: several.iter().map(ToString::to_string).collect(),
            }),
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum SelectError {
    #[error("no known cluster is named {0:?}; give the name or ARN of one that was scanned")]
    Unknown(String),
    #[error("several clusters are named {name:?}; give one of these ARNs: {}", arns.join(", "))]
    Ambiguous { name: String, arns: Vec<String> },
    #[error("no scanned account is under {0:?}; give the ID of a unit, and scan with --org")]
    UnknownUnit(String),
    #[error("account {0} was not scanned; check --account")]
    UnknownAccount(AccountId),
    #[error(
        "no cluster matches all of --cluster, --account, --tag and --ou; tags are case-sensitive"
    )]
    NoneLeft,
    #[error("{0}")]
    BadPattern(String),
}

impl FromStr for ClusterArn {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        if let ["arn", partition, "eks", region, account, resource] =
            text.splitn(6, ':').collect::<Vec<_>>()[..]
            && let Some(name) = resource.strip_prefix("cluster/")
            && let Ok(account) = account.parse()
            && is_partition(partition)
            && is_label(region, "-")
            && is_label(name, "-_")
        {
            return Ok(Self {
                partition: partition.into(),
                account,
                region: region.into(),
                name: name.into(),
            });
        }
        Err(NameError::new(text, "a cluster ARN (arn:PARTITION:eks:REGION:ACCOUNT:cluster/NAME)"))
    }
}

impl fmt::Display for ClusterArn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { partition, account, region, name } = self;
        write!(f, "arn:{partition}:eks:{region}:{account}:cluster/{name}")
    }
}

stored_as_text!(ClusterArn);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum PrincipalKind {
    Role,
    User,
    Root,
    FederatedUser,
}

const IDENTITY_CENTER_PATH: &str = "aws-reserved/sso.amazonaws.com/";

/// An IAM identity that can call a cluster. It keeps the case and path with which its source wrote
/// the name, so use [`Self::key`] to tell whether two are the same identity.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Principal {
    pub partition: String,
    pub account: AccountId,
    pub kind: PrincipalKind,
    /// The IAM path without its leading slash, such as `platform/ci/`. It is empty for the root
    /// path.
    pub path: String,
    pub name: String,
}

impl Principal {
    /// Returns the role or user behind a caller's ARN. The ARN of an assumed-role session does not
    /// show the role's path, so such a role comes back without one.
    pub(crate) fn of_caller(arn: &str) -> Option<Self> {
        let Some((head, rest)) = arn.split_once(":assumed-role/") else { return arn.parse().ok() };
        let (name, _session) = rest.split_once('/')?;
        format!("{}:role/{name}", head.replacen(":sts:", ":iam:", 1)).parse().ok()
    }

    /// Returns a role named `*`, which stands for every caller from an account in `mapAccounts`.
    pub(crate) fn anyone_in(partition: &str, account: AccountId) -> Self {
        Self {
            partition: partition.to_owned(),
            account,
            kind: PrincipalKind::Role,
            path: String::new(),
            name: "*".to_owned(),
        }
    }

    /// Returns a key that is the same for every spelling of this principal's ARN.
    pub(crate) fn key(&self) -> PrincipalKey {
        PrincipalKey(self.as_caller().to_string().to_ascii_lowercase())
    }

    /// Returns the ARN that the authenticator sees. STS drops a role's path, but not a user's.
    pub(crate) fn as_caller(&self) -> Self {
        match self.kind {
            PrincipalKind::Role => Self { path: String::new(), ..self.clone() },
            _ => self.clone(),
        }
    }

    /// Also checks the name, because aws-auth lists a service-linked role without its path.
    pub(crate) fn is_service_linked(&self) -> bool {
        self.kind == PrincipalKind::Role
            && (self.has_service_path()
                || self.name.to_ascii_lowercase().starts_with("awsservicerolefor"))
    }

    pub(crate) fn has_service_path(&self) -> bool {
        self.path.starts_with("aws-service-role/")
    }

    /// Whether the name looks like one that Karpenter's CloudFormation template, eksctl or the
    /// usual Terraform module gives to Karpenter's node role. A name that also has "nodegroup" does
    /// not count, because the node group that runs the controller is often named after Karpenter
    /// too.
    pub(crate) fn is_named_for_karpenter(&self) -> bool {
        let name = self.name.to_ascii_lowercase().replace(['-', '_'], "");
        self.kind == PrincipalKind::Role
            && name.contains("karpenter")
            && !name.contains("nodegroup")
    }

    /// Identity Center names a role `AWSReservedSSO_<permission set>_<random suffix>`.
    pub(crate) fn permission_set(&self) -> Option<&str> {
        let (prefix, rest) = self.name.split_once('_')?;
        let (set, _) = rest.rsplit_once('_')?;
        prefix.eq_ignore_ascii_case("AWSReservedSSO").then_some(set)
    }

    /// Only Identity Center can create a role under this path.
    pub(crate) fn is_of_identity_center(&self) -> bool {
        self.path.starts_with(IDENTITY_CENTER_PATH) && self.permission_set().is_some()
    }

    /// Returns the Region of the Identity Center instance that created this role. The role's path
    /// names the Region, unless that is us-east-1.
    pub(crate) fn identity_center_region(&self) -> Option<&str> {
        match self.path.strip_prefix(IDENTITY_CENTER_PATH)?.trim_end_matches('/') {
            "" => (self.partition == "aws").then_some("us-east-1"),
            region => is_label(region, "-").then_some(region),
        }
    }

    /// Returns the username that EKS gives to an access entry that was created without one.
    pub(crate) fn default_username(&self) -> String {
        let Self { partition, account, name, .. } = self;
        match self.kind {
            PrincipalKind::Role => {
                format!("arn:{partition}:sts::{account}:assumed-role/{name}/{{{{SessionName}}}}")
            }
            _ => self.to_string(),
        }
    }

    /// Returns a name that is short enough for a sentence, such as `role/deployer`.
    pub(crate) fn short(&self) -> String {
        match self.kind {
            PrincipalKind::Role => format!("role/{}", self.name),
            PrincipalKind::User => format!("user/{}", self.name),
            PrincipalKind::FederatedUser => format!("federated-user/{}", self.name),
            PrincipalKind::Root => format!("the root user of {}", self.account),
        }
    }

    fn read(text: &str) -> Option<Self> {
        // The authenticator compares whole ARNs in lower case, so fixed words such as `arn` and
        // `role` may be written in any case.
        let [arn, partition, service, "", account, resource] =
            text.splitn(6, ':').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (word, rest) = resource.split_once('/').unwrap_or((resource, ""));
        let kind = match (&*service.to_ascii_lowercase(), &*word.to_ascii_lowercase()) {
            ("iam", "role") => PrincipalKind::Role,
            ("iam", "user") => PrincipalKind::User,
            ("iam", "root") if word == resource => PrincipalKind::Root,
            ("sts", "federated-user") if !rest.contains('/') => PrincipalKind::FederatedUser,
            _ => return None,
        };
        let (path, name) = rest.split_at(rest.rfind('/').map_or(0, |slash| slash + 1));
        let partition = partition.to_ascii_lowercase();
        let valid = arn.eq_ignore_ascii_case("arn")
            && is_partition(&partition)
            && path.bytes().all(|byte| byte.is_ascii_graphic())
            && (kind == PrincipalKind::Root || is_label(name, "+=,.@_-"));
        let account = account.parse().ok()?;
        valid.then_some(Self { partition, account, kind, path: path.into(), name: name.into() })
    }
}

impl FromStr for Principal {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        Self::read(text).ok_or_else(|| NameError::new(text, "the ARN of an IAM role or user"))
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { partition, account, kind, path, name } = self;
        match kind {
            PrincipalKind::Role => write!(f, "arn:{partition}:iam::{account}:role/{path}{name}"),
            PrincipalKind::User => write!(f, "arn:{partition}:iam::{account}:user/{path}{name}"),
            PrincipalKind::Root => write!(f, "arn:{partition}:iam::{account}:root"),
            PrincipalKind::FederatedUser => {
                write!(f, "arn:{partition}:sts::{account}:federated-user/{name}")
            }
        }
    }
}

stored_as_text!(Principal);

/// A principal's ARN in lower case and without a role's path.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub(crate) struct PrincipalKey(String);

impl PrincipalKey {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

/// Whether a word looks like the suffix with which Terraform, CloudFormation or eksctl end a name.
pub(crate) fn is_generated_suffix(word: &str) -> bool {
    word.len() >= 8 && word.bytes().filter(u8::is_ascii_digit).count() >= 2
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(arn: &str) -> PrincipalKey {
        arn.parse::<Principal>().unwrap().key()
    }

    #[test]
    fn spellings_of_one_role_share_a_key() {
        let plain = key("arn:aws:iam::111122223333:role/Deployer");
        assert_eq!(plain, key("ARN:AWS:IAM::111122223333:ROLE/ci/team/deployer"));
        assert_ne!(plain, key("arn:aws:iam::444455556666:role/Deployer"));
        assert_ne!(plain, key("arn:aws-cn:iam::111122223333:role/Deployer"));
        assert_ne!(plain, key("arn:aws:iam::111122223333:user/Deployer"));
    }

    #[test]
    fn a_user_keeps_its_path() {
        assert_ne!(
            key("arn:aws:iam::111122223333:user/ci/bot"),
            key("arn:aws:iam::111122223333:user/bot")
        );
    }

    #[test]
    fn an_arn_that_no_caller_can_have_is_not_a_principal() {
        for arn in [
            "arn:aws:iam::111122223333:group/builders",
            "arn:aws:iam::111122223333:role/",
            "arn:aws:iam::111122223333:role/Admin_*",
            "arn:aws:iam::111122223333:root/x",
            "arn:aws:iam:eu-west-1:111122223333:role/a",
            "arn:aws:iam::+11122223333:role/a",
            "arn:aws:sts::111122223333:assumed-role/a/b",
        ] {
            assert!(arn.parse::<Principal>().is_err(), "{arn}");
        }
    }

    #[test]
    fn arns_print_as_they_were_read() {
        for arn in ["arn:aws-us-gov:iam::011122223333:role/a/b/C", "arn:aws:iam::111122223333:root"]
        {
            assert_eq!(arn.parse::<Principal>().unwrap().to_string(), arn);
        }
        assert!("arn:aws:eks:eu-west-1:111122223333:cluster/../x".parse::<ClusterArn>().is_err());
    }
}
