//! The accounts, ARNs and paths that tests name.

pub(crate) const HUB: &str = "111111111111";
pub(crate) const MEMBER: &str = "222222222222";
pub(crate) const REGION: &str = "us-east-1";
/// The fake puts this wherever AWS or Kubernetes would put an ID that nobody reads.
pub(crate) const UUID: &str = "5ec6a7b2-0d1f-4c3e-9a58-7f2b41c0de99";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ClusterId {
    pub account: String,
    pub region: String,
    pub name: String,
}

impl ClusterId {
    pub(crate) fn new(account: &str, region: &str, name: &str) -> Self {
        Self { account: account.to_owned(), region: region.to_owned(), name: name.to_owned() }
    }

    pub(crate) fn partition(&self) -> &'static str {
        partition(&self.region)
    }

    pub(crate) fn arn(&self) -> String {
        format!(
            "arn:{}:eks:{}:{}:cluster/{}",
            self.partition(),
            self.region,
            self.account,
            self.name
        )
    }

    /// The ARN of a role in the cluster's account.
    pub(crate) fn role(&self, name: &str) -> String {
        format!("arn:{}:iam::{}:role/{name}", self.partition(), self.account)
    }
}

/// The ARN of a role in [`HUB`]. The name may start with a path.
pub(crate) fn role(name: &str) -> String {
    role_in(HUB, name)
}

pub(crate) fn role_in(account: &str, name: &str) -> String {
    format!("arn:aws:iam::{account}:role/{name}")
}

/// The ARN of a user in [`HUB`].
pub(crate) fn user(name: &str) -> String {
    format!("arn:aws:iam::{HUB}:user/{name}")
}

/// The absolute path of a file in the repository.
pub(crate) fn repo_path(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn principal_name(arn: &str) -> &str {
    arn.rsplit(['/', ':']).next().unwrap_or_default()
}

pub(crate) fn account_of(arn: &str) -> &str {
    arn.split(':').nth(4).unwrap_or_default()
}

pub(crate) fn partition(region: &str) -> &'static str {
    let prefixes = [
        ("cn-", "aws-cn"),
        ("us-gov-", "aws-us-gov"),
        ("eusc-", "aws-eusc"),
        ("us-iso-", "aws-iso"),
        ("us-isob-", "aws-iso-b"),
        ("eu-isoe-", "aws-iso-e"),
        ("us-isof-", "aws-iso-f"),
    ];
    prefixes.iter().find(|(prefix, _)| region.starts_with(prefix)).map_or("aws", |(_, name)| name)
}

pub(crate) fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}
