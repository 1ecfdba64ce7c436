//! Secrets Manager.

use serde_json::json;

use crate::support::builders::UUID;
use crate::support::call::{Call, Context, Handler};
use crate::support::wire::{Answer, Refusal, Reply, Request};

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    request.json()["SecretId"].as_str()?.clone_into(&mut call.resource);
    (call.operation == "GetSecretValue").then_some(get_secret_value)
}

fn get_secret_value(Context { world, call, .. }: &mut Context) -> Answer {
    let is_here = call.resource.split(':').nth(3) == Some(&call.region);
    let value = world.secrets.get(&call.resource).filter(|_| is_here).ok_or_else(|| {
        Refusal::new(
            400,
            "ResourceNotFoundException",
            "Secrets Manager can't find the specified secret.",
        )
    })?;
    Ok(Reply::json(json!({
        "ARN": call.resource, "SecretString": value, "VersionId": UUID, "VersionStages": ["AWSCURRENT"],
    })))
}
