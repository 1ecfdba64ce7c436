//! Reads the objects of the EKS API, which every tool but Terraform writes in much the same way.

use serde_json::Value;

use super::error::FileError;
use super::fields::{field, has_placeholder, is_token, list, literal, scalar_text, strings, text};
use super::{Body, Entry, Side};
use crate::access::Limit;
use crate::model::{AccessPolicy, EntryType, PolicyScope, Principal};

const PRINCIPAL: &str = "principalArn";
const POLICY: &str = "policyArn";

/// Reads the authentication settings of an object that has an `accessConfig` field.
pub(super) fn cluster(cluster: &Value) -> Body {
    let access = field(cluster, "accessConfig");
    let bootstrap = field(access, "bootstrapClusterCreatorAdminPermissions");
    let creator_is_admin =
        scalar_text(bootstrap).is_none_or(|it| !it.eq_ignore_ascii_case("false"));
    let mode = field(access, "authenticationMode");
    match constant(mode).and_then(|mode| mode.parse().ok()) {
        None if !mode.is_null() => Body::unknown(Side::Mode, "authenticationMode", None),
        mode => Body::Cluster { mode, creator_is_admin, tags: None },
    }
}

/// Reads an access entry. Returns the entry first, and then its policies.
pub(super) fn entry(item: &Value) -> Result<Vec<Body>, FileError> {
    let username = ["username", "kubernetesUsername"];
    let fields = ["type", "kubernetesGroups", "accessPolicies", username[0], username[1]];
    let principal = match principal(item, &fields) {
        Ok(principal) => principal,
        Err(instead) => return Ok(vec![*instead]),
    };
    let kind = constant(field(item, "type")).map_or(EntryType::Standard, Into::into);
    let username = username.iter().find_map(|name| text(field(item, name)));
    let mut groups = strings(item, "kubernetesGroups")?;
    // CloudFormation turns an empty list parameter into a list of one empty string.
    groups.remove("");
    let mut bodies = vec![Body::Entry(Entry {
        omitted: username.is_none().then(|| Entry::USERNAME.to_owned()).into_iter().collect(),
        username,
        groups,
        ..Entry::new(principal.clone(), kind)
    })];
    for item in list(item, "accessPolicies")? {
        bodies.push(policy(principal.clone(), item)?);
    }
    Ok(bodies)
}

/// Reads a policy association that is a resource of its own.
pub(super) fn association(item: &Value) -> Result<Body, FileError> {
    Ok(match principal(item, &[POLICY, "accessScope"]) {
        Ok(principal) => policy(principal, item)?,
        Err(instead) => *instead,
    })
}

/// Returns the principal if it and all the `fields` are known. Otherwise the error is the
/// [`Body::Unknown`] or [`Body::Refused`] that stands for the resource.
fn principal(item: &Value, fields: &[&str]) -> Result<Principal, Box<Body>> {
    let arn = literal(field(item, PRINCIPAL));
    let principal = arn.as_ref().and_then(|arn| arn.parse().ok());
    match (principal, fields.iter().find(|name| has_placeholder(field(item, name)))) {
        (Some(principal), None) => Ok(principal),
        (None, _) => Err(Box::new(match arn.filter(|arn| !is_token(arn)) {
            Some(arn) => Body::Refused { arn, principal: None },
            None => Body::unknown(Side::Entries, PRINCIPAL, None),
        })),
        (principal, Some(name)) => Err(Body::unknown(Side::Entries, name, principal).into()),
    }
}

fn policy(principal: Principal, item: &Value) -> Result<Body, FileError> {
    let arn = text(field(item, POLICY)).ok_or(FileError::Missing("an access policy", POLICY))?;
    if Limit::of_policy_arn(&arn).is_some() {
        let principal = Some(principal);
        return Ok(if is_token(&arn) {
            Body::unknown(Side::Entries, POLICY, principal)
        } else {
            Body::Refused { arn, principal }
        });
    }
    let scope = field(item, "accessScope");
    let scope = match constant(field(scope, "type")).as_deref() {
        Some("NAMESPACE") => PolicyScope::Namespaces(strings(scope, "namespaces")?),
        Some("CLUSTER") | None => PolicyScope::Cluster,
        Some(_) => {
            let expected = "`cluster` or `namespace`";
            return Err(FileError::WrongType("the type of an accessScope".to_owned(), expected));
        }
    };
    Ok(Body::Policy { principal, policy: AccessPolicy::from_arn(&arn, scope) })
}

/// Reads one of the API's constants, such as `STANDARD`. Cluster API writes them in lower case.
fn constant(value: &Value) -> Option<String> {
    text(value).map(|text| text.to_ascii_uppercase())
}
