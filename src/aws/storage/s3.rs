//! Reads and writes objects in S3. A write can be conditional on the object's `ETag`.

use std::path::Path;
use std::time::Duration;

use aws_sdk_s3::config::timeout::TimeoutConfig;
use aws_sdk_s3::primitives::ByteStream;
use hyper::body::Bytes;
use jiff::Timestamp;
use tokio::time::timeout;

use super::bucket::Buckets;
use super::location::Location;
use super::object::{Expected, Object, Written, too_large};
use crate::aws::call::{ActionError, CallError, Caller, RejectionKind, Sdk, required};
use crate::model::{Cause, Unread};

/// The time allowed for transferring a large file. The SDK's usual timeouts are meant for small
/// calls.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(90);
/// An upload's timeout grows with the size of the file, and allows for this speed.
const MIN_UPLOAD_BYTES_PER_SECOND: u64 = 10_000_000;
/// A read needs both permissions. Without `s3:ListBucket`, S3 reports a missing object as denied.
const GET: &str = "s3:GetObject and s3:ListBucket";
const PUT: &str = "s3:PutObject";

pub(super) struct Client {
    buckets: Buckets,
    caller: Caller,
}

impl Client {
    pub(super) fn new(Sdk { config, retry }: &Sdk) -> Self {
        // Use path-style URLs with a custom endpoint, which has no DNS name for each bucket.
        let custom =
            config.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
        let config = aws_sdk_s3::config::Builder::from(config).force_path_style(custom).build();
        Self { buckets: Buckets::new(config), caller: Caller::new(*retry, usize::MAX) }
    }

    pub(super) async fn read(
        &self,
        bucket: &str,
        key: &str,
        limit: u64,
    ) -> Result<Option<Object>, Unread> {
        let attempt = async |s3: &aws_sdk_s3::Client| {
            let reply = s3.get_object().bucket(bucket).key(key).send().await?;
            if reply.content_length.is_some_and(|length| length.unsigned_abs() > limit) {
                return Ok(Err(too_large(limit)));
            }
            let modified =
                reply.last_modified.and_then(|time| Timestamp::from_second(time.secs()).ok());
            let body = timeout(TRANSFER_TIMEOUT, reply.body.collect()).await;
            let body = body.or(Err(CallError::TimedOut))?.or(Err(CallError::ConnectionLost))?;
            Ok(Ok(Object { bytes: body.to_vec(), modified, etag: reply.e_tag }))
        };
        let download = self.buckets.call(bucket, async |s3| {
            self.caller
                .run(|| attempt(&s3))
                .await
                .map_err(|error| ActionError { action: GET, error })
        });
        match download.await {
            Ok(object) => object.map(Some),
            Err(error) if error.code() == Some("NoSuchKey") => Ok(None),
            Err(error) => Err(explain(error)),
        }
    }

    pub(super) async fn list(&self, bucket: &str, prefix: &str) -> Result<Vec<Location>, Unread> {
        let files = self.buckets.call(bucket, |s3| {
            self.caller.list(
                "s3:ListBucket",
                move |token| {
                    s3.list_objects_v2()
                        .bucket(bucket)
                        .prefix(prefix)
                        .set_continuation_token(token)
                        .send()
                },
                |page| {
                    let has_more = required(page.is_truncated)?;
                    let next =
                        has_more.then(|| required(page.next_continuation_token)).transpose()?;
                    let files = page.contents.into_iter().flatten().filter_map(|object| {
                        let key = object.key.filter(|key| !key.ends_with('/'))?;
                        Some(Location::S3 { bucket: bucket.to_owned(), key })
                    });
                    Ok((files.collect(), next))
                },
            )
        });
        files.await.map_err(explain)
    }

    pub(super) async fn write_if(
        &self,
        bucket: &str,
        key: &str,
        expected: &Expected,
        bytes: Bytes,
    ) -> Result<Written, Unread> {
        let (if_match, if_none_match) = match expected {
            Expected::Nothing => (None, Some("*".to_owned())),
            Expected::Bytes(Object { etag: Some(etag), .. }) => (Some(etag.clone()), None),
            Expected::Bytes(_) => {
                return Err(CallError::Unusable("has no ETag".into()).explain("S3"));
            }
        };
        let send = |s3: &aws_sdk_s3::Client| {
            let request = put(s3, bucket, key, bytes.clone().into());
            request.set_if_match(if_match.clone()).set_if_none_match(if_none_match.clone()).send()
        };
        let write = |s3| self.caller.call(PUT, move || send(&s3), |_| Ok(Written::Done));
        let written = self.buckets.call(bucket, write).await;
        written.or_else(|error| match error.code() {
            Some("PreconditionFailed" | "ConditionalRequestConflict" | "NoSuchKey") => {
                Ok(Written::Conflict)
            }
            _ => Err(explain(error)),
        })
    }

    pub(super) async fn upload(&self, bucket: &str, key: &str, file: &Path) -> Result<(), Unread> {
        let limit = TRANSFER_TIMEOUT / 2
            + Duration::from_secs(file.metadata()?.len() / MIN_UPLOAD_BYTES_PER_SECOND);
        let timeouts = TimeoutConfig::builder()
            .operation_timeout(limit * 2)
            .operation_attempt_timeout(limit)
            .read_timeout(limit);
        let config = aws_sdk_s3::Config::builder().timeout_config(timeouts.build());
        let attempt = async |s3: &aws_sdk_s3::Client| {
            let body = match ByteStream::from_path(file).await {
                Ok(body) => body,
                Err(error) => return Ok(Err(std::io::Error::other(error).into())),
            };
            put(s3, bucket, key, body).customize().config_override(config.clone()).send().await?;
            Ok(Ok(()))
        };
        let upload = self.buckets.call(bucket, async |s3| {
            self.caller
                .run(|| attempt(&s3))
                .await
                .map_err(|error| ActionError { action: PUT, error })
        });
        upload.await.map_err(explain)?
    }

    pub(super) async fn delete(&self, bucket: &str, key: &str) -> Result<(), Unread> {
        let delete = |s3: aws_sdk_s3::Client| {
            self.caller.call(
                "s3:DeleteObject",
                move || s3.delete_object().bucket(bucket).key(key).send(),
                |_| Ok(()),
            )
        };
        self.buckets.call(bucket, delete).await.map_err(explain)
    }
}

fn put(
    s3: &aws_sdk_s3::Client,
    bucket: &str,
    key: &str,
    body: ByteStream,
) -> aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder {
    let is_html = Path::new(key).extension().is_some_and(|ending| ending == "html");
    let content_type = if is_html { "text/html; charset=utf-8" } else { "application/json" };
    s3.put_object().bucket(bucket).key(key).content_type(content_type).body(body)
}

fn explain(error: ActionError) -> Unread {
    let Some(code) = error.code() else { return error.error.explain("the request to S3") };
    let (kind, fix) = match (code, error.kind()) {
        ("AccessDenied", _) => (Cause::Denied, &*format!("Allow {} there.", error.action)),
        ("NoSuchBucket", _) => (Cause::Failed, "Create the bucket, or correct its name."),
        ("PermanentRedirect" | "AuthorizationHeaderMalformed", _) => (
            Cause::Failed,
            "The bucket is in another Region, and S3 did not say which. Use a bucket in the \
            auditor's own Region.",
        ),
        (_, Some(RejectionKind::Throttled)) => (Cause::Failed, "Try again."),
        _ => return ActionError { action: "the request to S3", ..error }.into(),
    };
    Unread::new(kind, format!("S3 answered {code}"), fix)
}
