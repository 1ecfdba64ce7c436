//! EKS: routing, and the reads.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::{eks_writes as writes, page_size, require_region};
use crate::support::api_servers;
use crate::support::builders::{Cluster, Entry, UUID, VERSION, account_of, merge, principal_name};
use crate::support::call::{Call, Context, Handler};
use crate::support::suite::Mode;
use crate::support::wire::{Answer, Refusal, Reply, Request};
use crate::support::world::{Paging, World};

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    let path = request.segments();
    let ["clusters", cluster, rest @ ..] = path.as_slice() else {
        call.operation = "ListClusters".into();
        return (request.method == "GET" && path == ["clusters"]).then_some(list_clusters);
    };
    let (operation, handler): (&str, Handler) = match (request.method.as_str(), rest) {
        ("GET", []) => ("DescribeCluster", describe_cluster),
        ("GET", ["access-entries"]) => ("ListAccessEntries", list_entries),
        ("GET", ["access-entries", _]) => ("DescribeAccessEntry", describe_entry),
        ("GET", ["access-entries", _, "access-policies"]) => {
            ("ListAssociatedAccessPolicies", list_policies)
        }
        ("GET", ["node-groups"]) => ("ListNodegroups", list_node_groups),
        ("GET", ["node-groups", _]) => ("DescribeNodegroup", describe_node_group),
        ("GET", ["fargate-profiles"]) => ("ListFargateProfiles", list_profiles),
        ("GET", ["fargate-profiles", _]) => ("DescribeFargateProfile", describe_profile),
        ("GET", ["capabilities"]) => ("ListCapabilities", list_capabilities),
        ("GET", ["capabilities", _]) => ("DescribeCapability", describe_capability),
        ("GET", ["identity-provider-configs"]) => ("ListIdentityProviderConfigs", list_providers),
        ("POST", ["identity-provider-configs", "describe"]) => {
            ("DescribeIdentityProviderConfig", describe_provider)
        }
        ("GET", ["pod-identity-associations"]) => {
            ("ListPodIdentityAssociations", list_associations)
        }
        ("GET", ["pod-identity-associations", _]) => {
            ("DescribePodIdentityAssociation", describe_association)
        }
        ("GET", ["updates"]) => ("ListUpdates", list_updates),
        ("GET", ["updates", _]) => ("DescribeUpdate", describe_update),
        ("POST", ["update-config"]) => ("UpdateClusterConfig", writes::update_cluster_config),
        ("POST", ["access-entries"]) => ("CreateAccessEntry", writes::create_entry),
        ("POST", ["access-entries", _]) => ("UpdateAccessEntry", writes::update_entry),
        ("DELETE", ["access-entries", _]) => ("DeleteAccessEntry", writes::delete_entry),
        ("POST", ["access-entries", _, "access-policies"]) => {
            ("AssociateAccessPolicy", writes::associate)
        }
        ("DELETE", ["access-entries", _, "access-policies", _]) => {
            ("DisassociateAccessPolicy", writes::disassociate)
        }
        _ => return None,
    };
    call.operation = operation.into();
    call.cluster = Some((*cluster).to_owned());
    call.resource = match rest {
        ["access-entries", principal, ..] => entry_arn(call, principal),
        ["node-groups", name] => call.arn(&format!("nodegroup/{cluster}/{name}/{UUID}")),
        ["fargate-profiles", name] => call.arn(&format!("fargateprofile/{cluster}/{name}/{UUID}")),
        ["capabilities", name] => capability_arn(call, name),
        ["identity-provider-configs", _] => {
            let name = provider_name(request);
            call.arn(&format!("identityproviderconfig/{cluster}/oidc/{name}/{UUID}"))
        }
        ["pod-identity-associations", id] => association_arn(call, id),
        _ => call.arn(&format!("cluster/{cluster}")),
    };
    Some(handler)
}

fn entry_arn(call: &Call, principal: &str) -> String {
    let kind = principal
        .rsplit(':')
        .next()
        .and_then(|resource| resource.split('/').next())
        .unwrap_or_default();
    let (cluster, name) = (call.cluster.as_deref().unwrap_or_default(), principal_name(principal));
    call.arn(&format!("access-entry/{cluster}/{kind}/{}/{name}/{UUID}", account_of(principal)))
}

/// The request does not give the capability's type, so `type` stands in for it.
fn capability_arn(call: &Call, name: &str) -> String {
    call.arn(&format!("capability/{}/type/{name}/{UUID}", call.cluster_id().name))
}

fn provider_name(request: &Request) -> String {
    request.json()["identityProviderConfig"]["name"].as_str().unwrap_or_default().to_owned()
}

fn association_arn(call: &Call, id: &str) -> String {
    call.arn(&format!("podidentityassociation/{}/{id}", call.cluster_id().name))
}

pub(super) fn not_found(what: &str, name: &str) -> Refusal {
    Refusal::new(404, "ResourceNotFoundException", format!("No {what} found for name: {name}."))
}

/// The cluster in the path, unless it or the part of it that the path names has vanished.
pub(super) fn cluster<'a>(
    world: &'a mut World,
    call: &Call,
    request: &Request,
) -> Result<&'a mut Cluster, Refusal> {
    require_region(world, call)?;
    let cluster =
        world.cluster(&call.cluster_id()).ok_or_else(|| not_found("cluster", &request.path[1]))?;
    match request
        .path
        .iter()
        .skip(1)
        .step_by(2)
        .find(|name| cluster.conditions.vanishing.contains(*name))
    {
        Some(name) => Err(not_found("resource", name)),
        None => Ok(cluster),
    }
}

pub(super) fn require_entries(cluster: &mut Cluster) -> Result<&mut Cluster, Refusal> {
    let message = "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation.";
    (cluster.mode != Mode::ConfigMap)
        .then_some(cluster)
        .ok_or_else(|| Refusal::new(400, "InvalidRequestException", message))
}

pub(super) fn entry<'a>(
    world: &'a mut World,
    call: &Call,
    request: &Request,
) -> Result<&'a mut Entry, Refusal> {
    let entries = &mut require_entries(cluster(world, call, request)?)?.entries;
    entries.get_mut(&request.path[3]).ok_or_else(|| not_found("access entry", &request.path[3]))
}

pub(super) fn epoch(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}

fn list(
    paging: Paging,
    request: &Request,
    name: &str,
    items: impl Iterator<Item = impl Serialize>,
) -> Answer {
    let size = page_size(request.param("maxResults").and_then(|size| size.parse().ok()), 100, 100)?;
    let (page, next) = paging.page(items, request.param("nextToken"), size)?;
    Ok(Reply::json(json!({name: page, "nextToken": next})))
}

fn list_clusters(Context { world, call, request, .. }: &mut Context) -> Answer {
    require_region(world, call)?;
    let clusters = &world.accounts[&call.account].regions[&call.region].clusters;
    list(world.paging, request, "clusters", clusters.keys())
}

fn list_entries(Context { world, call, request, .. }: &mut Context) -> Answer {
    list(
        world.paging,
        request,
        "accessEntries",
        require_entries(cluster(world, call, request)?)?.entries.keys(),
    )
}

fn list_policies(Context { world, call, request, .. }: &mut Context) -> Answer {
    let paging = world.paging;
    let entry = entry(world, call, request)?;
    let policies = entry.policies.keys().map(|name| policy_json(call, entry, name));
    list(paging, request, "associatedAccessPolicies", policies)
}

fn list_node_groups(Context { world, call, request, .. }: &mut Context) -> Answer {
    list(world.paging, request, "nodegroups", cluster(world, call, request)?.node_groups.keys())
}

fn list_profiles(Context { world, call, request, .. }: &mut Context) -> Answer {
    if world
        .account(&call.account)
        .regions
        .get(&call.region)
        .is_some_and(|region| region.lacks_fargate)
    {
        let message = format!("Account {} is not authorized to use this service", call.account);
        return Err(Refusal::new(403, "AccessDeniedException", message));
    }
    list(
        world.paging,
        request,
        "fargateProfileNames",
        cluster(world, call, request)?.fargate_profiles.keys(),
    )
}

fn list_capabilities(Context { world, call, request, .. }: &mut Context) -> Answer {
    let summary = |name: &String| json!({"capabilityName": name, "arn": capability_arn(call, name), "type": "ARGOCD", "status": "ACTIVE"});
    list(
        world.paging,
        request,
        "capabilities",
        cluster(world, call, request)?.capabilities.keys().map(summary),
    )
}

fn list_providers(Context { world, call, request, .. }: &mut Context) -> Answer {
    let paging = world.paging;
    let names = cluster(world, call, request)?.oidc_providers.keys();
    let summaries = names.map(|name| json!({"type": "oidc", "name": name}));
    list(paging, request, "identityProviderConfigs", summaries)
}

fn list_associations(Context { world, call, request, .. }: &mut Context) -> Answer {
    let paging = world.paging;
    let summaries = cluster(world, call, request)?.pod_identities.iter().map(|(id, association)| {
        json!({
            "clusterName": call.cluster, "associationId": id, "associationArn": association_arn(call, id),
            "namespace": association["namespace"], "serviceAccount": association["serviceAccount"],
        })
    });
    list(paging, request, "associations", summaries)
}

fn list_updates(Context { world, call, request, .. }: &mut Context) -> Answer {
    list(
        world.paging,
        request,
        "updateIds",
        cluster(world, call, request)?.conditions.updates.keys(),
    )
}

fn describe_cluster(Context { world, call, request, shared }: &mut Context) -> Answer {
    let share = world.share_api_server;
    let cluster = cluster(world, call, request)?;
    let (endpoint, ca) = api_servers::endpoint(shared, cluster, share);
    let mut description = json!({
        "name": cluster.id.name, "arn": call.resource, "createdAt": epoch(cluster.created),
        "version": VERSION, "platformVersion": "eks.9", "status": "ACTIVE",
        "id": cluster.description["outpostConfig"].is_object().then_some(UUID),
        "endpoint": endpoint, "certificateAuthority": {"data": STANDARD.encode(ca)},
        "roleArn": cluster.id.role("EksCluster"),
        "identity": {"oidc": {"issuer": format!("https://{}", cluster.id.issuer())}},
        "accessConfig": {"authenticationMode": cluster.mode.name()},
        "resourcesVpcConfig": {
            "vpcId": "vpc-0fake", "subnetIds": ["subnet-0a", "subnet-0b"],
            "securityGroupIds": ["sg-0additional"], "clusterSecurityGroupId": "sg-0cluster",
            "endpointPublicAccess": true, "endpointPrivateAccess": false, "publicAccessCidrs": ["0.0.0.0/0"],
        },
        "logging": {"clusterLogging": [
            {"types": ["audit"], "enabled": cluster.audit_log.is_some()},
            {"types": ["authenticator"], "enabled": !cluster.conditions.authenticator_log.is_empty()},
            {"types": ["api", "controllerManager", "scheduler"], "enabled": false},
        ]},
        "health": {"issues": []}, "tags": {},
    });
    merge(&mut description, &cluster.description);
    Ok(Reply::json(json!({"cluster": description})))
}

fn describe_entry(Context { world, call, request, .. }: &mut Context) -> Answer {
    Ok(entry_reply(call, entry(world, call, request)?))
}

pub(super) fn entry_reply(call: &Call, entry: &Entry) -> Reply {
    Reply::json(json!({"accessEntry": {
        "clusterName": call.cluster, "principalArn": entry.arn, "accessEntryArn": entry_arn(call, &entry.arn),
        "type": entry.kind, "username": entry.effective_username(), "kubernetesGroups": entry.groups,
        "createdAt": epoch(entry.created), "modifiedAt": epoch(entry.modified), "tags": entry.tags,
    }}))
}

pub(super) fn policy_arn(call: &Call, name: &str) -> String {
    format!("arn:{}:eks::aws:cluster-access-policy/{name}", call.partition())
}

pub(super) fn policy_json(call: &Call, entry: &Entry, name: &str) -> Value {
    let namespaces = &entry.policies[name];
    json!({
        "policyArn": policy_arn(call, name),
        "accessScope": {"type": if namespaces.is_empty() { "cluster" } else { "namespace" }, "namespaces": namespaces},
        "associatedAt": epoch(entry.modified), "modifiedAt": epoch(entry.modified),
    })
}

fn describe_node_group(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (cluster, name) = (cluster(world, call, request)?, &request.path[3]);
    let group = cluster.node_groups.get(name).ok_or_else(|| not_found("node group", name))?;
    let issues = group.issues.iter().map(
        |(code, message)| json!({"code": code, "message": message, "resourceIds": [group.role]}),
    );
    Ok(Reply::json(json!({"nodegroup": {
        "nodegroupName": name, "nodegroupArn": call.resource, "clusterName": call.cluster,
        "createdAt": epoch(group.created.unwrap_or(cluster.created)),
        "status": group.status, "nodeRole": group.role,
        "amiType": group.ami_type, "capacityType": "ON_DEMAND", "instanceTypes": ["m7i.large"],
        "scalingConfig": {"minSize": 1, "maxSize": 3, "desiredSize": 2},
        "health": {"issues": issues.collect::<Vec<_>>()}, "tags": {},
    }})))
}

fn describe_profile(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (cluster, name) = (cluster(world, call, request)?, &request.path[3]);
    let role =
        cluster.fargate_profiles.get(name).ok_or_else(|| not_found("Fargate Profile", name))?;
    let issues = cluster.fargate_issue.map(|code| json!({"code": code, "message": "Unhealthy."}));
    Ok(Reply::json(json!({"fargateProfile": {
        "fargateProfileName": name, "fargateProfileArn": call.resource, "clusterName": call.cluster,
        "createdAt": epoch(cluster.created), "status": "ACTIVE", "podExecutionRoleArn": role,
        "selectors": [{"namespace": name}], "health": {"issues": issues.as_slice()}, "tags": {},
    }})))
}

fn describe_capability(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (cluster, name) = (cluster(world, call, request)?, &request.path[3]);
    let role = cluster.capabilities.get(name).ok_or_else(|| not_found("capability", name))?;
    Ok(Reply::json(json!({"capability": {
        "capabilityName": name, "arn": call.resource, "clusterName": call.cluster, "type": "ARGOCD",
        "roleArn": role, "status": "ACTIVE", "createdAt": epoch(cluster.created),
    }})))
}

fn describe_provider(Context { world, call, request, .. }: &mut Context) -> Answer {
    if request.json()["identityProviderConfig"]["type"] != "oidc" {
        return Err(Refusal::new(400, "InvalidParameterException", "The type must be oidc."));
    }
    let (cluster, name) = (cluster(world, call, request)?, provider_name(request));
    let provider = (cluster.oidc_providers.get(&name))
        .filter(|_| !cluster.conditions.vanishing.contains(&name))
        .ok_or_else(|| not_found("identity provider config", &name))?;
    let mut oidc = json!({
        "identityProviderConfigArn": call.resource, "clusterName": call.cluster, "tags": {},
    });
    merge(&mut oidc, provider);
    Ok(Reply::json(json!({"identityProviderConfig": {"oidc": oidc}})))
}

fn describe_association(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (cluster, id) = (cluster(world, call, request)?, &request.path[3]);
    let members = cluster.pod_identities.get(id).ok_or_else(|| not_found("association", id))?;
    let mut association = json!({
        "associationArn": call.resource, "clusterName": call.cluster, "tags": {},
        "createdAt": epoch(cluster.created), "modifiedAt": epoch(cluster.created),
    });
    merge(&mut association, members);
    Ok(Reply::json(json!({"association": association})))
}

fn describe_update(Context { world, call, request, .. }: &mut Context) -> Answer {
    let id = &request.path[3];
    let update = cluster(world, call, request)?
        .conditions
        .updates
        .get(id)
        .ok_or_else(|| not_found("update", id))?;
    Ok(Reply::json(json!({"update": update})))
}
