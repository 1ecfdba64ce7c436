//! The function as a relay, which `infra/terraform/relay` deploys from the hub's own zip.

use lambda_runtime::{LambdaEvent, service_fn};
use serde_json::Value;

use crate::aws::collect::RelayEndpoints;

/// The function's `Handler` setting that makes it a relay, and nothing else.
pub(super) const HANDLER: &str = "relay";
const ENDPOINTS: &str = "AUDITOR_RELAY_ENDPOINTS";

pub(super) async fn serve() -> Result<(), lambda_runtime::Error> {
    let endpoints = std::env::var(ENDPOINTS).unwrap_or_default().parse::<RelayEndpoints>();
    let endpoints = &endpoints.map_err(|problem| {
        format!("{ENDPOINTS} is wrong: {problem}. Deploy the relay with infra/terraform/relay")
    })?;
    let answer = |event: LambdaEvent<Value>| async move {
        Ok::<_, lambda_runtime::Error>(endpoints.answer(event.payload).await)
    };
    lambda_runtime::run(service_fn(answer)).await
}
