//! The SDK settings that every AWS client of the process shares.

use std::time::Duration;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Builder, Connector};
use aws_smithy_runtime_api::client::http::{HttpClient, SharedHttpClient, http_client_fn};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;

use super::retry::RetryPolicy;

pub(crate) const DEFAULT_REGION: &str = "us-east-1";

/// EKS has a host and a connection pool for each Region, and Lambda allows only 1,024 file
/// descriptors in all.
const IDLE_CONNECTIONS_PER_HOST: usize = 24;
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Sdk {
    /// The SDK's own retries are turned off in this config.
    pub(in crate::aws) config: SdkConfig,
    pub(in crate::aws) retry: RetryPolicy,
}

impl Sdk {
    /// Loads the settings without a network call. Credentials are loaded on first use, and instance
    /// metadata is never asked for a Region.
    pub(crate) async fn load(profile: Option<&str>) -> Self {
        let mut profile_region = ProfileFileRegionProvider::builder();
        if let Some(name) = profile {
            profile_region = profile_region.profile_name(name);
        }
        let region = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
            .or_else(profile_region.build())
            .or_else(DEFAULT_REGION)
            .region()
            .await;
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(Duration::from_secs(4))
            .operation_attempt_timeout(Duration::from_secs(9))
            .operation_timeout(Duration::from_secs(20))
            .build();
        let client = http_client();
        let mut loader =
            aws_config::defaults(BehaviorVersion::latest()).http_client(client.clone());
        if let Some(name) = profile {
            // As in the AWS CLI, a named profile wins over credentials in the environment. The
            // SDK's default chain would prefer the environment.
            let settings = ProviderConfig::without_region().with_region(region.clone());
            let credentials = ProfileFileCredentialsProvider::builder()
                .configure(&settings.with_http_client(client))
                .profile_name(name);
            loader = loader.profile_name(name).credentials_provider(credentials.build());
        }
        let config = loader.region(region).timeout_config(timeouts).load().await;

        let is_set_by_user = |attempts: &u32| {
            std::env::var_os("AWS_MAX_ATTEMPTS").is_some()
                || *attempts != RetryConfig::standard().max_attempts()
        };
        let attempts = config.retry_config().map(RetryConfig::max_attempts).filter(is_set_by_user);
        let attempts = attempts.unwrap_or(RetryPolicy::DEFAULT.attempts);
        Self {
            config: config.into_builder().retry_config(RetryConfig::disabled()).build(),
            retry: RetryPolicy { attempts, ..RetryPolicy::DEFAULT },
        }
    }
}

fn http_client() -> SharedHttpClient {
    let pooled = Builder::new().build_with_connector_fn(|settings, components| {
        let mut connector = Connector::builder()
            .proxy_config(ProxyConfig::from_env())
            .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST)
            .pool_idle_timeout(IDLE_TIMEOUT);
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(RuntimeComponents::sleep_impl));
        connector.tls_provider(Provider::Rustls(CryptoMode::AwsLc)).build()
    });
    // Without this wrapper, every new SDK client would parse all root certificates again, and a
    // scan builds a client for each account and Region.
    http_client_fn(move |settings, components| pooled.http_connector(settings, components))
}
