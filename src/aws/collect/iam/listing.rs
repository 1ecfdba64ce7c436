//! Lists an account's IAM users, and its roles with their trust policies, without their identity
//! policies. Also holds what every listing of IAM needs.

use aws_sdk_iam::Client;
use aws_sdk_iam::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_iam::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_iam::error::BoxError;
use aws_sdk_iam::primitives::DateTime;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::aws::call::{ActionError, CallError, Page, required};
use crate::aws::collect::readings::timestamp;
use crate::aws::collect::session::Session;
use crate::model::{Iam, Identity};

pub(super) const PAGE_SIZE: i32 = 1_000;

pub(super) fn client(session: &Session) -> Client {
    let config =
        aws_sdk_iam::config::Builder::from(&session.sdk).interceptor(RequireWholeListing).build();
    Client::from_conf(config)
}

pub(super) async fn read(session: &Session, client: &Client) -> Result<Iam, ActionError> {
    let roles = session.caller.list(
        "iam:ListRoles",
        |marker| client.list_roles().max_items(PAGE_SIZE).set_marker(marker).send(),
        |reply| {
            let roles = reply.roles.iter().map(|role| {
                let trust_policy = role.assume_role_policy_document().map(decode);
                Ok((identity(role.arn(), role.create_date)?, trust_policy))
            });
            page(roles, reply.is_truncated, reply.marker)
        },
    );
    let users = session.caller.list(
        "iam:ListUsers",
        |marker| client.list_users().max_items(PAGE_SIZE).set_marker(marker).send(),
        |reply| {
            let users =
                reply.users.iter().map(|user| Ok((identity(user.arn(), user.create_date)?, None)));
            page(users, reply.is_truncated, reply.marker)
        },
    );
    // `try_join` would report whichever failure came first, which can differ between scans.
    let (roles, users) = tokio::join!(roles, users);
    Ok(roles?.into_iter().chain(users?).collect())
}

pub(super) fn identity(arn: &str, created: DateTime) -> Result<Identity, CallError> {
    // The SDK fills in a missing date with zero.
    let created_at = timestamp(created).filter(|time| time.as_second() != 0);
    Ok(Identity { arn: required(arn.parse().ok())?, created_at: required(created_at)? })
}

pub(super) fn page<T>(
    items: impl Iterator<Item = Result<T, CallError>>,
    is_truncated: bool,
    marker: Option<String>,
) -> Result<Page<T>, CallError> {
    let marker = marker.filter(|marker| !marker.is_empty());
    let next = is_truncated.then(|| required(marker)).transpose()?;
    Ok((items.collect::<Result<_, _>>()?, next))
}

/// Decodes and compacts a policy. IAM sends it percent-encoded, with its author's whitespace.
pub(super) fn decode(encoded: &str) -> String {
    let text = percent_decode_str(encoded).decode_utf8_lossy();
    serde_json::from_str::<Value>(&text)
        .map_or_else(|_| text.to_string(), |policy| policy.to_string())
}

/// Rejects a reply whose XML is cut short or lacks its list. The SDK would read such a reply as a
/// complete but shorter list, and every missing principal would be reported as deleted.
#[derive(Debug)]
struct RequireWholeListing;

impl Intercept for RequireWholeListing {
    fn name(&self) -> &'static str {
        "RequireWholeListing"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let reply = context.response();
        let xml = String::from_utf8_lossy(reply.body().bytes().unwrap_or_default());
        // A page of details may lack any of its lists, but each says whether it is the last.
        let needed = [
            ("ListRoles", "<Roles"),
            ("ListUsers", "<Users"),
            ("GetAccountAuthorizationDetails", "<IsTruncated"),
        ];
        let is_whole = needed.iter().any(|(call, element)| {
            xml.trim_end().ends_with(&format!("</{call}Response>")) && xml.contains(element)
        });
        if is_whole || !reply.status().is_success() { Ok(()) } else { Err("cut short".into()) }
    }
}
