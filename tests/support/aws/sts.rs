//! STS.

use jiff::{SignedDuration, Timestamp};

use super::credentials::Identity;
use crate::support::builders::{account_of, principal_name};
use crate::support::call::{Call, Context, Handler};
use crate::support::wire::{Answer, Protocol, Refusal, Reply, Request, fields, tag};

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    match call.operation.as_str() {
        "GetCallerIdentity" => Some(|Context { call, .. }| {
            let arn = call.caller_arn();
            let identity =
                [("Arn", &*arn), ("UserId", "AROAFAKE:session"), ("Account", &call.account)];
            Ok(Reply::query(&call.operation, &fields(&identity)))
        }),
        "AssumeRole" => {
            call.resource = request.form().remove("RoleArn")?;
            Some(assume_role)
        }
        _ => None,
    }
}

fn assume_role(Context { world, call, request, .. }: &mut Context) -> Answer {
    let form = request.form();
    let invalid = |message| Err(Refusal::new(400, "ValidationError", message));
    let is_name = |name: &str, most, extra: &str| {
        (2..=most).contains(&name.len())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c) || extra.contains(c))
    };
    let session = form.get("RoleSessionName").map_or("", String::as_str);
    let external_id = form.get("ExternalId").map(String::as_str);
    let seconds = form.get("DurationSeconds").map_or(3600, |seconds| seconds.parse().unwrap_or(0));
    if !is_name(session, 64, "")
        || external_id.is_some_and(|id| !is_name(id, 1224, ":/"))
        || seconds < 900
    {
        return invalid("1 validation error detected: a value failed to satisfy its constraint");
    }

    let (id, role) = (account_of(&call.resource), principal_name(&call.resource));
    let is_trusted = world.accounts.get(id).is_some_and(|account| {
        let arn = account
            .auditor_role
            .map(|role| format!("arn:{}:iam::{id}:role/{role}", call.partition()));
        arn.as_ref() == Some(&call.resource)
            && account.state == "ACTIVE"
            && (account.external_id.is_none() || account.external_id == external_id)
    });
    // STS does not tell a missing role from one that does not trust the caller.
    if !is_trusted {
        return Err(call.denied(Protocol::Query, ""));
    }
    if seconds > 3600 {
        return invalid(
            "The requested DurationSeconds exceeds the 1 hour session limit for roles assumed by role chaining.",
        );
    }
    let identity = Identity::new(id, role);
    let credentials = fields(&[
        ("AccessKeyId", &identity.access_key()),
        ("SecretAccessKey", &identity.secret_key()),
        ("SessionToken", &identity.session_token()),
        ("Expiration", &format!("{:.0}", Timestamp::now() + SignedDuration::from_secs(seconds))),
    ]);
    let arn = format!("arn:{}:sts::{id}:assumed-role/{role}/{session}", call.partition());
    let user = fields(&[("Arn", &arn), ("AssumedRoleId", &format!("AROAFAKE:{session}"))]);
    Ok(Reply::query(
        &call.operation,
        &(tag("Credentials", credentials) + &tag("AssumedRoleUser", user)),
    ))
}
