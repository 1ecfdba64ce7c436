//! What a scan covers, and its rate limits.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use jiff::SignedDuration;

use crate::model::{AccountId, ClusterArn, ClusterFilter, word_enum};

/// If a call takes 50 ms, this many calls at once keep two cores busy. They also leave most of
/// Lambda's 1,024 file descriptors free.
pub(crate) const DEFAULT_CONCURRENCY: NonZeroUsize = NonZeroUsize::new(192).unwrap();
/// The rate is cautious, because EKS publishes no rate limits and nodes fail to join when
/// `DescribeCluster` is throttled.
pub(crate) const DEFAULT_EKS_RATE: NonZeroU32 = NonZeroU32::new(20).unwrap();
/// This burst is large enough to read an ordinary cluster without a pause.
pub(crate) const DEFAULT_EKS_BURST: NonZeroU32 = NonZeroU32::new(40).unwrap();

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Scope {
    /// Whether to scan the organization's active accounts. If `accounts` is set too, only those are
    /// scanned.
    pub org: bool,
    /// If this is empty and `org` is off, the scan covers the caller's own account.
    pub accounts: Vec<AccountId>,
    /// An empty list means each account's enabled Regions.
    pub regions: Vec<String>,
    /// The names or ARNs of the clusters to scan. An empty list means every cluster.
    pub clusters: Vec<String>,
    pub role_name: String,
    pub external_id: Option<String>,
    pub skip: Vec<OptionalSource>,
    pub private_endpoints: PrivateEndpoints,
    /// A kubeconfig is read only if `kubeconfig` or `context` is set.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The account that administers Identity Center. If this is `None`, Identity Center is not
    /// read.
    pub identity_center: Option<AccountId>,
    /// How long access must go without a sign-in to count as unused. If this is `None`, sign-ins
    /// are not read.
    pub unused_after: Option<SignedDuration>,
    /// The most AWS calls that may be in flight at once.
    pub concurrency: NonZeroUsize,
    /// The most EKS calls a second in each account and Region.
    pub eks_rate: NonZeroU32,
    /// The most EKS calls that each account and Region may get in one burst.
    pub eks_burst: NonZeroU32,
}

impl Scope {
    /// Selects the clusters that `accounts`, `regions` and `clusters` allow.
    pub(crate) fn filter(&self) -> ClusterFilter {
        ClusterFilter::of_scan(&self.accounts, &self.regions, &self.clusters)
    }

    /// Whether a scan with this scope reads the cluster, if it runs in `own_account`.
    pub(crate) fn covers(&self, cluster: &ClusterArn, own_account: AccountId) -> bool {
        // A scan reaches another account only through `--org`, `--account` or a cluster's ARN.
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
        /// The control plane's audit log, which gives copies of aws-auth and the authors of
        /// changes.
        AuditLog,
        Cloudtrail,
    }
}

word_enum! { "kebab-case",
    /// What to do about a cluster whose public endpoint is off.
    pub(crate) enum PrivateEndpoints {
        Try,
        /// Do not try to connect. This suits a scan that runs outside every VPC.
        Skip,
        /// Use the relay in the cluster's VPC. If the VPC has no relay, behave like `try`.
        Relay,
    }
}
