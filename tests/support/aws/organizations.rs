//! Organizations. The hub is the management account.

use serde_json::json;

use super::page_size;
use crate::support::HUB;
use crate::support::call::{Call, Context, Handler};
use crate::support::trust::ORGANIZATION;
use crate::support::wire::{Answer, Refusal, Reply, Request};
use crate::support::world::World;

pub(super) fn route(_: &Request, call: &mut Call) -> Option<Handler> {
    match call.operation.as_str() {
        "ListAccounts" => Some(list_accounts),
        "DescribeOrganization" => Some(describe_organization),
        _ => None,
    }
}

fn require_organization(world: &World) -> Result<(), Refusal> {
    let message = "Your account is not a member of an organization.";
    world
        .has_organization
        .then_some(())
        .ok_or_else(|| Refusal::new(400, "AWSOrganizationsNotInUseException", message))
}

fn arn(call: &Call, resource: &str) -> String {
    format!("arn:{}:organizations::{HUB}:{resource}", call.partition())
}

fn describe_organization(Context { world, call, .. }: &mut Context) -> Answer {
    require_organization(world)?;
    Ok(Reply::json(json!({"Organization": {
        "Id": ORGANIZATION, "Arn": arn(call, &format!("organization/{ORGANIZATION}")), "FeatureSet": "ALL",
        "MasterAccountId": HUB, "MasterAccountArn": arn(call, &format!("account/{ORGANIZATION}/{HUB}")),
    }})))
}

fn list_accounts(Context { world, call, request, .. }: &mut Context) -> Answer {
    require_organization(world)?;
    if call.account != HUB {
        let message = "You don't have permissions to access this resource.";
        return Err(Refusal::new(400, "AccessDeniedException", message));
    }
    let input = request.json();
    let size = page_size(input["MaxResults"].as_u64(), 20, 20)?;
    let members = world.accounts.iter().filter(|(_, account)| account.in_organization);
    let (page, next) = world.paging.page(members, input["NextToken"].as_str(), size)?;
    let accounts = page.into_iter().map(|(id, account)| {
        let path = [&[ORGANIZATION, "r-fake"], &account.units[..], &[id, ""]].concat().join("/");
        json!({
            "Id": id, "Arn": arn(call, &format!("account/{ORGANIZATION}/{id}")), "Name": account.name,
            "Email": format!("{id}@example.com"), "State": account.state, "Paths": [path],
            "JoinedMethod": "CREATED", "JoinedTimestamp": 1_700_000_000.5,
        })
    });
    Ok(Reply::json(json!({"Accounts": accounts.collect::<Vec<_>>(), "NextToken": next})))
}
