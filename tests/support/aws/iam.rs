//! IAM.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::page_size;
use crate::support::builders::policies::{self, Policies};
use crate::support::builders::principal_name;
use crate::support::call::{Call, Context, Handler};
use crate::support::trust;
use crate::support::wire::{Answer, Refusal, Reply, Request, fields, tag};
use crate::support::world::{Account, Principal};

/// The default version of every managed policy.
const VERSION: &str = "v2";

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    match call.operation.as_str() {
        "ListRoles" => Some(|context| list(context, "Role")),
        "ListUsers" => Some(|context| list(context, "User")),
        "GetAccountAuthorizationDetails" => Some(details),
        "GetPolicy" | "GetPolicyVersion" => {
            call.resource = request.form().remove("PolicyArn")?;
            Some(aws_policy)
        }
        "GetRole" => {
            let name = request.form().remove("RoleName")?;
            call.resource = format!("arn:{}:iam::{}:role/{name}", call.partition(), call.account);
            Some(get_role)
        }
        _ => None,
    }
}

fn list(Context { world, call, request, .. }: &mut Context, kind: &str) -> Answer {
    let form = request.form();
    let size = page_size(form.get("MaxItems").and_then(|size| size.parse().ok()), 100, 1000)?;
    let (paging, lower_kind) = (world.paging, kind.to_lowercase());
    let account = &*world.account(&call.account);
    let principals = account.principals(&lower_kind);
    let (page, next) = paging.page(principals, form.get("Marker").map(String::as_str), size)?;
    let members: String = page
        .into_iter()
        .map(|principal| tag("member", describe(principal, kind, account)))
        .collect();
    Ok(Reply::query(&call.operation, &(tag(&format!("{kind}s"), members) + &more(next))))
}

fn more(next: Option<String>) -> String {
    tag("IsTruncated", next.is_some()) + &next.map(|next| tag("Marker", next)).unwrap_or_default()
}

fn encode(document: &str) -> String {
    utf8_percent_encode(document, NON_ALPHANUMERIC).to_string()
}

enum Detail<'a> {
    Principal(&'static str, &'a Principal),
    Group(&'a str, &'a Policies),
    Policy(&'a str, &'a str),
}

/// AWS's own policies are never listed, whatever the filter.
fn details(Context { world, call, request, .. }: &mut Context) -> Answer {
    let form = request.form();
    let size = page_size(form.get("MaxItems").and_then(|size| size.parse().ok()), 100, 1000)?;
    let paging = world.paging;
    let account = &*world.account(&call.account);
    let groups: BTreeMap<_, _> = account.policies.values().flat_map(|own| &own.groups).collect();
    let mut managed: BTreeMap<_, _> =
        account.policies.values().flat_map(Policies::documents).collect();
    managed.retain(|arn, _| !arn.contains(":aws:policy/"));
    let all = (account.principals("user").map(|user| Detail::Principal("User", user)))
        .chain(groups.into_iter().map(|(name, policies)| Detail::Group(name, policies)))
        .chain(account.principals("role").map(|role| Detail::Principal("Role", role)))
        .chain(managed.into_iter().map(|(arn, document)| Detail::Policy(arn, document)));
    let (page, next) = paging.page(all, form.get("Marker").map(String::as_str), size)?;
    let names = ["UserDetailList", "GroupDetailList", "RoleDetailList", "Policies"];
    let mut lists = [const { String::new() }; 4];
    for detail in page {
        let (list, member) = match detail {
            Detail::Principal(kind, principal) => {
                let own = account.policies.get(&principal.arn).map(|own| attached(kind, own));
                let list = if kind == "User" { 0 } else { 2 };
                (list, describe(principal, kind, account) + &own.unwrap_or_default())
            }
            Detail::Group(name, policies) => {
                let arn = format!("arn:{}:iam::{}:group/{name}", call.partition(), call.account);
                (1, fields(&[("GroupName", name), ("Arn", &arn)]) + &attached("Group", policies))
            }
            Detail::Policy(arn, document) => {
                // An older version comes first, and must not count.
                let old = version("v1", &policies::document(&[policies::permit("*", "*")]));
                let versions = tag("member", old) + &tag("member", version(VERSION, document));
                (3, fields(&[("Arn", arn)]) + &tag("PolicyVersionList", versions))
            }
        };
        lists[list].push_str(&tag("member", member));
    }
    let lists: String = names.into_iter().zip(lists).map(|(name, list)| tag(name, list)).collect();
    Ok(Reply::query(&call.operation, &(lists + &more(next))))
}

fn version(id: &str, document: &str) -> String {
    let is_default = (id == VERSION).to_string();
    fields(&[("VersionId", id), ("IsDefaultVersion", &is_default), ("Document", &encode(document))])
}

fn attached(kind: &str, own: &Policies) -> String {
    let list = |name: &str, members: Vec<String>| {
        tag(name, members.into_iter().map(|member| tag("member", member)).collect::<String>())
    };
    let inline = (own.inline.iter())
        .map(|(name, text)| fields(&[("PolicyName", name), ("PolicyDocument", &encode(text))]));
    let managed = (own.managed.keys())
        .map(|arn| fields(&[("PolicyName", principal_name(arn)), ("PolicyArn", arn)]));
    let tags = own.tags.iter().map(|(key, value)| fields(&[("Key", key), ("Value", value)]));
    let boundary = own.boundary.iter().map(|(arn, _)| {
        let parts = [("PermissionsBoundaryType", "Policy"), ("PermissionsBoundaryArn", arn)];
        tag("PermissionsBoundary", fields(&parts))
    });
    let lists = [
        list(&format!("{kind}PolicyList"), inline.collect()),
        list("AttachedManagedPolicies", managed.collect()),
        list("GroupList", own.groups.keys().cloned().collect()),
        list("Tags", tags.collect()),
    ];
    lists.into_iter().chain(boundary).collect()
}

/// Serves a policy of AWS that some principal uses.
fn aws_policy(Context { world, call, request, .. }: &mut Context) -> Answer {
    let principals = world.accounts.values().flat_map(|account| account.policies.values());
    let missing = || Refusal::new(404, "NoSuchEntity", "The policy does not exist.");
    let (arn, document) = (principals.flat_map(Policies::documents))
        .find(|(arn, _)| **arn == call.resource)
        .ok_or_else(missing)?;
    let result = match request.form().get("VersionId") {
        None => tag("Policy", fields(&[("Arn", arn), ("DefaultVersionId", VERSION)])),
        Some(id) if id == VERSION => tag("PolicyVersion", version(id, document)),
        Some(_) => return Err(missing()),
    };
    Ok(Reply::query(&call.operation, &result))
}

fn get_role(Context { world, call, .. }: &mut Context) -> Answer {
    let message = format!("The role with name {} cannot be found.", principal_name(&call.resource));
    let account = &*world.account(&call.account);
    let role = account.principal(&call.resource);
    let role = role.ok_or_else(|| Refusal::new(404, "NoSuchEntity", message))?;
    Ok(Reply::query(&call.operation, &tag("Role", describe(role, "Role", account))))
}

fn describe(Principal { arn, created, .. }: &Principal, kind: &str, account: &Account) -> String {
    let name = principal_name(arn);
    let path = arn.trim_start_matches(|c| c != '/').strip_suffix(name).unwrap_or("/");
    let digest = hex::encode_upper(Sha256::digest(format!("{arn}{created}")));
    let prefix = if kind == "Role" { "AROA" } else { "AIDA" };
    let own = account.trust_policies.get(name).cloned();
    let policy = own.unwrap_or_else(|| trust::policy(&[trust::service("ec2.amazonaws.com")]));
    let policy =
        (kind == "Role").then(|| fields(&[("AssumeRolePolicyDocument", &encode(&policy))]));
    policy.unwrap_or_default()
        + &fields(&[
            ("Path", path),
            (&format!("{kind}Name"), name),
            (&format!("{kind}Id"), &format!("{prefix}{digest:.17}")),
            ("Arn", arn),
            ("CreateDate", &format!("{created:.0}")),
        ])
}
