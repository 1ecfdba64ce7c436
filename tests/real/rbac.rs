//! The shipped RBAC manifest, and the auditor's reading of RBAC, against Kubernetes' own authorizer.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::rbac::{self, GROUP, rule};
use crate::support::{
    CALLER_ROLE, Cluster, ClusterId, Entry, Fake, Mode, Row, Subject, repo_path, role, time,
};
use crate::tools::{ApiServer, Dice};

const AUDITOR: &str = "eks-access-auditor";
const SYSTEM: &str = "kube-system";

fn start(fake: &Fake) -> (ClusterId, ApiServer) {
    let auditor = Entry::standard(&role(CALLER_ROLE)).groups(&[AUDITOR]);
    let id = fake.add(Cluster::healthy("prod", Mode::Dual).entry(auditor));
    let server = ApiServer::start(fake, &id);
    (id, server)
}

fn grant_the_auditor(server: &ApiServer) {
    server.tool("kubectl apply -f").arg(repo_path("infra/rbac.yaml")).run().exits(0);
}

fn aws_auth(rows: &[Row]) -> Value {
    let rows: String = rows.iter().map(Row::yaml).collect();
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "aws-auth", "namespace": SYSTEM}, "data": {"mapRoles": rows}})
}

fn request(verb: &str, group: &str, resource: &str, namespace: &str, name: &str) -> Value {
    json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace, "name": name})
}

/// For each caller, the status of a `SubjectAccessReview` of each request.
fn review(server: &ApiServer, callers: &[Row], requests: &[Value]) -> Vec<Vec<Value>> {
    let spec = |caller: &Row, request: &Value| {
        let groups = [&caller.groups[..], &["system:authenticated".to_owned()]].concat();
        json!({"user": caller.username, "groups": groups, "resourceAttributes": request})
    };
    let specs =
        callers.iter().flat_map(|caller| requests.iter().map(|request| spec(caller, request)));
    let statuses = server.review(&specs.collect::<Vec<_>>());
    statuses.chunks(requests.len()).map(<[_]>::to_vec).collect()
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_shipped_manifest_allows_a_scan_and_nothing_more() {
    let fake = Fake::start();
    let (_, server) = start(&fake);
    fake.world().create_principal(&role("Idle"), time("2025-01-01T00:00:00Z"));
    let rows = [
        Row::node(&role("Nodes")),
        Row::fargate(&role("Fargate")),
        Row::new(&role("Idle"), "idle", &[]),
    ];
    server.kubectl("create", &[aws_auth(&rows)]);
    let refused = fake.cli("scan").json().exits(3);
    let gaps: Vec<_> =
        refused.gaps().iter().map(|gap| json!([gap["source"], gap["kind"]])).collect();
    assert_eq!(gaps, [json!(["aws-auth", "denied"]), json!(["rbac", "denied"])]);

    grant_the_auditor(&server);
    let scan = fake.cli("scan").json().exits(0);
    assert!(scan.gaps().is_empty() && scan.rules_above_low().is_empty(), "{scan}");
    // It takes both aws-auth and RBAC to know this.
    assert_eq!(scan.finding("grants-nothing")["principal"], role("Idle"));

    let mut requests = vec![
        request("get", "", "configmaps", SYSTEM, "aws-auth"),
        request("get", "", "configmaps", SYSTEM, "coredns"),
        request("list", "", "configmaps", SYSTEM, ""),
        request("create", "", "serviceaccounts", SYSTEM, ""),
    ];
    requests.extend(["get", "list", "watch"].map(|verb| request(verb, "", "secrets", SYSTEM, "")));
    for verb in ["create", "update", "patch", "delete", "deletecollection", "bind", "escalate"] {
        requests.push(request(verb, "", "configmaps", SYSTEM, "aws-auth"));
        let kinds = ["roles", "rolebindings", "clusterroles", "clusterrolebindings"];
        requests.extend(kinds.map(|kind| request(verb, GROUP, kind, SYSTEM, AUDITOR)));
    }
    let statuses = review(&server, &[Row::new("", "auditor", &[AUDITOR])], &requests).remove(0);
    let allowed = requests.iter().zip(statuses).filter(|(_, status)| status["allowed"] == true);
    assert_eq!(allowed.map(|(request, _)| request).collect::<Vec<_>>(), [&requests[0]]);
}

impl Dice {
    /// Users, groups and service accounts share these names, and must not be confused.
    fn name(&mut self) -> String {
        format!("{}{}", self.pick(&["a", "A", "b"]), self.pick(&[0, 1, 2, 3, 4, 5, 6]))
    }

    fn rule(&mut self) -> Value {
        let mut rule = rule(
            self.pick(&[&["*"][..], &["*"], &[""], &["apps", ""], &["apps"]]),
            self.pick(&[
                &["*"][..],
                &["*"],
                &["configmaps"],
                &["pods", "configmaps"],
                &["*/status"],
            ]),
            self.pick(&[
                &["*"][..],
                &["*"],
                &["get"],
                &["patch"],
                &["update"],
                &["create"],
                &["delete"],
                &["create", "deletecollection"],
            ]),
        );
        rule["resourceNames"] =
            self.pick(&[&[][..], &[], &[], &["aws-auth"], &["coredns"], &["*"]]).into();
        rule
    }

    fn subject(&mut self) -> Value {
        let name = self.name();
        match self.pick(&["User", "Group", "Group", "ServiceAccount"]) {
            "ServiceAccount" => {
                json!({"kind": "ServiceAccount", "namespace": "default", "name": name.to_lowercase()})
            }
            kind => json!({"apiGroup": GROUP, "kind": kind, "name": name}),
        }
    }

    /// A binding and its role.
    fn binding(&mut self, name: &str) -> (Value, Value) {
        let rules = [self.rule(), self.rule(), self.rule()];
        let (namespace, nobody) = (self.pick(&[SYSTEM, SYSTEM, "default"]), Subject::User(""));
        let (mut binding, role) =
            match self.pick(&["cluster", "cluster", "borrowed", "local", "elsewhere"]) {
                "cluster" => (
                    rbac::cluster_role_binding(name, name, nobody),
                    rbac::cluster_role(name, &rules),
                ),
                "borrowed" => (
                    rbac::role_binding(namespace, name, "ClusterRole", name, nobody),
                    rbac::cluster_role(name, &rules),
                ),
                "local" => (
                    rbac::role_binding(namespace, name, "Role", name, nobody),
                    rbac::role(namespace, name, &rules),
                ),
                _ => (
                    rbac::role_binding(namespace, name, "Role", name, nobody),
                    rbac::role("kube-public", name, &rules),
                ),
            };
        binding["subjects"] = json!([self.subject(), self.subject()]);
        (binding, role)
    }

    fn caller(&mut self, index: usize) -> Row {
        let prefix = if index < 3 { "system:serviceaccount:default:" } else { "" };
        Row::new(
            &role(&format!("Caller{index}")),
            &format!("{prefix}{}", self.name()),
            &[&self.name()],
        )
    }
}

/// While no role exists, Kubernetes' refusal names the role of every binding that applies.
fn bindings_that_apply(server: &ApiServer, callers: &[Row]) -> Vec<BTreeSet<String>> {
    let requests = [SYSTEM, "default"].map(|namespace| request("get", "", "pods", namespace, ""));
    let named = |statuses: Vec<Value>| {
        generated_names(statuses.iter().filter_map(|status| status["reason"].as_str()))
    };
    review(server, callers, &requests).into_iter().map(named).collect()
}

fn generated_names<'a>(texts: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    let words = texts.flat_map(|text| text.split([' ', '/', '"']));
    words.filter(|word| word.starts_with("made-")).map(str::to_owned).collect()
}

/// Whether each caller is admin, and whether it can change what aws-auth says.
fn powers(server: &ApiServer, callers: &[Row]) -> Vec<(bool, bool)> {
    let on_aws_auth = |verb, name| request(verb, "", "configmaps", SYSTEM, name);
    let mut requests = vec![request("*", "*", "*", "", "")];
    requests.extend(["update", "patch", "delete"].map(|verb| on_aws_auth(verb, "aws-auth")));
    requests.extend(["create", "deletecollection"].map(|verb| on_aws_auth(verb, "")));
    let powers = |statuses: Vec<Value>| {
        let [admin, update, patch, delete, create, clear] =
            std::array::from_fn(|index| statuses[index]["allowed"] == true);
        (admin, update || patch || (create && (delete || clear)))
    };
    review(server, callers, &requests).into_iter().map(powers).collect()
}

#[test]
#[ignore = "needs kube-apiserver"]
fn who_agrees_with_subject_access_review() {
    let fake = Fake::start();
    let (id, server) = start(&fake);
    grant_the_auditor(&server);
    let mut outcomes = BTreeSet::new();
    for seed in 1..=4 {
        let mut dice = Dice(seed);
        let callers: Vec<_> = (0..24).map(|index| dice.caller(index)).collect();
        let (mut bindings, roles): (Vec<_>, Vec<_>) =
            (0..30).map(|index| dice.binding(&format!("made-{seed}-{index}"))).unzip();
        if seed > 2 {
            bindings[0]["subjects"][0] =
                json!({"apiGroup": GROUP, "kind": "Group", "name": "system:authenticated"});
        }
        let (rows, entries) = callers.split_at(14);
        for Row { arn, username, groups } in entries {
            let entry = Entry { groups: groups.clone(), ..Entry::standard(arn).username(username) };
            fake.edit(&id, |cluster| cluster.entry(entry));
        }
        bindings.push(aws_auth(rows));
        server.kubectl("create --validate=false", &bindings);
        let applying = bindings_that_apply(&server, &callers);
        server.kubectl("create --validate=false", &roles[2..]);
        fake.cli("scan --fail-on never --skip iam --eks-rate 1000 --save-snapshot fleet.json")
            .run()
            .exits(0);
        let answer = fake.cli("who --snapshot fleet.json").json().exits(0);

        for ((caller, applying), (admin, writes)) in
            callers.iter().zip(applying).zip(powers(&server, &callers))
        {
            let ours = answer
                .list("access")
                .iter()
                .find(|finding| finding["principal"] == caller.arn)
                .expect("a row");
            let said = json!([ours["admin"], ours["can_write_aws_auth"]]);
            let truth = json!([if admin { "yes" } else { "no" }, writes]);
            if caller.username.starts_with("system:serviceaccount:") {
                // Their bindings are not collected, so the auditor may be unsure but never wrong.
                assert!(
                    [truth, json!(["unknown", null]), json!(["unknown", writes])].contains(&said),
                    "{ours:#}"
                );
                continue;
            }
            assert_eq!(said, truth, "seed {seed}: {ours:#}");
            let named =
                ours["bindings"].as_array().expect("bindings").iter().filter_map(Value::as_str);
            assert_eq!(generated_names(named), applying, "seed {seed}: {ours:#}");
            outcomes.insert((admin, writes));
        }
        server.kubectl("delete --wait=false", &bindings);
    }
    assert_eq!(outcomes.len(), 3, "the seeds must make admins, mere writers and neither");
}
