//! The way into each account, and the rate limits that apply there.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::call::{Lane, Pace};
use super::failure::required;
use super::keys::{Issuer, Keys, MemberRole};
use super::retry::{DEFAULT_ATTEMPTS, Patience};
use super::sdk::DEFAULT_REGION;
use crate::model::{AccountId, Partition, Scope, Unread};

/// The APIs that have a rate limit in each account and Region.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Api {
    Eks,
    Organizations,
    Logs,
    CloudTrail,
}

impl Api {
    fn pace(self, scope: &Scope) -> Pace {
        let per_second = match self {
            Self::Eks => return Pace::new(scope.eks_rate, scope.eks_burst),
            Self::Organizations => const { NonZeroU32::new(8).unwrap() },
            // The quota of the slowest Regions. Elsewhere it leaves room for other readers.
            Self::Logs => const { NonZeroU32::new(5).unwrap() },
            Self::CloudTrail => const { NonZeroU32::new(2).unwrap() },
        };
        // Logs and CloudTrail document no burst.
        let burst = if self == Self::Organizations { per_second } else { NonZeroU32::MIN };
        Pace::new(per_second, burst)
    }
}

pub(super) struct Sessions {
    pub partition: String,
    pub own_account: AccountId,
    /// Signs as the auditor itself.
    sdk: SdkConfig,
    scope: Arc<Scope>,
    lane: Lane,
    keys: Mutex<HashMap<AccountId, Keys>>,
    paces: Arc<Paces>,
}

type Paces = Mutex<HashMap<(AccountId, String, Api), Arc<Pace>>>;

impl Sessions {
    pub(super) async fn open(sdk: &SdkConfig, scope: Arc<Scope>) -> Result<Self, Unread> {
        let attempts = sdk.retry_config().map_or(DEFAULT_ATTEMPTS, RetryConfig::max_attempts);
        let slots = Arc::new(Semaphore::new(scope.concurrency.get().min(Semaphore::MAX_PERMITS)));
        let lane = Lane { patience: Patience { attempts, deadline: None }, slots, pace: None };
        let own = Keys::new(Issuer::Environment(sdk.credentials_provider()));
        own.current().await?;
        let sdk = sdk
            .to_builder()
            .credentials_provider(SharedCredentialsProvider::new(own.clone()))
            .identity_cache(IdentityCache::no_cache())
            .retry_config(RetryConfig::disabled())
            // No reply is streamed, so the attempt's timeout already covers a stall.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build();
        let sts = aws_sdk_sts::Client::new(&sdk);
        let (partition, own_account) = lane
            .call(
                "sts:GetCallerIdentity",
                || sts.get_caller_identity().send(),
                |caller| {
                    let partition = required(caller.arn().and_then(|arn| arn.split(':').nth(1)))?;
                    let account = required(caller.account().and_then(|id| id.parse().ok()))?;
                    Ok((partition.to_owned(), account))
                },
            )
            .await?;
        let keys = Mutex::new(HashMap::from([(own_account, own)]));
        Ok(Self { partition, own_account, sdk, scope, lane, keys, paces: Arc::default() })
    }

    pub(super) fn patience(&self, deadline: Option<Instant>) -> Patience {
        Patience { deadline, ..self.lane.patience }
    }

    pub(super) fn role_arn(&self, account: AccountId) -> String {
        format!("arn:{}:iam::{account}:role/{}", self.partition, self.scope.role_name)
    }

    /// Assumes the member role, unless an earlier session is still good or the account is our own.
    pub(super) async fn enter(
        &self,
        account: AccountId,
        patience: Patience,
    ) -> Result<Session, Unread> {
        let member_role = || {
            Keys::new(Issuer::Role(Box::new(MemberRole {
                sdk: self.sdk.clone(),
                arn: self.role_arn(account),
                external_id: self.scope.external_id.clone(),
                // A renewal runs inside a call that holds a slot, so it must not wait for one.
                lane: Lane { slots: Arc::new(Semaphore::new(1)), ..self.lane.clone() },
            })))
        };
        let keys = {
            let mut all = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
            all.entry(account).or_insert_with(member_role).clone()
        };
        let slot_and_keys = async {
            let _slot = self.lane.slots.acquire().await;
            Box::pin(keys.current()).await
        };
        patience.in_time(slot_and_keys).await.map_err(|late| late.explain("sts:AssumeRole"))??;
        let provider = SharedCredentialsProvider::new(keys.clone());
        Ok(Session {
            account,
            is_own: account == self.own_account,
            sdk: self.sdk.to_builder().credentials_provider(provider).build(),
            lane: Lane { patience, ..self.lane.clone() },
            keys,
            scope: Arc::clone(&self.scope),
            paces: Arc::clone(&self.paces),
        })
    }
}

/// The way into one account, for one run.
pub(super) struct Session {
    pub account: AccountId,
    pub is_own: bool,
    /// For global services.
    pub sdk: SdkConfig,
    /// For APIs with no rate limit of ours.
    pub lane: Lane,
    keys: Keys,
    scope: Arc<Scope>,
    paces: Arc<Paces>,
}

impl Session {
    pub(super) async fn credentials(&self) -> Result<Credentials, Unread> {
        let credentials = self.lane.patience.in_time(Box::pin(self.keys.current())).await;
        credentials.map_err(|late| late.explain("sts:AssumeRole"))?
    }

    pub(super) fn partition(&self) -> &'static Partition {
        Partition::of_region(self.sdk.region().map_or(DEFAULT_REGION, Region::as_ref))
    }

    pub(super) fn sdk_in(&self, region: &str) -> SdkConfig {
        self.sdk.to_builder().region(Region::new(region.to_owned())).build()
    }

    pub(super) fn paced(&self, api: Api, region: &str) -> Lane {
        let mut paces = self.paces.lock().unwrap_or_else(PoisonError::into_inner);
        let pace = paces.entry((self.account, region.to_owned(), api));
        let pace = pace.or_insert_with(|| Arc::new(api.pace(&self.scope)));
        Lane { pace: Some(Arc::clone(pace)), ..self.lane.clone() }
    }
}
