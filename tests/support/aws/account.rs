//! Account Management.

use serde_json::json;

use super::page_size;
use crate::support::call::{Call, Context, Handler};
use crate::support::wire::{Answer, Protocol, Reply, Request, items};

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    call.operation = "ListRegions".into();
    call.resource = format!("arn:{}:account::{}:account", call.partition(), call.account);
    (request.path == ["listRegions"]).then_some(list_regions)
}

fn list_regions(Context { world, call, request, .. }: &mut Context) -> Answer {
    let input = request.json();
    // Asking about another account needs trusted access, which is off.
    let account = world.accounts.get(&call.account).filter(|_| input["AccountId"].is_null());
    let account = account.ok_or_else(|| call.denied(Protocol::RestJson, ""))?;
    let enabled = account.regions.keys().map(|name| {
        (name.as_str(), if *name == world.home_region { "ENABLED_BY_DEFAULT" } else { "ENABLED" })
    });
    let disabled =
        Some(("ap-east-1", "DISABLED")).filter(|(name, _)| !account.regions.contains_key(*name));
    let wanted = items(&input["RegionOptStatusContains"]);
    let regions = enabled
        .chain(disabled)
        .filter(|(_, status)| wanted.is_empty() || wanted.iter().any(|name| name == status))
        .map(|(name, status)| json!({"RegionName": name, "RegionOptStatus": status}));
    let size = page_size(input["MaxResults"].as_u64(), 20, 50)?;
    let (page, next) = world.paging.page(regions, input["NextToken"].as_str(), size)?;
    Ok(Reply::json(json!({"Regions": page, "NextToken": next})))
}
