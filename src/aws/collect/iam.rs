//! An account's users, and its roles with their trust policies.

use aws_sdk_iam::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_iam::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_iam::error::BoxError;
use aws_sdk_iam::primitives::DateTime;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::session::Session;
use super::timestamp;
use crate::aws::call::{ActionError, CallError, Page, required};
use crate::model::{Iam, Identity};

const PAGE_SIZE: i32 = 1_000;

pub(super) async fn read(session: &Session) -> Result<Iam, ActionError> {
    let config = aws_sdk_iam::config::Builder::from(&session.sdk).interceptor(WholeListing).build();
    let client = aws_sdk_iam::Client::from_conf(config);
    let roles = session.caller.list(
        "iam:ListRoles",
        |marker| client.list_roles().max_items(PAGE_SIZE).set_marker(marker).send(),
        |reply| {
            let roles = reply
                .roles
                .iter()
                .map(|role| (role.arn(), role.create_date, role.assume_role_policy_document()));
            page(roles, reply.is_truncated, reply.marker)
        },
    );
    let users = session.caller.list(
        "iam:ListUsers",
        |marker| client.list_users().max_items(PAGE_SIZE).set_marker(marker).send(),
        |reply| {
            let users = reply.users.iter().map(|user| (user.arn(), user.create_date, None));
            page(users, reply.is_truncated, reply.marker)
        },
    );
    // Not `try_join`: which failure is reported must not depend on which came first.
    let (roles, users) = tokio::join!(roles, users);
    Ok(roles?.into_iter().chain(users?).collect())
}

fn page<'a>(
    identities: impl Iterator<Item = (&'a str, DateTime, Option<&'a str>)>,
    is_truncated: bool,
    marker: Option<String>,
) -> Result<Page<(Identity, Option<String>)>, CallError> {
    let identities = identities.map(|(arn, created, trust_policy)| {
        // The SDK fills in a missing date with zero.
        let created_at = timestamp(created).filter(|time| time.as_second() != 0);
        let identity =
            Identity { arn: required(arn.parse().ok())?, created_at: required(created_at)? };
        Ok((identity, trust_policy.map(decode)))
    });
    let next = is_truncated.then(|| required(marker.filter(|m| !m.is_empty()))).transpose()?;
    Ok((identities.collect::<Result<_, CallError>>()?, next))
}

/// IAM sends a policy percent-encoded, and laid out as it was written.
fn decode(encoded: &str) -> String {
    let text = percent_decode_str(encoded).decode_utf8_lossy();
    serde_json::from_str::<Value>(&text)
        .map_or_else(|_| text.to_string(), |policy| policy.to_string())
}

/// The SDK reads XML that stops short, or lacks its list, as a complete and shorter list. Every
/// principal that is missing from it would be reported as deleted.
#[derive(Debug)]
struct WholeListing;

impl Intercept for WholeListing {
    fn name(&self) -> &'static str {
        "WholeListing"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let reply = context.response();
        let xml = String::from_utf8_lossy(reply.body().bytes().unwrap_or_default());
        let is_whole = ["Roles", "Users"].iter().any(|list| {
            xml.trim_end().ends_with(&format!("</List{list}Response>"))
                && xml.contains(&format!("<{list}"))
        });
        if is_whole || !reply.status().is_success() { Ok(()) } else { Err("cut short".into()) }
    }
}
