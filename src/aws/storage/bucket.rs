//! Keeps an S3 client for each bucket, in that bucket's Region.
//!
//! A bucket may be in another Region than the auditor. The SDK does not follow S3's redirects
//! (awslabs/aws-sdk-rust#183), and Lambda does not let users set `AWS_REGION`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use aws_sdk_s3::Client;
use aws_sdk_s3::config::interceptors::BeforeDeserializationInterceptorContextRef;
use aws_sdk_s3::config::{Config, ConfigBag, Intercept, Region, RuntimeComponents};
use aws_sdk_s3::error::BoxError;

use crate::aws::call::ActionError;
use crate::model::is_label;

pub(super) struct Buckets {
    config: Config,
    clients: Mutex<HashMap<String, BucketClient>>,
}

struct BucketClient {
    client: Client,
    redirect: Redirect,
}

/// An interceptor that records the bucket's real Region when S3 refuses a request that was sent to
/// the wrong one.
#[derive(Debug, Clone, Default)]
struct Redirect(Arc<OnceLock<String>>);

impl Buckets {
    pub(super) fn new(config: Config) -> Self {
        Self { config, clients: Mutex::default() }
    }

    /// Makes the call with the bucket's client. If S3 answers that the bucket is in another Region,
    /// makes the call once more there.
    pub(super) async fn call<T, F>(
        &self,
        bucket: &str,
        call: impl Fn(Client) -> F,
    ) -> Result<T, ActionError>
    where
        F: Future<Output = Result<T, ActionError>>,
    {
        let first = self.client(bucket);
        let region = first.config().region().cloned();
        match (call(first).await, self.client(bucket)) {
            (Err(_), second) if second.config().region() != region.as_ref() => call(second).await,
            (outcome, _) => outcome,
        }
    }

    fn client(&self, bucket: &str) -> Client {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let connect = |region: Option<Region>| {
            let redirect = Redirect::default();
            let mut config = self.config.to_builder();
            config.set_region(region.or_else(|| self.config.region().cloned()));
            let client = Client::from_conf(config.interceptor(redirect.clone()).build());
            BucketClient { client, redirect }
        };
        let known = clients.entry(bucket.to_owned()).or_insert_with(|| connect(None));
        if let Some(region) = known.redirect.0.get() {
            *known = connect(Some(Region::new(region.clone())));
        }
        known.client.clone()
    }
}

impl Intercept for Redirect {
    fn name(&self) -> &'static str {
        "Redirect"
    }

    fn read_before_deserialization(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let reply = context.response();
        let is_refused = matches!(reply.status().as_u16(), 301 | 307 | 400);
        // Check the Region's name, because it becomes part of a host name.
        let region = reply.headers().get("x-amz-bucket-region").filter(|name| is_label(name, "-"));
        if let Some(region) = region.filter(|_| is_refused) {
            _ = self.0.set(region.to_owned());
        }
        Ok(())
    }
}
