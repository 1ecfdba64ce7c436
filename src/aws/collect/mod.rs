//! All reads of AWS and Kubernetes. What cannot be read becomes an `Unread`, never an error.

mod account;
mod cloudtrail;
mod cluster;
mod cluster_log;
mod context;
mod credentials;
mod doctor;
mod eks;
mod endpoint;
mod iam;
mod identity_center;
mod kubernetes;
mod logs;
mod organization;
mod probe;
mod regions;
mod scan;
mod session;
mod watch;

use std::sync::Arc;

use aws_config::{Region, SdkConfig};
use aws_sdk_sts::primitives::DateTime;
use jiff::Timestamp;

pub(crate) use context::{PreviousRead, PreviousScan, Progress};
pub(crate) use doctor::Check;
pub(crate) use kubernetes::RelayEndpoints;

use crate::aws::call::{DEFAULT_REGION, Sdk};
use crate::model::{AccountId, Cause, ClusterArn, Partition, Reading, Scope, Unread};
use kubernetes::Contexts;
use session::Sessions;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CollectError {
    #[error("cannot use AWS: {0}")]
    Credentials(Unread),
    #[error(transparent)]
    Kubeconfig(Unread),
}

pub(crate) struct Collector {
    scope: Arc<Scope>,
    sessions: Arc<Sessions>,
    contexts: Arc<Contexts>,
    trail: cloudtrail::TrailCache,
}

impl Collector {
    /// Finds out whose credentials these are.
    pub(crate) async fn connect(sdk: &Sdk, scope: Scope) -> Result<Self, CollectError> {
        let contexts = Contexts::load(&scope).await.map_err(CollectError::Kubeconfig)?;
        let scope = Arc::new(scope);
        let config = sdk.config.to_builder().region(home_region(&sdk.config, &scope)).build();
        let sessions = Sessions::open(&config, sdk.retry, Arc::clone(&scope)).await;
        Ok(Self {
            scope,
            sessions: Arc::new(sessions.map_err(CollectError::Credentials)?),
            contexts: Arc::new(contexts),
            trail: cloudtrail::TrailCache::default(),
        })
    }

    /// The same credentials and rate limits, for just these clusters. Given ARNs alone, a scan
    /// looks only in their accounts and Regions.
    pub(crate) fn narrowed_to<'a>(self, arns: impl IntoIterator<Item = &'a ClusterArn>) -> Self {
        let clusters = arns.into_iter().map(ToString::to_string).collect();
        let scope = Scope::clone(&self.scope);
        let scope = Scope { accounts: Vec::new(), regions: Vec::new(), clusters, ..scope };
        Self { scope: Arc::new(scope), ..self }
    }

    pub(crate) fn has_scope(&self, scope: &Scope) -> bool {
        *self.scope == *scope
    }

    /// The next call in that account assumes the member role again.
    pub(crate) fn forget_session(&self, account: AccountId) {
        self.sessions.forget(account);
    }

    /// After a scan: an error if a kubeconfig or a context was given, and led to no cluster of it.
    pub(crate) fn check_contexts(&self) -> Result<(), CollectError> {
        self.contexts.check_used().map_err(CollectError::Kubeconfig)
    }

    /// The partition and account of the auditor's own credentials.
    pub(crate) fn identity(&self) -> (&str, AccountId) {
        (&self.sessions.partition, self.sessions.own_account)
    }
}

/// The SDK's Region, unless the scan is of another partition, where that Region does not exist.
fn home_region(sdk: &SdkConfig, scope: &Scope) -> Region {
    let configured = sdk.region().map_or(DEFAULT_REGION, Region::as_ref);
    let foreign = |region: &&str| Partition::of_region(region) != Partition::of_region(configured);
    let asked = scope.regions.first().map(String::as_str);
    Region::new(asked.filter(foreign).unwrap_or(configured).to_owned())
}

/// `at` is when the read began, since a change during it may have been missed.
fn reading<T>(at: Timestamp, outcome: Result<T, impl Into<Unread>>) -> Reading<T> {
    match outcome {
        Ok(value) => Reading::Read { at, value },
        Err(why) => Reading::Unread(why.into()),
    }
}

/// A reading, with the time at which its calls ended.
async fn timed<T>(read: impl Future<Output = Result<T, Unread>>) -> (Reading<T>, Timestamp) {
    (reading(Timestamp::now(), read.await), Timestamp::now())
}

fn skipped<T>(source: &str) -> Reading<T> {
    Reading::Unread(Unread::new(
        Cause::Skipped,
        format!("the settings skip {source}"),
        format!("Take {source} out of the `skip` setting to run the rules that need it."),
    ))
}

fn timestamp(time: DateTime) -> Option<Timestamp> {
    Timestamp::from_millisecond(time.to_millis().ok()?).ok()
}
