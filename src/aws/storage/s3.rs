//! Objects in S3, with conditional writes.

use std::path::Path;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::config::timeout::TimeoutConfig;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::primitives::ByteStream;
use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;

use super::location::as_prefix;
use super::{Expected, Location, Object, Written, too_large};
use crate::model::{Cause, Unread};

/// For the body of a large file. The SDK's usual timeouts are meant for small calls.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(90);

pub(super) struct Client(aws_sdk_s3::Client);

impl Client {
    pub(super) fn new(sdk: &SdkConfig) -> Self {
        // A custom endpoint has no DNS name for each bucket.
        let custom =
            sdk.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
        let config = aws_sdk_s3::config::Builder::from(sdk).force_path_style(custom).build();
        Self(aws_sdk_s3::Client::from_conf(config))
    }

    pub(super) async fn read(
        &self,
        bucket: &str,
        key: &str,
        limit: u64,
    ) -> Result<Option<Object>, Unread> {
        // The SDK retries a request, but not a body that breaks off.
        let attempt = || async {
            let reply = match self.0.get_object().bucket(bucket).key(key).send().await {
                Ok(reply) => reply,
                Err(error) if error.code() == Some("NoSuchKey") => return Ok(Ok(None)),
                Err(error) => return Ok(Err(explain(&error, "s3:GetObject and s3:ListBucket"))),
            };
            if reply.content_length.is_some_and(|length| length.unsigned_abs() > limit) {
                return Ok(Err(too_large(limit)));
            }
            let modified = reply.last_modified.and_then(|t| Timestamp::from_second(t.secs()).ok());
            match tokio::time::timeout(TRANSFER_TIMEOUT, reply.body.collect()).await {
                Ok(Ok(body)) => {
                    Ok(Ok(Some(Object { bytes: body.to_vec(), modified, etag: reply.e_tag })))
                }
                Ok(Err(_)) => Err(unreachable("the download broke off")),
                Err(_) => Ok(Err(unreachable("the download timed out"))),
            }
        };
        attempt.retry(ExponentialBuilder::new().with_min_delay(Duration::from_millis(100))).await?
    }

    pub(super) async fn list(&self, bucket: &str, key: &str) -> Result<Vec<Location>, Unread> {
        let request = self.0.list_objects_v2().bucket(bucket).prefix(as_prefix(key));
        let mut pages = request.into_paginator().send();
        let (mut files, mut is_whole) = (Vec::new(), false);
        while let Some(page) = pages.next().await {
            let page = page.map_err(|error| explain(&error, "s3:ListBucket"))?;
            is_whole = page.is_truncated == Some(false);
            let keys = page.contents.into_iter().flatten().filter_map(|object| object.key);
            let keys = keys.filter(|key| !key.ends_with('/'));
            files.extend(keys.map(|key| Location::S3 { bucket: bucket.to_owned(), key }));
        }
        if is_whole { Ok(files) } else { Err(unreachable("the listing broke off")) }
    }

    pub(super) async fn swap(
        &self,
        bucket: &str,
        key: &str,
        expected: &Expected,
        bytes: Vec<u8>,
    ) -> Result<Written, Unread> {
        let request = self.put(bucket, key, bytes.into());
        let request = match expected {
            Expected::Nothing => request.if_none_match("*"),
            Expected::Bytes(Object { etag: Some(etag), .. }) => request.if_match(etag),
            Expected::Bytes(_) => return Err(unreachable("S3 gave it no ETag to write against")),
        };
        let lost_race = ["PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"];
        match request.send().await {
            Ok(_) => Ok(Written::Done),
            Err(error) if error.code().is_some_and(|code| lost_race.contains(&code)) => {
                Ok(Written::Conflict)
            }
            Err(error) => Err(explain(&error, "s3:PutObject")),
        }
    }

    pub(super) async fn upload(&self, bucket: &str, key: &str, file: &Path) -> Result<(), Unread> {
        let body = ByteStream::from_path(file).await.map_err(std::io::Error::other)?;
        let timeouts = TimeoutConfig::builder()
            .operation_timeout(TRANSFER_TIMEOUT)
            .operation_attempt_timeout(TRANSFER_TIMEOUT / 3)
            .read_timeout(TRANSFER_TIMEOUT / 3);
        let patient = aws_sdk_s3::Config::builder().timeout_config(timeouts.build());
        let sent = self.put(bucket, key, body).customize().config_override(patient).send().await;
        sent.map(drop).map_err(|error| explain(&error, "s3:PutObject"))
    }

    fn put(
        &self,
        bucket: &str,
        key: &str,
        body: ByteStream,
    ) -> aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder {
        let is_html = Path::new(key).extension().is_some_and(|ending| ending == "html");
        let content_type = if is_html { "text/html; charset=utf-8" } else { "application/json" };
        self.0.put_object().bucket(bucket).key(key).content_type(content_type).body(body)
    }
}

fn unreachable(cause: &str) -> Unread {
    Unread::new(Cause::Unreachable, cause, "Check the credentials and the network path to S3.")
}

fn explain<E: ProvideErrorMetadata>(error: &SdkError<E, HttpResponse>, permission: &str) -> Unread {
    let Some(code) = error.code() else { return unreachable("S3 gave no usable answer") };
    let (kind, fix) = match code {
        "AccessDenied" => (Cause::Denied, format!("Allow {permission} there.")),
        "NoSuchBucket" => (Cause::Failed, "Create the bucket, or correct its name.".to_owned()),
        "PermanentRedirect" | "AuthorizationHeaderMalformed" => {
            (Cause::Failed, "Set AWS_REGION to the bucket's Region.".to_owned())
        }
        _ => (Cause::Failed, "Check the credentials, then try again.".to_owned()),
    };
    Unread::new(kind, format!("S3 answered {code}"), fix)
}
