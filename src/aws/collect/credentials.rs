//! Loads and renews the auditor's own credentials, and those of the member role in each account.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_sdk_sts::error::DisplayErrorContext;
use aws_sdk_sts::operation::assume_role::AssumeRoleOutput;

use crate::aws::call::{ActionError, CallError, Caller, DEFAULT_REGION, required};
use crate::model::{Cause, Unread};

const SESSION_NAME: &str = "eks-access-auditor";
/// Credentials are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_mins(5);
/// A `credential_process` may ask a person for a second factor, which takes time.
const OWN_CREDENTIALS_TIMEOUT: Duration = Duration::from_mins(1);

/// Credentials that renew themselves.
///
/// The SDK's own cache is not enough. A cluster's token is signed outside the SDK, and a refused
/// role needs a better explanation than the SDK's error.
#[derive(Clone)]
pub(super) struct CredentialCache(Arc<Shared>);

struct Shared {
    source: CredentialSource,
    cached: tokio::sync::Mutex<Option<Cached>>,
}

struct Cached {
    credentials: Credentials,
    renew_at: Option<SystemTime>,
}

pub(super) enum CredentialSource {
    Environment(Option<SharedCredentialsProvider>),
    Role(Box<MemberRole>),
}

impl CredentialCache {
    pub(super) fn new(source: CredentialSource) -> Self {
        Self(Arc::new(Shared { source, cached: tokio::sync::Mutex::default() }))
    }

    pub(super) async fn current(&self) -> Result<Credentials, Unread> {
        let Shared { source, cached } = &*self.0;
        let mut cached = cached.lock().await;
        let now = SystemTime::now();
        let is_fresh = |cached: &&Cached| cached.renew_at.is_none_or(|time| now < time);
        if let Some(cached) = cached.as_ref().filter(is_fresh) {
            return Ok(cached.credentials.clone());
        }
        let credentials = match Box::pin(source.load()).await {
            Ok(credentials) => credentials,
            // The renewal failed, but the old credentials work until they expire.
            Err(why) => {
                let old = cached.take().map(|cached| cached.credentials);
                old.filter(|old| old.expiry().is_some_and(|end| now < end)).ok_or(why)?
            }
        };
        let renew_at = credentials.expiry().map(|end| {
            let life = end.duration_since(now).unwrap_or_default();
            now + life.saturating_sub(RENEWAL_MARGIN).max(life / 2)
        });
        *cached = Some(Cached { credentials: credentials.clone(), renew_at });
        Ok(credentials)
    }
}

impl std::fmt::Debug for CredentialCache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CredentialCache").finish_non_exhaustive()
    }
}

impl ProvideCredentials for CredentialCache {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.current().await.map_err(|why| CredentialsError::provider_error(why.cause))
        })
    }
}

impl CredentialSource {
    async fn load(&self) -> Result<Credentials, Unread> {
        let missing = || CallError::NoCredentials.explain("the first request");
        match self {
            Self::Role(role) => role.assume().await,
            Self::Environment(provider) => {
                let loading = provider.as_ref().ok_or_else(missing)?.provide_credentials();
                let loaded = tokio::time::timeout(OWN_CREDENTIALS_TIMEOUT, loading).await;
                loaded
                    .map_err(|_| missing())?
                    .map_err(|error| unusable_profile(&error).unwrap_or_else(missing))
            }
        }
    }
}

fn unusable_profile(error: &CredentialsError) -> Option<Unread> {
    let text = DisplayErrorContext(error).to_string();
    // The SDK reads the profiles that `aws login` writes only with a feature that this build lacks.
    let (cause, fix) = if text.contains("credentials-login") {
        (
            "the profile uses `aws login`, whose sessions this build cannot read",
            "Run `eval \"$(aws configure export-credentials --format env)\"` first, or make \
             `aws configure export-credentials --profile NAME` the credential_process of another \
             profile.",
        )
    } else if text.contains("was not defined") {
        (
            "the AWS config has no profile with the name that --profile, AWS_PROFILE or a \
             source_profile gives",
            "`aws configure list-profiles` lists them.",
        )
    } else {
        return None;
    };
    Some(Unread::new(Cause::Denied, cause, fix))
}

pub(super) struct MemberRole {
    /// This config signs with the auditor's own credentials.
    pub sdk: SdkConfig,
    pub arn: String,
    pub external_id: Option<String>,
    pub caller: Caller,
}

impl MemberRole {
    async fn assume(&self) -> Result<Credentials, Unread> {
        let mut outcome = self.assume_through(&self.sdk).await;
        // The member account may have deactivated STS in the auditor's Region. STS cannot be
        // deactivated in us-east-1.
        if outcome.as_ref().is_err_and(|error| error.code() == Some("RegionDisabledException"))
            && self.arn.starts_with("arn:aws:")
        {
            let fallback = self.sdk.to_builder().region(Region::new(DEFAULT_REGION)).build();
            outcome = self.assume_through(&fallback).await;
        }
        outcome.map_err(|error| self.explain(error))
    }

    async fn assume_through(&self, sdk: &SdkConfig) -> Result<Credentials, ActionError> {
        let request = aws_sdk_sts::Client::new(sdk)
            .assume_role()
            .role_arn(&self.arn)
            .role_session_name(SESSION_NAME)
            .set_external_id(self.external_id.clone());
        self.caller.call("sts:AssumeRole", || request.clone().send(), issued).await
    }

    fn explain(&self, error: ActionError) -> Unread {
        if !error.is_iam_denial() {
            return error.into();
        }
        // STS gives the same denial for every cause that the fix lists, so that nobody can probe
        // for role names.
        let external_id = match self.external_id {
            Some(_) => "that --external-id is the one it expects",
            None => "whether it expects an --external-id",
        };
        // The cause leaves out the account, so that reports can group accounts by cause.
        let name = self.arn.split_once(":role/").map_or(&*self.arn, |(_, name)| name);
        Unread::new(
            Cause::Denied,
            format!("sts:AssumeRole was denied for the role {name}"),
            format!(
                "Deploy the member role, {} (StackSets skip the management account). \
                 If it is there, check that its trust policy admits the auditor, {external_id}, \
                 and that the auditor is allowed sts:AssumeRole on it.",
                self.arn
            ),
        )
    }
}

fn issued(reply: AssumeRoleOutput) -> Result<Credentials, CallError> {
    let issued = required(reply.credentials)?;
    let expiry = required(SystemTime::try_from(issued.expiration).ok())?;
    // The SDK fills in missing fields with blanks and zeros.
    let parts = [issued.access_key_id, issued.secret_access_key, issued.session_token];
    if parts.iter().any(String::is_empty) || expiry == SystemTime::UNIX_EPOCH {
        return Err(CallError::Malformed);
    }
    let [id, secret, token] = parts;
    Ok(Credentials::new(id, secret, Some(token), Some(expiry), SESSION_NAME))
}
