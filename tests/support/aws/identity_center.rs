//! Identity Center's admin API and its identity store.

use serde_json::{Value, json};

use super::page_size;
use crate::support::builders::principal_name;
use crate::support::call::{Call, Context, Handler};
use crate::support::wire::{Answer, Refusal, Reply, Request, text};
use crate::support::world::Directory;

const INSTANCE: &str = "arn:aws:sso:::instance/ssoins-0123456789abcdef";
const STORE: &str = "d-0123456789";

pub(super) fn route(_: &Request, call: &mut Call) -> Option<Handler> {
    match call.operation.as_str() {
        "ListInstances"
        | "ListPermissionSets"
        | "ListAccountAssignments"
        | "ListGroups"
        | "ListGroupMemberships"
        | "ListUsers" => Some(list),
        "DescribePermissionSet"
        | "GetGroupMembershipId"
        | "DeleteGroupMembership"
        | "DeleteAccountAssignment" => Some(single),
        _ => None,
    }
}

fn name_of(id: &Value) -> &str {
    text(id).trim_start_matches("id-")
}

fn is_at_home(directory: &Directory, call: &Call) -> bool {
    directory.home == Some((call.account.clone(), call.region.clone()))
}

fn not_found() -> Refusal {
    Refusal::new(400, "ResourceNotFoundException", "No such resource.")
}

fn list(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (input, directory) = (request.json(), &world.directory);
    let id = |name: &String| format!("id-{name}");
    let set = principal_name(text(&input["PermissionSetArn"])).trim_start_matches("ps-");
    let (member, all): (_, Vec<Value>) = match call.operation.as_str() {
        "ListInstances" => {
            let instance = json!({"InstanceArn": INSTANCE, "IdentityStoreId": STORE});
            ("Instances", Vec::from_iter(is_at_home(directory, call).then_some(instance)))
        }
        _ if !is_at_home(directory, call) => return Err(not_found()),
        "ListPermissionSets" => {
            let arn = |name| {
                json!(format!("arn:aws:sso:::permissionSet/ssoins-0123456789abcdef/ps-{name}"))
            };
            ("PermissionSets", directory.assignments.keys().map(arn).collect())
        }
        "ListAccountAssignments" => {
            let assigned = directory
                .assignments
                .get(set)
                .ok_or_else(not_found)?
                .get(text(&input["AccountId"]));
            let assignment =
                |(kind, name): &(_, _)| json!({"PrincipalType": kind, "PrincipalId": id(name)});
            ("AccountAssignments", assigned.into_iter().flatten().map(assignment).collect())
        }
        "ListGroups" => {
            let group =
                |name| json!({"IdentityStoreId": STORE, "GroupId": id(name), "DisplayName": name});
            ("Groups", directory.groups.keys().map(group).collect())
        }
        "ListGroupMemberships" => {
            let members = directory.groups.get(name_of(&input["GroupId"])).ok_or_else(not_found)?;
            let member = |name| json!({"IdentityStoreId": STORE, "MembershipId": "m", "MemberId": {"UserId": id(name)}});
            ("GroupMemberships", members.iter().map(member).collect())
        }
        _ => {
            let user = |(name, is_enabled): (_, &bool)| {
                json!({
                    "IdentityStoreId": STORE, "UserId": id(name), "UserName": name,
                    "UserStatus": if *is_enabled { "ENABLED" } else { "DISABLED" },
                    "DisplayName": "Private Name", "PhoneNumbers": [{"Value": "+1 555 0100"}],
                })
            };
            ("Users", directory.users.iter().map(user).collect())
        }
    };
    let size = page_size(input["MaxResults"].as_u64(), 100, 100)?;
    let (page, next) = world.paging.page(all, input["NextToken"].as_str(), size)?;
    Ok(Reply::json(json!({member: page, "NextToken": next})))
}

fn single(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (input, directory) = (request.json(), &mut world.directory);
    if !is_at_home(directory, call) {
        return Err(not_found());
    }
    let set = principal_name(text(&input["PermissionSetArn"])).trim_start_matches("ps-");
    Ok(Reply::json(match call.operation.as_str() {
        "DescribePermissionSet" => json!({"PermissionSet": {"Name": set}}),
        "GetGroupMembershipId" => {
            let id =
                format!("{}/{}", name_of(&input["GroupId"]), name_of(&input["MemberId"]["UserId"]));
            json!({"IdentityStoreId": STORE, "MembershipId": id})
        }
        "DeleteGroupMembership" => {
            let (group, user) =
                text(&input["MembershipId"]).split_once('/').ok_or_else(not_found)?;
            directory.groups.get_mut(group).ok_or_else(not_found)?.retain(|member| member != user);
            json!({})
        }
        _ => {
            let assigned = directory
                .assignments
                .get_mut(set)
                .and_then(|assignments| assignments.get_mut(text(&input["TargetId"])));
            assigned
                .ok_or_else(not_found)?
                .remove(&("USER", name_of(&input["PrincipalId"]).to_owned()));
            json!({"AccountAssignmentDeletionStatus": {"Status": "IN_PROGRESS"}})
        }
    }))
}
