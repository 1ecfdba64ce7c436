//! Sets up the collector, which the rest of the program uses to read AWS and Kubernetes.

use std::sync::Arc;

use aws_config::{Region, SdkConfig};

use super::cloudtrail::TrailCache;
use super::iam::AwsPolicies;
use super::kubernetes::Contexts;
use super::session::Sessions;
use crate::aws::call::{DEFAULT_REGION, Sdk};
use crate::model::{AccountId, ClusterArn, Partition, Scope, Unread};

#[derive(Debug, thiserror::Error)]
pub(crate) enum CollectError {
    #[error("cannot use AWS: {0}")]
    Credentials(Unread),
    #[error(transparent)]
    Kubeconfig(Unread),
}

/// The entry point for every read. It holds the settings, credentials and rate limits of a run.
/// The other files of this folder add its methods, such as `plan`, `scan` and `watch`.
pub(crate) struct Collector {
    pub(super) scope: Arc<Scope>,
    pub(super) sessions: Arc<Sessions>,
    pub(super) contexts: Arc<Contexts>,
    pub(super) trail: TrailCache,
    pub(super) aws_policies: Arc<AwsPolicies>,
}

impl Collector {
    /// Loads the kubeconfig, if the settings name one, and asks STS whose credentials these are.
    pub(crate) async fn connect(sdk: &Sdk, scope: Scope) -> Result<Self, CollectError> {
        let contexts = Contexts::load(&scope).await.map_err(CollectError::Kubeconfig)?;
        let scope = Arc::new(scope);
        let config = sdk.config.to_builder().region(home_region(&sdk.config, &scope)).build();
        let sessions = Sessions::open(&config, sdk.retry, Arc::clone(&scope)).await;
        Ok(Self {
            scope,
            sessions: Arc::new(sessions.map_err(CollectError::Credentials)?),
            contexts: Arc::new(contexts),
            trail: TrailCache::default(),
            aws_policies: Arc::default(),
        })
    }

    /// Limits the collector to these clusters, and keeps its credentials and rate limits. A scan
    /// then looks only in the clusters' own accounts and Regions.
    pub(crate) fn narrowed_to<'a>(self, arns: impl IntoIterator<Item = &'a ClusterArn>) -> Self {
        let clusters = arns.into_iter().map(ToString::to_string).collect();
        let scope = Scope::clone(&self.scope);
        let scope = Scope { accounts: Vec::new(), regions: Vec::new(), clusters, ..scope };
        Self { scope: Arc::new(scope), ..self }
    }

    pub(crate) fn has_scope(&self, scope: &Scope) -> bool {
        *self.scope == *scope
    }

    /// Drops the account's credentials, so that the next call there assumes the member role again.
    pub(crate) fn forget_session(&self, account: AccountId) {
        self.sessions.forget(account);
    }

    /// Fails if the settings name a kubeconfig or a context, and the scan used no context. Call
    /// this after a scan.
    pub(crate) fn check_contexts(&self) -> Result<(), CollectError> {
        self.contexts.check_used().map_err(CollectError::Kubeconfig)
    }

    /// Returns the partition and account of the auditor's own credentials.
    pub(crate) fn identity(&self) -> (&str, AccountId) {
        (&self.sessions.partition, self.sessions.own_account)
    }
}

/// Returns the Region for calls to global services. That is the SDK's Region, unless the first
/// Region to scan is in another partition, where the SDK's Region does not exist.
fn home_region(sdk: &SdkConfig, scope: &Scope) -> Region {
    let configured = sdk.region().map_or(DEFAULT_REGION, Region::as_ref);
    let foreign = |region: &&str| Partition::of_region(region) != Partition::of_region(configured);
    let asked = scope.regions.first().map(String::as_str);
    Region::new(asked.filter(foreign).unwrap_or(configured).to_owned())
}
