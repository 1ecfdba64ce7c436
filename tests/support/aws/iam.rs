//! IAM.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::page_size;
use crate::support::builders::principal_name;
use crate::support::call::{Call, Context, Handler};
use crate::support::trust;
use crate::support::wire::{Answer, Refusal, Reply, Request, fields, tag};
use crate::support::world::{Account, Principal};

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    match call.operation.as_str() {
        "ListRoles" => Some(|context| list(context, "Role")),
        "ListUsers" => Some(|context| list(context, "User")),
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
    let more = tag("IsTruncated", next.is_some())
        + &next.map(|next| tag("Marker", next)).unwrap_or_default();
    Ok(Reply::query(&call.operation, &(tag(&format!("{kind}s"), members) + &more)))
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
    let encoded = utf8_percent_encode(&policy, NON_ALPHANUMERIC).to_string();
    let policy = (kind == "Role").then(|| fields(&[("AssumeRolePolicyDocument", &encoded)]));
    policy.unwrap_or_default()
        + &fields(&[
            ("Path", path),
            (&format!("{kind}Name"), name),
            (&format!("{kind}Id"), &format!("{prefix}{digest:.17}")),
            ("Arn", arn),
            ("CreateDate", &format!("{created:.0}")),
        ])
}
