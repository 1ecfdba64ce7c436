//! What a scan covers, and its rate limits.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use jiff::SignedDuration;

use crate::model::{AccountId, ClusterArn, ClusterFilter, word_enum};

/// At 50 ms a call this keeps two cores busy, and leaves most of Lambda's 1,024 descriptors free.
pub(crate) const DEFAULT_CONCURRENCY: NonZeroUsize = NonZeroUsize::new(192).unwrap();
/// EKS publishes no rates, and nodes fail to join when `DescribeCluster` is throttled.
pub(crate) const DEFAULT_EKS_RATE: NonZeroU32 = NonZeroU32::new(20).unwrap();
/// Enough for an ordinary cluster to be read without a pause.
pub(crate) const DEFAULT_EKS_BURST: NonZeroU32 = NonZeroU32::new(40).unwrap();

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Scope {
    /// Every active account of the organization, narrowed by `accounts` if that is set.
    pub org: bool,
    /// With neither this nor `org`, the caller's own account.
    pub accounts: Vec<AccountId>,
    /// Empty for each account's enabled Regions.
    pub regions: Vec<String>,
    /// Names or ARNs. Empty for all.
    pub clusters: Vec<String>,
    pub role_name: String,
    pub external_id: Option<String>,
    pub skip: Vec<OptionalSource>,
    pub private_endpoints: PrivateEndpoints,
    /// With neither of these, no kubeconfig is read.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The account that administers Identity Center, if people are to be read.
    pub identity_center: Option<AccountId>,
    /// `None` leaves sign-ins unread.
    pub unused_after: Option<SignedDuration>,
    /// AWS calls in flight at once.
    pub concurrency: NonZeroUsize,
    /// EKS calls a second, and at once, in each account and Region.
    pub eks_rate: NonZeroU32,
    pub eks_burst: NonZeroU32,
}

impl Scope {
    /// Selects the clusters that `accounts`, `regions` and `clusters` allow.
    pub(crate) fn filter(&self) -> ClusterFilter {
        ClusterFilter::of_scan(&self.accounts, &self.regions, &self.clusters)
    }

    /// Whether a scan with this scope reads the cluster, if it runs in `own_account`.
    pub(crate) fn covers(&self, cluster: &ClusterArn, own_account: AccountId) -> bool {
        // A scan leaves its own account only for the organization, a listed account or an ARN.
        let reaches_account = cluster.account == own_account
            || self.org
            || !self.accounts.is_empty()
            || self.clusters.contains(&cluster.to_string());
        reaches_account && self.filter().matches(cluster)
    }
}

word_enum! { "kebab-case",
    pub(crate) enum OptionalSource {
        Rbac,
        Iam,
        /// The control-plane audit log, for copies of aws-auth and for attribution.
        AuditLog,
        Cloudtrail,
    }
}

word_enum! { "kebab-case",
    /// What to do about a cluster whose public endpoint is off.
    pub(crate) enum PrivateEndpoints {
        Try,
        /// For a scan that runs outside every VPC.
        Skip,
        /// Through the relay in the cluster's VPC, and without one as `try`.
        Relay,
    }
}
