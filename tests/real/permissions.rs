//! `Permissions::allows` against Kubernetes' own authorizer, over generated roles and requests.

#[allow(dead_code)]
#[path = "../../src/access/permissions.rs"]
mod source;

use serde_json::{Value, json};

use self::source::{Decision, Permission, Permissions, Request};
use crate::model::{Binding, PolicyRule, RbacSubject, RoleRef};
use crate::support::{Cluster, Fake, Mode, Subject, rbac};
use crate::tools::{ApiServer, Dice};

const USERS: usize = 60;
const REQUESTS_EACH: usize = 50;

fn list(dice: &mut Dice, words: &[&str]) -> Vec<String> {
    (0..dice.pick(&[1, 2, 2, 3])).map(|_| dice.pick(words).to_owned()).collect()
}

fn rule(dice: &mut Dice) -> PolicyRule {
    let verbs = list(dice, &["get", "create", "GET", "*"]);
    if dice.pick(&[true, false, false, false]) {
        let urls = ["/x", "/x/", "/x/y", "/x/*", "/x*", "/x/**", "/*/y", "*"];
        return PolicyRule { verbs, non_resource_urls: list(dice, &urls), ..PolicyRule::default() };
    }
    let resources = ["pods", "pods/exec", "pods/*", "*/scale", "*/*", "pod*", "jobs", "*"];
    let is_named = dice.pick(&[true, false, false]);
    PolicyRule {
        verbs,
        api_groups: list(dice, &["", "apps", "*.k8s.io", "*"]),
        resources: list(dice, &resources),
        resource_names: if is_named { list(dice, &["a", "b", "", "*"]) } else { Vec::new() },
        ..PolicyRule::default()
    }
}

fn binding(dice: &mut Dice, user: &str, name: String) -> Binding {
    Binding {
        namespace: dice
            .pick(&[None, None, Some("default"), Some("kube-system")])
            .map(str::to_owned),
        subjects: vec![RbacSubject::User(user.to_owned())],
        role: RoleRef::ClusterRole(name.clone()),
        rules: (0..3).map(|_| rule(dice)).collect(),
        name,
    }
}

fn objects(Binding { name, namespace, rules, .. }: &Binding, user: &str) -> [Value; 2] {
    let rules: Vec<_> = rules.iter().map(|rule| json!(rule)).collect();
    let binding = match namespace {
        Some(place) => rbac::role_binding(place, name, "ClusterRole", name, Subject::User(user)),
        None => rbac::cluster_role_binding(name, name, Subject::User(user)),
    };
    [rbac::cluster_role(name, &rules), binding]
}

fn request(dice: &mut Dice) -> Request<'static> {
    let verb = dice.pick(&["get", "get", "create", "delete", "*"]);
    if dice.pick(&[true, false, false, false]) {
        return Request::Url { verb, path: dice.pick(&["/x", "/x/", "/x/y", "/xy", "/z/y", "*"]) };
    }
    Request::Resource {
        verb,
        group: dice.pick(&["", "", "apps", "batch.k8s.io", "*"]),
        resource: dice.pick(&[
            "pods",
            "pods/exec",
            "pods/scale",
            "jobs",
            "jobs/scale",
            "scale",
            "*",
        ]),
        name: dice.pick(&["", "a", "c"]),
        namespace: dice.pick(&[None, Some("default"), Some("kube-system"), Some("kube")]),
    }
}

fn spec(user: &str, request: Request<'_>) -> Value {
    match request {
        Request::Url { verb, path } => {
            json!({"user": user, "nonResourceAttributes": {"verb": verb, "path": path}})
        }
        Request::Resource { verb, group, resource, name, namespace } => {
            let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            json!({"user": user, "resourceAttributes": {
                "verb": verb, "group": group, "resource": resource, "subresource": subresource,
                "name": name, "namespace": namespace,
            }})
        }
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn allows_agrees_with_subject_access_review() {
    let fake = Fake::start();
    let server = ApiServer::start(&fake, &fake.add(Cluster::healthy("prod", Mode::Api)));
    let dice = &mut Dice(11);
    let (mut created, mut specs, mut ours) = (Vec::new(), Vec::new(), Vec::new());
    for user in (0..USERS).map(|index| format!("user-{index}")) {
        let bindings = [0, 1].map(|index| binding(dice, &user, format!("{user}-{index}")));
        created.extend(bindings.iter().flat_map(|binding| objects(binding, &user)));
        let permissions: Permissions<'_> = bindings.iter().map(Permission::from).collect();
        for request in (0..REQUESTS_EACH).map(|_| request(dice)) {
            specs.push(spec(&user, request));
            ours.push((request, permissions.allows(request)));
        }
    }
    server.kubectl("create --validate=false", &created);

    // Denied and allowed, for resources and for URLs.
    let mut counts = [[0; 2]; 2];
    for (((request, ours), status), spec) in ours.into_iter().zip(server.review(&specs)).zip(&specs)
    {
        let allowed = status["allowed"] == true;
        assert_eq!(ours, if allowed { Decision::Yes } else { Decision::No }, "{spec}: {status}");
        counts[usize::from(matches!(request, Request::Url { .. }))][usize::from(allowed)] += 1;
    }

    assert!(counts.as_flattened().iter().all(|count| *count > 50), "{counts:?}");
}
