//! Keeps the credentials for each account, and the rate limits that apply there.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};

use aws_config::identity::IdentityCache;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use tokio::time::Instant;

use super::credentials::{CredentialCache, CredentialSource, MemberRole};
use crate::aws::call::{Caller, DEFAULT_REGION, RateLimit, RetryPolicy, required};
use crate::model::{AccountId, Partition, Principal, Scope, Unread};

/// The APIs that have a fixed rate limit in each account and Region.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Api {
    /// Organizations' list of accounts. Its other calls have lower quotas.
    Organizations,
    OrganizationRoots,
    UnitLists,
    PolicyLists,
    PolicyDocuments,
    Logs,
    CloudTrail,
    IdentityCenter,
    IdentityStore,
}

impl Api {
    fn rate_limit(self) -> RateLimit {
        let per_second = match self {
            Self::Organizations => const { NonZeroU32::new(8).unwrap() },
            Self::OrganizationRoots => NonZeroU32::MIN,
            // For logs, this is the quota in the slowest Regions. Elsewhere it leaves room for
            // others.
            Self::Logs | Self::UnitLists | Self::PolicyLists => {
                const { NonZeroU32::new(5).unwrap() }
            }
            Self::CloudTrail | Self::PolicyDocuments => const { NonZeroU32::new(2).unwrap() },
            // The quota is 20, and provisioning and the console use it too.
            Self::IdentityCenter | Self::IdentityStore => const { NonZeroU32::new(15).unwrap() },
        };
        // Only Organizations documents a burst.
        let has_burst = matches!(
            self,
            Self::Organizations | Self::UnitLists | Self::PolicyLists | Self::PolicyDocuments
        );
        let burst = if has_burst { per_second } else { NonZeroU32::MIN };
        RateLimit::new(per_second, burst)
    }
}

/// The auditor's own identity, and the credentials of every account that it has entered.
pub(super) struct Sessions {
    pub partition: String,
    pub own_account: AccountId,
    /// The role or user that the auditor runs as.
    pub own_principal: Option<Principal>,
    /// This config signs with the auditor's own credentials.
    sdk: SdkConfig,
    scope: Arc<Scope>,
    caller: Caller,
    credentials: Mutex<HashMap<AccountId, CredentialCache>>,
    rate_limits: Arc<RateLimits>,
}

type RateLimits = Mutex<HashMap<(AccountId, String, Api), Arc<RateLimit>>>;

impl Sessions {
    pub(super) async fn open(
        sdk: &SdkConfig,
        retry: RetryPolicy,
        scope: Arc<Scope>,
    ) -> Result<Self, Unread> {
        let caller = Caller::new(retry, scope.concurrency.get());
        let own = CredentialCache::new(CredentialSource::Environment(sdk.credentials_provider()));
        own.current().await?;
        let sdk = sdk
            .to_builder()
            .credentials_provider(SharedCredentialsProvider::new(own.clone()))
            .identity_cache(IdentityCache::no_cache())
            // No reply is streamed, so the attempt's timeout already covers a stall.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build();
        let sts = aws_sdk_sts::Client::new(&sdk);
        let (partition, own_account, own_principal) = caller
            .call(
                "sts:GetCallerIdentity",
                || sts.get_caller_identity().send(),
                |reply| {
                    let partition = required(reply.arn().and_then(|arn| arn.split(':').nth(1)))?;
                    let account = required(reply.account().and_then(|id| id.parse().ok()))?;
                    Ok((partition.to_owned(), account, reply.arn().and_then(Principal::of_caller)))
                },
            )
            .await?;
        let credentials = Mutex::new(HashMap::from([(own_account, own)]));
        Ok(Self {
            partition,
            own_account,
            own_principal,
            sdk,
            scope,
            caller,
            credentials,
            rate_limits: Arc::default(),
        })
    }

    pub(super) fn retry_until(&self, deadline: Option<Instant>) -> RetryPolicy {
        RetryPolicy { deadline, ..self.caller.retry }
    }

    pub(super) fn role_arn(&self, account: AccountId) -> String {
        format!("arn:{}:iam::{account}:role/{}", self.partition, self.scope.role_name)
    }

    pub(super) fn forget(&self, account: AccountId) {
        if account != self.own_account {
            self.credentials.lock().unwrap_or_else(PoisonError::into_inner).remove(&account);
        }
    }

    /// Returns a session in the account. Assumes the member role, unless the account is the
    /// auditor's own or earlier credentials are still valid.
    pub(super) async fn enter(
        &self,
        account: AccountId,
        retry: RetryPolicy,
    ) -> Result<Session, Unread> {
        let member_role = || {
            CredentialCache::new(CredentialSource::Role(Box::new(MemberRole {
                sdk: self.sdk.clone(),
                arn: self.role_arn(account),
                external_id: self.scope.external_id.clone(),
                // A renewal runs inside a call that holds a slot, so it must not wait for one.
                caller: Caller::new(self.caller.retry, 1),
            })))
        };
        let credentials = {
            let mut all = self.credentials.lock().unwrap_or_else(PoisonError::into_inner);
            all.entry(account).or_insert_with(member_role).clone()
        };
        let assume = async {
            let _slot = self.caller.slots.acquire().await;
            Box::pin(credentials.current()).await
        };
        retry.in_time(assume).await.map_err(|late| late.explain("sts:AssumeRole"))??;
        let provider = SharedCredentialsProvider::new(credentials.clone());
        Ok(Session {
            account,
            is_own: account == self.own_account,
            principal: if account == self.own_account {
                self.own_principal.clone()
            } else {
                self.role_arn(account).parse().ok()
            },
            sdk: self.sdk.to_builder().credentials_provider(provider).build(),
            caller: Caller { retry, ..self.caller.clone() },
            credentials,
            scope: Arc::clone(&self.scope),
            rate_limits: Arc::clone(&self.rate_limits),
        })
    }
}

/// The credentials and limits for one account, for one run.
pub(super) struct Session {
    pub account: AccountId,
    pub is_own: bool,
    pub principal: Option<Principal>,
    /// The config for global services. [`Self::sdk_in`] gives the config for one Region.
    pub sdk: SdkConfig,
    /// The caller for APIs on which the auditor sets no rate limit.
    pub caller: Caller,
    credentials: CredentialCache,
    scope: Arc<Scope>,
    rate_limits: Arc<RateLimits>,
}

impl Session {
    pub(super) async fn credentials(&self) -> Result<Credentials, Unread> {
        let credentials = self.caller.retry.in_time(Box::pin(self.credentials.current())).await;
        credentials.map_err(|late| late.explain("sts:AssumeRole"))?
    }

    pub(super) fn partition(&self) -> &'static Partition {
        Partition::of_region(self.sdk.region().map_or(DEFAULT_REGION, Region::as_ref))
    }

    pub(super) fn sdk_in(&self, region: &str) -> SdkConfig {
        self.sdk.to_builder().region(Region::new(region.to_owned())).build()
    }

    /// Returns a caller that all of a scan's EKS calls to one Region must share. Unlike the other
    /// rate limits, this one is dropped with its caller, because a fleet needs one for every Region
    /// of every account.
    pub(super) fn eks_caller(&self) -> Caller {
        let rate_limit = RateLimit::new(self.scope.eks_rate, self.scope.eks_burst);
        Caller { rate_limit: Some(Arc::new(rate_limit)), ..self.caller.clone() }
    }

    pub(super) fn rate_limited(&self, api: Api, region: &str) -> Caller {
        let mut rate_limits = self.rate_limits.lock().unwrap_or_else(PoisonError::into_inner);
        let rate_limit = rate_limits.entry((self.account, region.to_owned(), api));
        let rate_limit = rate_limit.or_insert_with(|| Arc::new(api.rate_limit()));
        Caller { rate_limit: Some(Arc::clone(rate_limit)), ..self.caller.clone() }
    }
}
