//! What `onboard` prints, applied to a real API server.

use serde_json::{Value, json};

use crate::migrate::{aws_auth_data, serve};
use crate::support::{
    Api, CALLER_ROLE, Cluster, ClusterId, Entry, Fake, Fault, HUB, Identity, MEMBER, Mode, Output,
    REGION, Row, When, role, role_in, time,
};
use crate::tools::{ApiServer, tool};

const AUDITOR: &str = "EksAccessAuditor";

fn start(mode: Mode) -> (Fake, ClusterId, ApiServer) {
    let fake = Fake::start();
    fake.world().create_principal(&role(AUDITOR), time("2020-01-01T00:00:00Z"));
    let (id, server) = serve(&fake, Cluster::healthy("prod", mode));
    (fake, id, server)
}

fn emit(fake: &Fake, form: &str, file: &str) {
    fake.cli(&format!("onboard --region us-east-1 --emit {form} --output {file}")).run().exits(0);
}

fn grant(fake: &Fake) -> Output {
    tool(fake, "bash grant.sh").run()
}

fn set_roles(server: &ApiServer, text: &str) {
    let patch = json!({"data": {"mapRoles": text}}).to_string();
    server
        .tool("kubectl -n kube-system patch configmap aws-auth --type merge -p")
        .arg(patch)
        .run()
        .exits(0);
}

fn loaded_roles(fake: &Fake, server: &ApiServer) -> Vec<Value> {
    let manifest =
        server.tool("kubectl -n kube-system get configmap aws-auth -o yaml").run().stdout;
    fake.cli("lint - --fail-on never").stdin(manifest).json().exits(0).json()["loaded"]["roles"]
        .as_array()
        .expect("roles")
        .clone()
}

fn assert_group_reads_what_a_scan_needs_and_no_more(server: &ApiServer) {
    for (request, answer) in [
        ("get configmap/aws-auth -n kube-system", "yes"),
        ("list clusterrolebindings", "yes"),
        ("list roles --all-namespaces", "yes"),
        ("list configmaps -n kube-system", "no"),
        ("patch configmap/aws-auth -n kube-system", "no"),
        ("get secrets -n kube-system", "no"),
    ] {
        let question = format!("kubectl auth can-i {request} --as x --as-group eks-access-auditor");
        assert_eq!(server.tool(&question).run().stdout.trim(), answer, "{request}");
    }
}

#[test]
#[ignore = "needs the AWS CLI, kubectl, jq, shellcheck and kube-apiserver"]
fn the_script_adds_one_row_and_keeps_the_others_in_any_layout() {
    let (fake, _, server) = start(Mode::ConfigMap);
    emit(&fake, "cli", "grant.sh");
    tool(&fake, "shellcheck grant.sh").run().exits(0);
    let row = json!({"arn": role(AUDITOR), "username": "eks-access-auditor:{{SessionName}}", "groups": ["eks-access-auditor"]});
    let (ops, longer) = (role("Ops"), role(&format!("{AUDITOR}2")));

    for text in [
        format!("# 運用 {}\r\n---\r\n  - rolearn: {longer}\r\n    username: ops", role(AUDITOR)),
        format!("[{{\"rolearn\": \"{ops}\", \"groups\": [\"a\"]}}]"),
        "[]\n".to_owned(),
    ] {
        set_roles(&server, &text);
        let before = loaded_roles(&fake, &server);
        grant(&fake).exits(0);
        assert_eq!(loaded_roles(&fake, &server), [vec![row.clone()], before].concat(), "{text}");
    }
    let once = aws_auth_data(&server);
    grant(&fake).exits(0);
    assert_eq!(aws_auth_data(&server), once);
    assert_group_reads_what_a_scan_needs_and_no_more(&server);

    for (text, why) in
        [(Row::admin(&role(AUDITOR)).yaml(), "stays as it is"), ("a: b".into(), "plain list")]
    {
        set_roles(&server, &text);
        grant(&fake).exits(1).complains(why);
        assert_eq!(aws_auth_data(&server)["mapRoles"], text);
    }
    server.tool("kubectl -n kube-system delete configmap aws-auth").run().exits(0);
    grant(&fake).exits(0);
    assert_eq!(loaded_roles(&fake, &server), [row]);

    let before = aws_auth_data(&server);
    emit(&fake, &format!("cli --principal {}", role(CALLER_ROLE)), "grant.sh");
    grant(&fake).exits(0).complains("gets in with no row");
    assert_eq!(aws_auth_data(&server), before);
}

#[test]
#[ignore = "needs the AWS CLI, kubectl, jq and kube-apiserver"]
fn after_the_script_the_auditor_scans_without_a_gap() {
    let (fake, prod, server) = start(Mode::Dual);
    let as_auditor = Identity::new(HUB, AUDITOR).environment();
    let scan = || {
        let cli = fake.cli("scan --region us-east-1 --fail-on never");
        as_auditor.iter().fold(cli, |cli, (name, value)| cli.env(name, value)).json()
    };
    assert!(!scan().exits(3).gaps().is_empty());
    emit(&fake, "cli", "grant.sh");

    let before = aws_auth_data(&server);
    set_roles(&server, &Row::admin(&role(AUDITOR)).yaml());
    grant(&fake).exits(1);
    assert!(!fake.cluster(&prod).entries.contains_key(&role(AUDITOR)), "it overrides the row");

    set_roles(&server, before["mapRoles"].as_str().unwrap());
    grant(&fake).exits(0);
    grant(&fake).exits(0);
    assert_eq!(scan().exits(0).gaps(), [] as [Value; 0]);
    assert_eq!(aws_auth_data(&server), before);

    // The script is made before the account is mapped, so only its own check can see that.
    emit(&fake, &format!("cli --skip rbac --principal {}", role("Ops")), "grant.sh");
    let patch = json!({"data": {"mapAccounts": format!("- '{HUB}'")}}).to_string();
    let kubectl = server.tool("kubectl -n kube-system patch configmap aws-auth --type merge -p");
    kubectl.arg(patch).run().exits(0);
    grant(&fake).exits(1).complains("mapAccounts admits the principal");
    assert!(!fake.cluster(&prod).entries.contains_key(&role("Ops")));
}

#[test]
#[ignore = "needs OpenTofu with both providers, the AWS CLI, kubectl and kube-apiserver"]
fn the_terraform_and_the_manifest_make_the_same_objects() {
    let (fake, prod, server) = start(Mode::Dual);
    let before = aws_auth_data(&server);
    emit(&fake, "terraform", "grant.tf");
    for command in ["fmt -check -diff", "init", "apply -auto-approve"] {
        tool(&fake, &format!("tofu {command} -no-color")).run().exits(0);
    }
    assert_eq!(fake.cluster(&prod).entries[&role(AUDITOR)].groups, ["eks-access-auditor"]);
    assert_group_reads_what_a_scan_needs_and_no_more(&server);

    emit(&fake, "manifest", "grant.yaml");
    server.tool("kubectl diff --server-side -f grant.yaml").run().exits(0);
    assert_eq!(aws_auth_data(&server), before);
}

const ADMIN: &str = "OrganizationAccountAccessRole";
const THIRD: &str = "333333333333";
const VIEW: &str = "AmazonEKSViewPolicy";

/// Private clusters in two member accounts, which let the caller assume only [`ADMIN`].
fn organization() -> (Fake, [ClusterId; 4]) {
    let fake = Fake::start();
    let private = |account, name, mode| {
        Cluster::healthy_in(account, REGION, name, mode).private().api(Api::Refused)
    };
    let with_view = |account, namespaces| {
        Entry::standard(&role_in(account, AUDITOR)).groups(&["readers"]).policy(VIEW, namespaces)
    };
    let clusters = [
        private(MEMBER, "old", Mode::ConfigMap),
        private(MEMBER, "wide", Mode::Api).entry(with_view(MEMBER, &[])),
        private(THIRD, "dual", Mode::Dual),
        private(THIRD, "narrow", Mode::Api).entry(with_view(THIRD, &["team"])),
    ];
    let clusters = clusters.map(|cluster| fake.add(cluster));
    for account in [MEMBER, THIRD] {
        fake.world().account(account).auditor_role = Some(ADMIN);
        fake.world().create_principal(&role_in(account, AUDITOR), time("2020-01-01T00:00:00Z"));
    }
    (fake, clusters)
}

fn view_scope(fake: &Fake, id: &ClusterId) -> Vec<String> {
    let mut scope = fake.cluster(id).entries[&id.role(AUDITOR)].policies[VIEW].clone();
    scope.sort();
    scope
}

fn assert_granted_and_nothing_lost(fake: &Fake, [_, wide, dual, narrow]: &[ClusterId; 4]) {
    assert_eq!(view_scope(fake, dual), ["kube-system"]);
    assert_eq!(view_scope(fake, narrow), ["kube-system", "team"]);
    assert_eq!(view_scope(fake, wide), [] as [&str; 0]);
    assert!(fake.cluster(wide).entries[&wide.role(AUDITOR)].groups.contains(&"readers".into()));
}

#[test]
#[ignore = "needs the AWS CLI, jq and shellcheck"]
fn one_script_grants_the_view_policy_in_every_account() {
    let (fake, clusters) = organization();
    let flags = format!("--org --grant view-policy --switch-to-dual-mode --admin-role {ADMIN}");
    fake.cli(&format!("onboard {flags} --output grant.sh")).run().exits(0);
    tool(&fake, "shellcheck grant.sh").run().exits(0);
    let run = |flags: &str| tool(&fake, &format!("bash grant.sh {flags}")).run();
    let writes = || {
        let is_write = |operation: &&str| {
            ["Create", "Update", "Associate"].iter().any(|verb| operation.starts_with(verb))
        };
        fake.take_calls().iter().map(|call| call.operation.as_str()).filter(is_write).count()
    };
    run("--dry-run")
        .exits(0)
        .complains("switch to API_AND_CONFIG_MAP (ONE-WAY)")
        .complains("Clusters: 4");
    run("").exits(1).complains("add --yes");
    assert_eq!(writes(), 0);

    fake.inject(When::operation("CreateAccessEntry").cluster("old"), Fault::Denied);
    run("--yes")
        .exits(1)
        .complains(&format!("Failed: {}", clusters[0].arn()))
        .complains("Granted: 3. Failed: 1.");
    assert_granted_and_nothing_lost(&fake, &clusters);
    fake.heal();
    run("--yes").exits(0).complains("Granted: 4. Failed: 0.").never_mentions("fakeSe");
    assert_eq!(fake.cluster(&clusters[0]).mode, Mode::Dual);
    assert_eq!(view_scope(&fake, &clusters[0]), ["kube-system"]);

    writes();
    fake.world().account(MEMBER).auditor_role = None;
    run("--yes").exits(1).complains("cannot assume").complains("Granted: 2. Failed: 2.");
    assert_eq!(writes(), 0);
}

#[test]
#[ignore = "needs OpenTofu"]
fn the_terraform_grants_the_view_policy_in_every_account() {
    let (fake, clusters) = organization();
    let emit = format!(
        "onboard --org --grant view-policy --admin-role {ADMIN} --emit terraform -o grant.tf"
    );
    fake.cli(&emit).run().exits(3).complains("cluster/old");
    for command in ["fmt -check -diff", "init", "apply -auto-approve"] {
        tool(&fake, &format!("tofu {command} -no-color")).run().exits(0);
    }
    assert_granted_and_nothing_lost(&fake, &clusters);
    fake.cli(&emit).run().exits(3);
    tool(&fake, "tofu plan -detailed-exitcode -no-color").run().exits(0);
}
