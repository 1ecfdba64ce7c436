//! The relay as Terraform would deploy it, beside a real API server that the hub cannot reach.

use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{
    Cluster, Entry, Fake, MEMBER, Mode, REGION, Row, Subject, rbac, repo_path, role_in,
};
use crate::tools::{ApiServer, Network, tool};

/// The function that the Terraform of `onboard --emit relays` would create.
fn planned_function(fake: &Fake) -> Value {
    let onboard = "onboard --org --emit relays --admin-role EksAccessAuditor --output relays.tf";
    fake.cli(onboard).run().exits(0);
    std::os::unix::fs::symlink(repo_path("infra"), fake.path("infra")).expect("a link");
    fake.write("eks-access-auditor-lambda.zip", "Only its digest is planned.");
    for command in ["fmt -check -diff", "init", "plan -out plan"] {
        tool(fake, &format!("tofu {command} -no-color")).run().exits(0);
    }
    let plan = tool(fake, "tofu show -json plan").run().exits(0);
    let mut changes = plan.list("resource_changes").iter();
    changes.find(|change| change["type"] == "aws_lambda_function").expect("a function")["change"]["after"]
        .clone()
}

#[test]
#[ignore = "needs kube-apiserver, kubectl, OpenTofu, socat and user namespaces"]
fn a_cluster_that_only_its_relay_can_reach_is_scanned_and_watched() {
    let fake = Fake::start();
    let auditor =
        Entry::standard(&role_in(MEMBER, "EksAccessAuditor")).groups(&["eks-access-auditor"]);
    let prod =
        fake.add(Cluster::healthy_in(MEMBER, REGION, "prod", Mode::Dual).private().entry(auditor));
    let vpc = Network::start(&fake);
    let _webhook = vpc.admit(fake.endpoint().trim_start_matches("http://").parse().unwrap());
    let server = ApiServer::start_with(&fake, &prod, &vpc.enter(), "");
    let data = fake.cluster(&prod).aws_auth.unwrap().data;
    let metadata = json!({"name": "aws-auth", "namespace": "kube-system"});
    let mut objects =
        vec![json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})];
    // Together they are more than one reply of Lambda holds.
    objects.extend((0..30).map(|n| {
        let mut binding =
            rbac::cluster_role_binding(&format!("big-{n}"), "view", Subject::Group("devs"));
        binding["metadata"]["annotations"] = json!({"note": "x".repeat(250_000)});
        binding
    }));
    server.kubectl("create", &objects);
    server.tool("kubectl apply -f").arg(repo_path("infra/rbac.yaml")).run().exits(0);

    assert!(TcpStream::connect(fake.endpoint_of(&prod).0.trim_start_matches("https://")).is_err());
    let scan = |flags: &str| fake.cli(&format!("scan --org --region us-east-1 {flags}")).json();
    scan("").exits(3).prints("it is private only");
    scan("--private-endpoints relay").exits(3).prints("has no relay");

    let function = planned_function(&fake);
    assert_eq!(function["function_name"], "eks-access-auditor-relay-vpc-0fake");
    let endpoints = &function["environment"][0]["variables"]["AUDITOR_RELAY_ENDPOINTS"];
    let variables = [
        ("_HANDLER", function["handler"].as_str().unwrap()),
        ("AUDITOR_RELAY_ENDPOINTS", endpoints.as_str().unwrap()),
        ("AUDITOR_LOG", "trace"),
        // It must need none.
        ("AWS_ACCESS_KEY_ID", ""),
    ];
    let mut runtime_api = None;
    let lambda = fake.lambda_by(&variables, |address| {
        runtime_api = Some(vpc.admit(address));
        vpc.enter()
    });
    let relay = fake.relay_from(&prod, lambda);
    let relayed = scan("--private-endpoints relay --save-snapshot s.json").exits(0);
    assert_eq!((relayed.verdict("prod"), relayed.gaps()), ("ready", &[][..]));
    assert_eq!(fake.read("s.json").matches("\"big-").count(), 30);
    server.kubectl("delete --wait=false", &objects[1..]);

    let state = fake.bucket("hub") + "/state";
    let hub = fake.lambda(&[
        ("AUDITOR_ORG", "true"),
        ("AUDITOR_STATE", &state),
        ("AUDITOR_PRIVATE_ENDPOINTS", "relay"),
    ]);
    assert_eq!(hub.invoke(&json!({})).response()["gaps"], 0);
    let watch = || hub.invoke(&json!({"step": "watch"})).response();
    assert_eq!(watch()["changed"], 0);
    let roles = data["mapRoles"].clone() + &Row::admin(&prod.role("Eve")).yaml();
    let patch = json!({"data": {"mapRoles": roles}}).to_string();
    server.tool("kubectl -n kube-system patch configmap aws-auth -p").arg(patch).run().exits(0);
    let seen = watch();
    assert_eq!((&seen["changed"], &seen["rescan"]["gaps"]), (&json!(1), &json!(0)), "{seen}");

    let log = relay.lambda.lock().unwrap().process.output();
    log.complains("too-large").never_mentions("k8s-aws-v1");
}

#[test]
#[ignore = "needs OpenTofu"]
fn the_module_refuses_clusters_of_two_vpcs() {
    let fake = Fake::start();
    for name in ["a", "b"] {
        let vpc = json!({"resourcesVpcConfig": {"vpcId": format!("vpc-0{name}")}});
        fake.add(Cluster::healthy(name, Mode::Dual).private().described(&vpc));
    }
    std::os::unix::fs::symlink(repo_path("infra"), fake.path("infra")).unwrap();
    let inputs = "source = \"./infra/terraform/relay\"\ncluster_names = [\"a\", \"b\"]\npackage = \"main.tf\"";
    fake.write("main.tf", format!("module \"relay\" {{\n{inputs}\n}}\n"));
    tool(&fake, "tofu init").run().exits(0);
    tool(&fake, "tofu plan -no-color").run().exits(1).complains("several VPCs");
}
