//! Organizations. The hub is the management account.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::page_size;
use crate::support::HUB;
use crate::support::builders::policies::{ROOT, Scp};
use crate::support::call::{Call, Context, Handler};
use crate::support::trust::ORGANIZATION;
use crate::support::wire::{Answer, Refusal, Reply, Request};
use crate::support::world::World;

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    match call.operation.as_str() {
        "ListAccounts" => Some(list_accounts),
        "DescribeOrganization" => Some(describe_organization),
        "ListRoots" => Some(list_roots),
        "ListOrganizationalUnitsForParent" => Some(list_units),
        "ListPolicies" => Some(list_policies),
        "ListPoliciesForTarget" => {
            let target = request.json()["TargetId"].as_str()?.to_owned();
            let kind = match target.split_once('-') {
                Some(("r", _)) => "root",
                Some(_) => "ou",
                None => "account",
            };
            call.resource = arn(call, &format!("{kind}/{ORGANIZATION}/{target}"));
            Some(list_policies)
        }
        "DescribePolicy" | "ListTargetsForPolicy" => {
            let id = request.json()["PolicyId"].as_str()?.to_owned();
            call.resource =
                arn(call, &format!("policy/{ORGANIZATION}/service_control_policy/{id}"));
            Some(about_policy)
        }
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

fn require_management(world: &World, call: &Call) -> Result<(), Refusal> {
    require_organization(world)?;
    let message = "You don't have permissions to access this resource.";
    (call.account == HUB)
        .then_some(())
        .ok_or_else(|| Refusal::new(400, "AccessDeniedException", message))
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
    require_management(world, call)?;
    let input = request.json();
    let size = page_size(input["MaxResults"].as_u64(), 20, 20)?;
    let members = world.accounts.iter().filter(|(_, account)| account.in_organization);
    let (page, next) = world.paging.page(members, input["NextToken"].as_str(), size)?;
    let accounts = page.into_iter().map(|(id, account)| {
        let path = [&[ORGANIZATION, ROOT], &account.units[..], &[id, ""]].concat().join("/");
        json!({
            "Id": id, "Arn": arn(call, &format!("account/{ORGANIZATION}/{id}")), "Name": account.name,
            "Email": format!("{id}@example.com"), "State": account.state, "Paths": [path],
            "JoinedMethod": "CREATED", "JoinedTimestamp": 1_700_000_000.5,
        })
    });
    Ok(Reply::json(json!({"Accounts": accounts.collect::<Vec<_>>(), "NextToken": next})))
}

fn list_roots(Context { world, call, .. }: &mut Context) -> Answer {
    require_management(world, call)?;
    let enabled = json!({"Type": "SERVICE_CONTROL_POLICY", "Status": "ENABLED"});
    let types = Vec::from_iter(world.scps.as_ref().map(|_| enabled));
    Ok(Reply::json(json!({"Roots": [{"Id": ROOT, "Name": "Root", "PolicyTypes": types}]})))
}

/// A unit's name is the last part of its ID, in capitals.
fn list_units(Context { world, call, request, .. }: &mut Context) -> Answer {
    require_management(world, call)?;
    let input = request.json();
    let paths = world.accounts.values().map(|account| [&[ROOT], &account.units[..]].concat());
    let child = |path: Vec<&'static str>| {
        path.into_iter().skip_while(|step| input["ParentId"] != *step).nth(1)
    };
    let units = paths.filter_map(child).collect::<BTreeSet<_>>().into_iter();
    let units =
        units.map(|id| json!({"Id": id, "Name": id.rsplit('-').next().map(str::to_uppercase)}));
    let (page, next) = world.paging.page(units, input["NextToken"].as_str(), 20)?;
    Ok(Reply::json(json!({"OrganizationalUnits": page, "NextToken": next})))
}

fn summary(scp: &Scp) -> Value {
    json!({"Id": scp.id(), "Name": scp.name, "Type": "SERVICE_CONTROL_POLICY"})
}

fn list_policies(Context { world, call, request, .. }: &mut Context) -> Answer {
    require_management(world, call)?;
    let input = request.json();
    let all = world.scps.iter().flatten();
    let all = all.filter(|scp| input["TargetId"].as_str().is_none_or(|id| scp.is_attached_to(id)));
    let (page, next) = world.paging.page(all.map(summary), input["NextToken"].as_str(), 20)?;
    Ok(Reply::json(json!({"Policies": page, "NextToken": next})))
}

fn about_policy(Context { world, call, request, .. }: &mut Context) -> Answer {
    require_management(world, call)?;
    let input = request.json();
    let scp = world.scps.iter().flatten().find(|scp| input["PolicyId"] == scp.id());
    let scp = scp.ok_or_else(|| Refusal::new(400, "PolicyNotFoundException", "No such policy."))?;
    if call.operation == "DescribePolicy" {
        return Ok(Reply::json(
            json!({"Policy": {"PolicySummary": summary(scp), "Content": scp.document}}),
        ));
    }
    let members = world.accounts.iter().filter(|(_, account)| account.in_organization);
    let all = members.flat_map(|(id, account)| account.units.iter().copied().chain([ROOT, id]));
    let attached: BTreeSet<_> = all.filter(|target| scp.is_attached_to(target)).collect();
    let targets = attached.into_iter().map(|id| json!({"TargetId": id}));
    let (page, next) = world.paging.page(targets, input["NextToken"].as_str(), 20)?;
    Ok(Reply::json(json!({"Targets": page, "NextToken": next})))
}
