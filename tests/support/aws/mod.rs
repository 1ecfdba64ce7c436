//! One endpoint for every AWS service. A request's signature says which it is for, and from whom.

mod account;
pub(crate) mod cloudtrail;
pub(crate) mod credentials;
mod eks;
mod eks_writes;
mod iam;
mod identity_center;
pub(crate) mod lambda;
mod log_filter;
mod logs;
mod organizations;
pub(crate) mod s3;
mod secrets_manager;
pub(crate) mod security_hub;
pub(crate) mod sns;
mod sts;

use credentials::Identity;

use super::call::{Call, Handler, Routed, unsupported};
use super::wire::{Protocol, Refusal, Request};
use super::world::World;

/// Fills in what the call is about, and picks its handler.
type Router = fn(&Request, &mut Call) -> Option<Handler>;

const SERVICES: [(&str, Protocol, Router); 14] = [
    ("eks", Protocol::RestJson, eks::route),
    ("account", Protocol::RestJson, account::route),
    ("cloudtrail", Protocol::AwsJson, cloudtrail::route),
    ("iam", Protocol::Query, iam::route),
    ("identitystore", Protocol::AwsJson, identity_center::route),
    ("lambda", Protocol::RestJson, lambda::route),
    ("logs", Protocol::AwsJson, logs::route),
    ("organizations", Protocol::AwsJson, organizations::route),
    ("s3", Protocol::S3, s3::route),
    ("secretsmanager", Protocol::AwsJson, secrets_manager::route),
    ("securityhub", Protocol::RestJson, security_hub::route),
    ("sns", Protocol::Query, sns::route),
    ("sso", Protocol::AwsJson, identity_center::route),
    ("sts", Protocol::Query, sts::route),
];

/// `None` if the request has no SigV4 signature.
pub(crate) fn route(request: &Request) -> Option<Routed> {
    let (_, credential) = request.header("authorization")?.split_once("Credential=")?;
    let [key, _, region, service, ..] = credential.split('/').collect::<Vec<_>>()[..] else {
        return None;
    };
    let known = SERVICES.into_iter().find(|(name, ..)| *name == service);
    let (service, protocol, router) = known.unwrap_or(("unknown", Protocol::RestJson, |_, _| None));
    let caller = Identity::of_access_key(key);
    let mut call = Call::new(service, caller.clone().unwrap_or_default(), region);
    call.operation = match protocol {
        Protocol::Query => request.form().remove("Action"),
        _ => request
            .header("x-amz-target")
            .and_then(|target| target.rsplit('.').next())
            .map(str::to_owned),
    }
    .unwrap_or_default();
    let mut handler = router(request, &mut call).unwrap_or(unsupported);
    if call.action.is_empty() {
        call.action = format!("{service}:{}", call.operation);
    }
    if caller.is_none() {
        handler = match protocol {
            Protocol::Query => |_| Err(invalid_token("InvalidClientTokenId")),
            Protocol::S3 => |_| Err(invalid_token("InvalidAccessKeyId")),
            _ => |_| Err(invalid_token("UnrecognizedClientException")),
        };
    }
    Some(Routed { call, protocol, handler })
}

fn invalid_token(code: &'static str) -> Refusal {
    Refusal::new(403, code, "The security token included in the request is invalid.")
}

/// A Region that is not enabled does not know the caller's credentials.
fn require_region(world: &World, call: &Call) -> Result<(), Refusal> {
    let is_enabled = world
        .accounts
        .get(&call.account)
        .is_some_and(|account| account.regions.contains_key(&call.region));
    is_enabled.then_some(()).ok_or_else(|| invalid_token("UnrecognizedClientException"))
}

/// The page size that was asked for, which must be within the service's limit.
fn page_size(asked: Option<u64>, default: usize, most: usize) -> Result<usize, Refusal> {
    let size =
        asked.map_or(Ok(default), usize::try_from).ok().filter(|size| (1..=most).contains(size));
    size.ok_or_else(|| {
        Refusal::new(400, "ValidationException", format!("A page holds 1 to {most} items."))
    })
}
