//! What `migrate` emits, given to the programs that it is written for.

use serde_json::{Value, json};

use crate::support::{
    CALLER_ROLE, Cluster, ClusterId, Entry, Fake, Fault, Mode, Output, Row, Subject, When, rbac,
    role, user,
};
use crate::tools::{ApiServer, tool};

const SCAN: &str = "scan --region us-east-1 --fail-on never --save-snapshot fleet.json";

/// Each would do something if a shell, the AWS CLI, HCL or YAML took it for code.
const AWKWARD: [&str; 6] = [
    "$(touch ran) `touch ran`",
    "'; touch ran #",
    "${path.cwd}$${a}%{b}",
    "file://ran",
    "--debug",
    "a: \"運用\"\n\\",
];

/// A real API server with the fake cluster's aws-auth and RBAC, where the caller is admin.
pub(crate) fn serve(fake: &Fake, cluster: Cluster) -> (ClusterId, ApiServer) {
    // The server's webhook knows neither policies nor a hidden creator, so a group grants admin instead.
    let operator = Entry::admin(&role(CALLER_ROLE)).groups(&["operators"]);
    let operators = rbac::cluster_role_binding("ops", "cluster-admin", Subject::Group("operators"));
    let cluster = cluster.entry(operator).rbac(operators);
    let aws_auth = cluster.aws_auth.as_ref().map(|aws_auth| {
        let metadata = json!({"name": "aws-auth", "namespace": "kube-system"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": aws_auth.data})
    });
    let items: Value = cluster.rbac.iter().cloned().chain(aws_auth).collect();
    let id = fake.add(cluster);
    fake.world().accept_tokens_for_own_endpoint = true;
    let server = ApiServer::start(fake, &id);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    server.tool("kubectl create -f -").stdin(list.to_string()).run().exits(0);
    (id, server)
}

pub(crate) fn aws_auth_data(server: &ApiServer) -> Value {
    server.tool("kubectl -n kube-system get configmap aws-auth -o json").run().exits(0).json()["data"].clone()
}

fn awkward(mode: Mode) -> Cluster {
    let viewers =
        rbac::cluster_role_binding("viewers", "system:discovery", Subject::Group("system:viewers"));
    Cluster::healthy("prod", mode)
        .row(Row::new(&role("Ops"), "ops:{{SessionName}}", &["system:masters", "ops"]))
        .row(Row::new(&role("Dev"), "{{SessionName}}", &["system:viewers"]))
        .row(Row::new(&user("bot"), AWKWARD[0], &AWKWARD))
        .rbac(viewers)
}

fn emit(fake: &Fake, form: &str, file: &str) {
    fake.cli(&format!(
        "migrate --snapshot fleet.json --cluster prod --emit {form} --output {file}"
    ))
    .run()
    .exits(0);
}

fn write_script(fake: &Fake) {
    assert_eq!(verdict(fake), "blocked");
    emit(fake, "cli", "move.sh");
    tool(fake, "shellcheck move.sh").run().exits(0);
}

fn run(fake: &Fake, flags: &str) -> Output {
    tool(fake, &format!("bash move.sh {flags}")).env("SETTLE_SECONDS", "0").run()
}

fn verdict(fake: &Fake) -> String {
    fake.cli(SCAN).json().exits(0).verdict("prod").to_owned()
}

fn take_writes(fake: &Fake) -> Vec<String> {
    let calls = fake.take_calls().into_iter().filter(|call| call.service == "eks");
    let reads = ["List", "Describe"];
    calls
        .map(|call| call.operation)
        .filter(|name| !reads.iter().any(|read| name.starts_with(read)))
        .collect()
}

fn assert_names_stayed_data(fake: &Fake, id: &ClusterId) {
    let mut bot = fake.cluster(id).entries[&user("bot")].clone();
    let mut groups = AWKWARD;
    groups.sort_unstable();
    bot.groups.sort();
    assert_eq!(
        (bot.username.as_deref(), bot.groups),
        (Some(AWKWARD[0]), groups.map(String::from).to_vec())
    );
    assert!(!std::path::Path::new(&fake.path("ran")).exists());
}

#[test]
#[ignore = "needs the AWS CLI, kubectl, jq, shellcheck and kube-apiserver"]
fn the_script_takes_a_cluster_from_config_map_to_api() {
    let fake = Fake::start();
    let (prod, server) = serve(&fake, awkward(Mode::ConfigMap));
    let original = aws_auth_data(&server);
    write_script(&fake);

    // Stopped between an admin's entry and its policy, the admin is still admin.
    fake.inject(When::operation("AssociateAccessPolicy"), Fault::Denied);
    assert_ne!(run(&fake, "").code, Some(0));
    fake.heal();
    let groups = fake.cluster(&prod).entries[&role("Ops")].groups.join(" --as-group ");
    server.tool(&format!("kubectl auth can-i * * --as ops --as-group {groups}")).run().exits(0);

    run(&fake, "").exits(0).complains("Not done without --remove-rows");
    assert_eq!(verdict(&fake), "ready");
    assert_eq!(aws_auth_data(&server), original);
    assert_eq!(fake.cluster(&prod).entries[&role("Ops")].groups, ["ops"]);
    assert_names_stayed_data(&fake, &prod);
    let bindings = server.tool("kubectl get clusterrolebindings -o wide").run();
    bindings.prints("migrated:system:viewers").never_mentions("temporary-admin");

    fake.take_calls();
    let again = run(&fake, "--remove-rows").exits(0).complains("Not done without --switch-to-api");
    assert_eq!(take_writes(&fake), [""; 0]);
    assert_eq!(aws_auth_data(&server)["mapUsers"], "[]\n");
    assert_eq!(verdict(&fake), "ready");

    let restore =
        again.stderr.lines().find_map(|line| line.split_once("To restore it: ")).unwrap().1;
    server.tool(restore).run().exits(0);
    assert_eq!(aws_auth_data(&server), original);

    run(&fake, "--remove-rows --switch-to-api staging").exits(1).complains("not staging");
    run(&fake, "--remove-rows --switch-to-api prod").exits(0);
    assert_eq!(verdict(&fake), "done");
}

#[test]
#[ignore = "needs the AWS CLI, kubectl, jq, shellcheck and kube-apiserver"]
fn the_script_replaces_entries_once_and_stops_at_unexpected_entries_and_losses() {
    let fake = Fake::start();
    let cluster = Cluster::empty("prod", Mode::Dual)
        .row(Row::new(&role("Dev"), "dev", &["dev"]))
        .entry(Entry::viewer(&role("Dev")))
        .row(Row::node(&role("Karpenter")))
        .entry(Entry::standard(&role("Karpenter")))
        .row(Row::new(&role("AWSServiceRoleForBatch"), "aws-batch", &[]));
    let (prod, server) = serve(&fake, cluster);
    fake.world().delete_principal(&role("Dev"));
    fake.world().create_principal(&role("Dev"), an_hour_ago());
    write_script(&fake);
    let patch = |data: &str| {
        server
            .tool("kubectl -n kube-system patch configmap aws-auth --type merge -p")
            .arg(format!(r#"{{"data": {data}}}"#))
            .run()
            .exits(0)
    };

    fake.take_calls();
    patch(r#"{"mapAccounts": "[]"}"#);
    run(&fake, "").exits(1).complains("aws-auth changed after the scan");
    patch(r#"{"mapAccounts": null}"#);
    assert_eq!(take_writes(&fake), [""; 0]);

    run(&fake, "--remove-rows").exits(1).complains("--accept-losses");
    let (delete, create) = ("DeleteAccessEntry", "CreateAccessEntry");
    assert_eq!(take_writes(&fake), [delete, delete, create, create]);
    assert!(aws_auth_data(&server)["mapRoles"].as_str().unwrap().contains("aws-batch"));

    let dev = fake.cluster(&prod).entries[&role("Dev")].clone();
    fake.edit(&prod, |cluster| cluster.entry(dev.clone().groups(&["other"])));
    run(&fake, "--remove-rows --accept-losses").exits(1).complains("not what the plan expects");
    fake.edit(&prod, |cluster| cluster.entry(dev));

    run(&fake, "--remove-rows --accept-losses").exits(0);
    assert_eq!(take_writes(&fake), [""; 0]);
    assert_eq!(verdict(&fake), "ready");
}

fn an_hour_ago() -> jiff::Timestamp {
    jiff::Timestamp::now() - jiff::SignedDuration::from_hours(1)
}

fn with_existing_entries() -> Cluster {
    let scoped =
        Entry::standard(&role("Shop")).groups(&["shop"]).policy("AmazonEKSEditPolicy", &["shop-*"]);
    awkward(Mode::Dual).entry(scoped).row(Row::node(&role("Karpenter")))
}

const PROVIDER: &str = "terraform {\n  required_providers {\n    aws = {\n      source = \"hashicorp/aws\"\n    }\n  }\n}\n";

fn tofu(fake: &Fake, arguments: &str) -> Output {
    tool(fake, &format!("tofu {arguments} -no-color")).run().exits(0)
}

#[test]
#[ignore = "needs OpenTofu with the AWS provider, the AWS CLI, kubectl, jq and kube-apiserver"]
fn the_terraform_imports_and_creates_entries_between_two_runs_of_the_script() {
    let fake = Fake::start();
    let (prod, _server) = serve(&fake, with_existing_entries());
    write_script(&fake);
    emit(&fake, "terraform", "entries.tf");
    fake.write("versions.tf", PROVIDER);
    for command in ["fmt -check -diff", "init", "validate"] {
        tofu(&fake, command);
    }
    run(&fake, "--prepare").exits(0);
    tofu(&fake, "apply -auto-approve").prints("6 imported, 5 added, 0 changed, 0 destroyed");
    tofu(&fake, "apply -auto-approve -var temporary_admin_group=false").prints("1 changed");
    assert_names_stayed_data(&fake, &prod);

    fake.take_calls();
    run(&fake, "").exits(0);
    assert_eq!(take_writes(&fake), [""; 0]);
    assert_eq!(verdict(&fake), "ready");
}

#[test]
#[ignore = "needs OpenTofu with the AWS provider"]
fn the_module_input_has_the_type_and_addresses_of_the_module() {
    let fake = Fake::start();
    fake.add(with_existing_entries());
    assert_eq!(verdict(&fake), "blocked");
    emit(&fake, "module", "entries.tf");
    fake.write("eks/main.tf", include_str!("../fixtures/eks-module-stand-in.tf"));
    fake.write("main.tf", format!("{PROVIDER}\nmodule \"eks\" {{\n  source         = \"./eks\"\n  access_entries = local.access_entries\n}}\n"));
    for command in ["fmt -check -diff", "init"] {
        tofu(&fake, command);
    }
    tofu(&fake, "plan").prints("4 to import, 5 to add, 0 to change, 0 to destroy");
}

#[test]
#[ignore = "needs cfn-lint"]
fn the_cloudformation_passes_cfn_lint() {
    for (file, cluster) in [
        ("full.yaml", with_existing_entries()),
        ("empty.yaml", Cluster::healthy("prod", Mode::Dual)),
    ] {
        let fake = Fake::start();
        fake.add(cluster);
        fake.cli(SCAN).run().exits(0);
        emit(&fake, "cloudformation", file);
        tool(&fake, &format!("cfn-lint {file}")).run().exits(0);
    }
}
