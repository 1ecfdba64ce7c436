//! The Kubernetes API: aws-auth, RBAC lists, and the token webhook of a real API server.

use serde_json::{Value, json};

use super::aws::credentials::Identity;
use super::builders::{AwsAuth, Cluster, ClusterId, UUID, account_of, principal_name, rbac};
use super::call::{Call, Context, Handler, Routed, unsupported};
use super::server::{Shared, lock};
use super::suite::{Api, Mode};
use super::token;
use super::wire::{Answer, Protocol, Refusal, Reply, Request, items, text};
use super::world::World;

pub(crate) fn route(shared: &Shared, id: &ClusterId, request: &Request) -> Routed {
    let (operation, handler): (String, Handler) = match request.segments().as_slice() {
        ["api", "v1", "namespaces", "kube-system", "configmaps", "aws-auth"] => {
            match request.method.as_str() {
                "GET" => ("get configmaps".into(), get_aws_auth),
                "PUT" => ("update configmaps".into(), write_aws_auth),
                "PATCH" => ("patch configmaps".into(), write_aws_auth),
                "DELETE" => ("delete configmaps".into(), delete_aws_auth),
                _ => (String::new(), unsupported),
            }
        }
        ["apis", rbac::GROUP, "v1", resource] => (format!("list {resource}"), list_rbac),
        ["version" | "api" | "apis"] | ["api", "v1"] => ("get discovery".into(), discovery),
        _ => (String::new(), unsupported),
    };
    let token = request.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    let mut world = lock(&shared.world);
    let caller = authenticate(shared, &mut world, id, token.unwrap_or_default())
        .filter(|caller| caller.account == id.account)
        .filter(|_| {
            world.cluster(id).is_some_and(|cluster| cluster.conditions.api != Api::Unauthorized)
        });
    let unauthorized: Handler = |_| Err(Refusal::new(401, "Unauthorized", "Unauthorized"));
    let handler = if caller.is_some() { handler } else { unauthorized };
    let call = Call::new("kubernetes", caller.unwrap_or_default(), &id.region);
    let call = Call { operation, cluster: Some(id.name.clone()), resource: id.arn(), ..call };
    Routed { call, protocol: Protocol::Kubernetes, handler }
}

fn authenticate(
    shared: &Shared,
    world: &mut World,
    id: &ClusterId,
    token: &str,
) -> Option<Identity> {
    let own_origin =
        world.accept_tokens_for_own_endpoint.then(|| format!("http://{}", shared.address));
    token::verify(token, world.cluster(id)?.token_audience(), own_origin.as_deref())
        .inspect_err(|reason| eprintln!("the fake refused a token for {}: {reason}", id.name))
        .ok()
}

fn authorize<'a>(world: &'a mut World, call: &Call) -> Result<&'a mut Cluster, Refusal> {
    let (_, resource) = call.operation.split_once(' ').unwrap_or_default();
    let cluster = world.cluster(&call.cluster_id());
    let allowed = cluster.filter(|cluster| !cluster.conditions.forbidden.contains(resource));
    allowed.ok_or_else(|| call.denied(Protocol::Kubernetes, ""))
}

fn not_found() -> Refusal {
    Refusal::new(404, "NotFound", r#"configmaps "aws-auth" not found"#)
}

fn get_aws_auth(Context { world, call, .. }: &mut Context) -> Answer {
    Ok(Reply::json(authorize(world, call)?.aws_auth.as_ref().ok_or_else(not_found)?.manifest()))
}

fn delete_aws_auth(Context { world, call, .. }: &mut Context) -> Answer {
    authorize(world, call)?.aws_auth.take().ok_or_else(not_found)?;
    Ok(Reply::json(json!({"kind": "Status", "apiVersion": "v1", "status": "Success"})))
}

/// Takes a whole object, a merge patch, or a JSON patch of the keys under `data`.
fn write_aws_auth(Context { world, call, request, .. }: &mut Context) -> Answer {
    let aws_auth = authorize(world, call)?.aws_auth.as_mut().ok_or_else(not_found)?;
    let body: Value = serde_saphyr::from_slice(&request.body)
        .map_err(|error| Refusal::new(400, "BadRequest", error.to_string()))?;
    let version = body["metadata"]["resourceVersion"].as_str();
    if version.is_some_and(|version| version != aws_auth.version.to_string()) {
        return Err(Refusal::new(409, "Conflict", "the object has been modified"));
    }
    let mut changes = body["data"].as_object().cloned().unwrap_or_default();
    for step in items(&body) {
        let key = text(&step["path"]).strip_prefix("/data/").filter(|_| step["op"] != "test");
        let key = key.ok_or_else(|| Refusal::new(422, "Invalid", "the fake lacks this patch"))?;
        changes.insert(key.to_owned(), step["value"].clone());
    }
    if request.method == "PUT" {
        for key in aws_auth.data.keys() {
            changes.entry(key).or_insert(Value::Null);
        }
    }
    let mut written: AwsAuth = aws_auth.clone();
    for (key, value) in &changes {
        if written.data.get(key).map(String::as_str) != value.as_str() {
            written.write(request.param("fieldManager").unwrap_or("kubectl"), key, value.as_str());
        }
    }
    let reply = Reply::json(written.manifest());
    if request.param("dryRun").is_none() {
        *aws_auth = written;
    }
    Ok(reply)
}

fn list_rbac(Context { world, call, request, .. }: &mut Context) -> Answer {
    let kinds = ["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"];
    let kind = kinds.into_iter().find(|kind| kind.to_lowercase() + "s" == request.path[3]);
    let kind = kind.ok_or_else(|| Refusal::new(404, "NotFound", "no such resource"))?;
    let paging = world.paging;
    let objects = rbac::DEFAULTS.iter().chain(&authorize(world, call)?.rbac);
    let limit =
        request.param("limit").and_then(|limit| limit.parse().ok()).filter(|limit| *limit > 0);
    let objects = objects.filter(|object| object["kind"] == kind);
    // Without a limit, Kubernetes never pages.
    let (page, next) = match limit {
        Some(limit) => paging.page(objects, request.param("continue"), limit)?,
        None => (objects.collect(), None),
    };
    let mut list = json!({
        "kind": format!("{kind}List"), "apiVersion": format!("{}/v1", rbac::GROUP),
        "metadata": {"resourceVersion": "1000", "continue": next}, "items": page,
    });
    // The items of a list do not repeat their type.
    for item in list["items"].as_array_mut().into_iter().flatten() {
        item["kind"].take();
        item["apiVersion"].take();
    }
    Ok(Reply::json(list))
}

/// Enough for kubectl to find ConfigMaps.
fn discovery(Context { world, call, request, .. }: &mut Context) -> Answer {
    authorize(world, call)?;
    Ok(Reply::json(match request.segments().as_slice() {
        ["version"] => json!({
            "major": "1", "minor": "34", "gitVersion": "v1.34.3-eks", "gitCommit": "", "gitTreeState": "clean",
            "buildDate": "2026-01-01T00:00:00Z", "goVersion": "go1.24", "compiler": "gc", "platform": "linux/amd64",
        }),
        ["api"] => json!({"kind": "APIVersions", "versions": ["v1"]}),
        ["apis"] => json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": []}),
        _ => json!({"kind": "APIResourceList", "groupVersion": "v1", "resources": [{
            "name": "configmaps", "singularName": "configmap", "shortNames": ["cm"], "kind": "ConfigMap",
            "namespaced": true, "verbs": ["get", "update", "patch", "delete"],
        }]}),
    }))
}

pub(crate) fn route_token_review(request: &Request) -> Option<Routed> {
    let ["token-review", _, region, name] = request.segments()[..] else { return None };
    let call = Call::new("authenticator", Identity::default(), region);
    let call = Call { operation: "TokenReview".into(), cluster: Some(name.to_owned()), ..call };
    Some(Routed { call, protocol: Protocol::Kubernetes, handler: review_token })
}

/// Answers as the authenticator does, except that access policies have no effect.
#[expect(clippy::unnecessary_wraps, reason = "the signature of every handler")]
fn review_token(Context { world, request, shared, .. }: &mut Context) -> Answer {
    let id = ClusterId::new(&request.path[1], &request.path[2], &request.path[3]);
    let review = request.json();
    let user =
        authenticate(shared, world, &id, text(&review["spec"]["token"])).and_then(|caller| {
            let (username, groups) = mapping(world.cluster(&id)?, &caller)?;
            let Identity { account, role } = caller;
            let extra = json!({
                "arn": [format!("arn:aws:sts::{account}:assumed-role/{role}/session")],
                "canonicalArn": [format!("arn:aws:iam::{account}:role/{role}")],
            });
            let username = username.replace("{{SessionName}}", "session");
            Some(json!({"username": username, "uid": UUID, "groups": groups, "extra": extra}))
        });
    Ok(Reply::json(json!({
        "apiVersion": review["apiVersion"], "kind": "TokenReview",
        "status": {"authenticated": user.is_some(), "user": user},
    })))
}

/// The username and groups of the caller's entry, else of its row, else of the hidden creator.
fn mapping(cluster: &Cluster, caller: &Identity) -> Option<(String, Value)> {
    let is_caller =
        |arn: &str| account_of(arn) == caller.account && principal_name(arn) == caller.role;
    if let Some(entry) = cluster.entries.values().find(|entry| is_caller(&entry.arn)) {
        return Some((entry.effective_username(), json!(entry.groups)));
    }
    let roles = cluster.aws_auth.as_ref().and_then(|map| map.data.get("mapRoles"));
    let rows: Vec<Value> =
        roles.and_then(|text| serde_saphyr::from_str(text).ok()).unwrap_or_default();
    match rows.iter().rfind(|row| cluster.mode != Mode::Api && is_caller(text(&row["rolearn"]))) {
        Some(row) => Some((text(&row["username"]).to_owned(), row["groups"].clone())),
        None => (cluster.mode == Mode::ConfigMap && is_caller(&cluster.creator))
            .then(|| ("kubernetes-admin".to_owned(), json!(["system:masters"]))),
    }
}
