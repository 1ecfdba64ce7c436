//! The printed admission policy, on a real API server.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::migrate::aws_auth_data;
use crate::support::terraform::fixture;
use crate::support::{
    CALLER_ROLE, Cli, Cluster, ClusterId, Entry, Fake, HUB, Identity, Mode, NodeGroup, Output, Row,
    repo_path, role, time, token_of,
};
use crate::tools::ApiServer;

const KUBECTL: &str = "kubectl -n kube-system";
const ANNOTATION: &str = "eks-access-auditor/remove-node-roles";
const DROPS: &str = "drops or breaks the aws-auth row of";
const BREAKS: &str = "wrong indentation, bracket, quote or separator";
const DELETES: &str = "Deleting aws-auth cuts off";
const CONFIG: &str = "
trusted_writers: ['arn:aws:iam::*:role/Ci']
emergency_roles: ['arn:aws:iam::*:role/break-*', 'arn:aws:iam::*:role/rescue/*']
";

struct Guarded {
    fake: Fake,
    prod: ClusterId,
    server: ApiServer,
}

impl Guarded {
    /// Starts a cluster whose aws-auth is empty, and that has no policy yet.
    fn start() -> Self {
        let fake = Fake::start();
        let auditor = Entry::standard(&role(CALLER_ROLE)).groups(&["eks-access-auditor"]);
        let nodes = NodeGroup::linux(&role("Nodes"));
        let prod = fake
            .add(Cluster::empty("prod", Mode::Dual).node_group("workers", nodes).entry(auditor));
        fake.world().create_principal(&role("rescue/Medic"), time("2025-01-01T00:00:00Z"));
        fake.write("auditor.yaml", CONFIG);
        let server = ApiServer::start(&fake, &prod);
        let guarded = Self { fake, prod, server };
        guarded.run(&format!("kubectl apply -f {}", repo_path("infra/rbac.yaml"))).exits(0);
        guarded
            .run(&format!("{KUBECTL} create configmap aws-auth --from-literal mapUsers="))
            .exits(0);
        guarded
    }

    fn run(&self, command: &str) -> Output {
        self.server.tool(command).run()
    }

    /// Applies the policy, and waits until the server enforces it.
    fn guard(&self, flag: &str) {
        let command = format!("guardrails --emit admission-policy --config auditor.yaml {flag}");
        let printed = self.fake.cli(&command).arg("--cluster=prod").run().exits(0);
        self.server.tool("kubectl apply -f -").stdin(printed.stdout).run().exits(0);
        self.server.wait_until(|| {
            let probe = self.run(&format!("{KUBECTL} delete configmap aws-auth --dry-run=server"));
            assert!(!probe.stderr.contains("compilation"), "{probe}");
            probe.stderr.contains(DELETES) && (probe.code == Some(1)) == (flag == "--deny")
        });
    }

    fn patch(&self, roles: &str, flags: &str) -> Cli {
        self.fake.write("patch.json", json!({"data": {"mapRoles": roles}}).to_string());
        let patch = "patch configmap aws-auth --type merge --patch-file patch.json";
        self.server.tool(&format!("{KUBECTL} {patch} {flags}"))
    }

    fn set(&self, roles: &str) {
        self.patch(roles, "--field-manager rollback").run().exits(0);
    }

    fn roles(&self) -> String {
        aws_auth_data(&self.server)["mapRoles"].as_str().expect("text").to_owned()
    }

    /// Returns kubectl's flag for a role that signs in as an admin, and needs no row to do so.
    fn as_caller(&self, name: &str, username: &str) -> String {
        let entry = Entry::standard(&role(name)).username(username).groups(&["system:masters"]);
        self.fake.edit(&self.prod, |cluster| cluster.entry(entry));
        format!("--token {}", token_of(&Identity::new(HUB, name), "prod"))
    }

    /// EKS signs in through the authenticator too, so its requests have a `canonicalArn`.
    fn as_eks(&self) -> String {
        let role = "AWSWesleyClusterManagerLambda-FargateManagerRole-1";
        self.as_caller(role, "eks:fargate-manager") + " --field-manager vpcLambda"
    }

    /// Checks a write without making it. `refusal` is part of the message, or empty if it passes.
    #[track_caller]
    fn check(&self, roles: &str, refusal: &str) {
        let output = self.patch(roles, "--dry-run=server").run();
        let is_right =
            output.code == Some((!refusal.is_empty()).into()) && output.stderr.contains(refusal);
        let shown: String = roles.chars().take(2_000).collect();
        assert!(is_right, "expected {refusal:?} for\n{shown}\n{output}");
    }
}

/// The command that a refusal gives for removing a row on purpose.
fn printed_command(refusal: &Output) -> &str {
    let start = refusal.stderr.find("kubectl -n").expect("a command");
    refusal.stderr[start..].trim_end()
}

#[test]
#[ignore = "needs tofu, kubectl, kube-apiserver and etcd"]
fn opentofu_cannot_erase_a_row_that_eks_added_until_it_is_given_up() {
    let it = Guarded::start();
    it.fake.write("main.tf", fs::read(fixture("source/auth/main.tf")).unwrap());
    it.run("tofu init").exits(0);
    it.run("tofu apply -auto-approve").exits(0);
    let declared = it.roles();
    let with_fargate = declared.clone() + &Row::fargate(&role("Fargate")).yaml();

    it.guard("");
    it.patch(&with_fargate, &it.as_eks()).run().exits(0);
    it.patch(&declared, "--dry-run=server").run().exits(0).complains("Warning").complains(DROPS);

    it.guard("--deny");
    let refused = it.run("tofu apply -auto-approve -no-color").exits(1);
    refused.complains("protect-aws-auth").complains("role/fargate");
    assert_eq!(it.roles(), with_fargate);

    let refusal = it.patch(&declared, "").run().exits(1);
    it.run(printed_command(&refusal)).exits(0);
    it.check(&Row::admin(&role("Admin")).yaml(), "role/nodes, which");
    it.run("tofu apply -auto-approve").exits(0);
    assert_eq!(it.roles(), declared);

    // The annotation is no hole once its time has passed, and no later time keeps it open.
    it.patch(&with_fargate, &it.as_eks()).run().exits(0);
    for hours in [-1, 25] {
        let until = Timestamp::now() + SignedDuration::from_hours(hours);
        let note = format!("{ANNOTATION}={until:.0} {}", role("Fargate"));
        let annotate = format!("{KUBECTL} annotate --overwrite configmap aws-auth");
        it.server.tool(&annotate).arg(note).run().exits(0);
        it.check(&declared, DROPS);
    }

    // An aws-auth from before managedFields has no clock.
    let clear = r#"--type merge -p '{"metadata":{"managedFields":[{}]}}'"#;
    it.run(&format!("{KUBECTL} patch configmap aws-auth {clear}")).exits(0);
    it.check(&declared, "set this annotation in the same write");
    let metadata = json!({"annotations": {ANNOTATION: role("Fargate")}});
    let both = json!({"metadata": metadata, "data": {"mapRoles": declared}});
    let patch = format!("{KUBECTL} patch configmap aws-auth --type merge -p");
    it.server.tool(&patch).arg(both.to_string()).run().exits(0);
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd"]
fn only_eks_an_emergency_role_and_a_rollback_get_past() {
    let it = Guarded::start();
    let posing = Row::new(&role("Eve"), "eks:node-manager", &["system:masters"]);
    let people = [Row::admin(&role("Ci")), Row::admin(&role("Break-Glass")), posing];
    let people: String = people.iter().map(Row::yaml).collect();
    let all = Row::node(&role("Nodes")).yaml() + &people;
    it.set(&all);
    it.guard("--deny");

    let manifest = it.run(&format!("{KUBECTL} get configmap aws-auth -o json")).exits(0).stdout;
    it.fake.write("aws-auth.json", manifest);
    it.run(&format!("{KUBECTL} create configmap other")).exits(0);
    for command in [
        "delete configmap aws-auth",
        "replace --force -f aws-auth.json",
        "delete --raw /api/v1/namespaces/kube-system/configmaps",
    ] {
        it.run(&format!("{KUBECTL} {command}")).exits(1).complains(DELETES);
    }
    let remove_key = r#"--type json -p '[{"op":"remove","path":"/data/mapRoles"}]'"#;
    it.run(&format!("{KUBECTL} patch configmap aws-auth {remove_key}")).exits(1).complains(DROPS);
    assert_eq!(it.roles(), all);
    for command in [
        "kubectl -n kube-system label configmap aws-auth team=platform",
        "kubectl -n kube-system create configmap unrelated",
        "kubectl -n kube-system delete configmap unrelated",
        "kubectl create configmap aws-auth",
        "kubectl delete configmap aws-auth",
    ] {
        it.run(command).exits(0);
    }

    // These sign in through the authenticator, by their rows.
    it.server.sync(&it.prod);
    for (name, code) in [("Ci", 1), ("Eve", 1), ("Break-Glass", 0)] {
        let token = token_of(&Identity::new(HUB, name), "prod");
        let output = it.patch(&people, &format!("--dry-run=server --token {token}")).run();
        assert!(output.exits(code).stderr.contains(DROPS) == (code == 1), "{name}");
    }
    for (name, code) in [("Medic", 0), ("Medic2", 1), ("not-break-glass", 1)] {
        let flags = it.as_caller(name, "someone");
        it.patch(&people, &format!("--dry-run=server {flags}")).run().exits(code);
    }
    it.patch(&people, &format!("--dry-run=server {}", it.as_eks())).run().exits(0);

    // The rollback removes a node row that a person added, and keeps the one that EKS added.
    let scan = || it.fake.cli("scan --state state --fail-on never --skip cloudtrail").run();
    scan().exits(0);
    let fargate = role("Fargate");
    it.fake.edit(&it.prod, |cluster| cluster.fargate_profile("pods", &fargate));
    it.patch(&(all + &Row::fargate(&fargate).yaml()), &it.as_eks()).run().exits(0);
    scan().exits(0);
    let by_hand = it.roles() + &Row::node(&role("Rogue")).yaml();
    it.patch(&by_hand, "").run().exits(0);
    scan().exits(0);
    let history = "history --state state --cluster prod --revision 1 --patch --output back.yaml";
    it.fake.cli(history).run().exits(0);
    let rollback = "patch configmap aws-auth --type merge --field-manager rollback";
    it.run(&format!("{KUBECTL} {rollback} --patch-file back.yaml")).exits(0);
    assert!(it.roles().contains(&fargate) && !it.roles().contains("Rogue"));
}

/// Writes the rows in each way that people and their tools do.
fn spellings(rows: &[Row]) -> Vec<String> {
    let each = |write: &dyn Fn(&Row) -> String| rows.iter().map(write).collect::<Vec<_>>();
    let items = |row: &Row, lead: &str, end: &str| {
        row.groups.iter().map(|group| [lead, group, end].concat()).collect::<String>()
    };
    let objects = rows
        .iter()
        .map(|row| json!({"rolearn": row.arn, "username": row.username, "groups": row.groups}));
    let objects = json!(objects.collect::<Vec<_>>());
    let flow = each(&|Row { arn, username, groups }| {
        format!("{{username: '{username}', groups: [{}], rolearn: {arn}}}", groups.join(", "))
    });
    let block = each(&|row @ Row { arn, username, .. }| {
        format!(
            "- rolearn: {arn}\n  username: {username}\n  groups:\n{}",
            items(row, "    - ", "\n")
        )
    });
    let block = block.concat();
    vec![
        block.clone(),
        block.replace('\n', "\r\n"),
        format!("---\n{}", block.trim_end()),
        block.lines().map(|line| ["    ", line, " # it's [a note\n\n## old\n"].concat()).collect(),
        block.replace("- rolearn: ", "-\n  rolearn: >-\n    "),
        block.replace("rolearn", "roleARN").replace("role/Nodes", "role/NODES"),
        // EKS sorts the keys, and Terraform's yamlencode also quotes them.
        each(&|row @ Row { arn, username, .. }| {
            format!(
                "- groups:\n{}  rolearn: {arn}\n  username: {username}\n",
                items(row, "  - ", "\n")
            )
        })
        .concat(),
        each(&|row @ Row { arn, username, .. }| {
            let groups = items(row, "  - \"", "\"\n");
            format!(
                "- \"groups\":\n{groups}  \"rolearn\": \"{arn}\"\n  \"username\": \"{username}\"\n"
            )
        })
        .concat(),
        objects.to_string(),
        format!("{objects:#}"),
        format!("[{}]", flow.join(",\n ")),
        flow.iter().map(|row| ["- ", row, "\n"].concat()).collect(),
    ]
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd"]
fn a_row_is_protected_in_every_spelling_and_a_repair_passes() {
    let it = Guarded::start();
    it.guard("--deny");
    let (admin, nodes, pods) = (role("Admin"), role("Nodes"), role("Nodes2"));
    let rows = [Row::admin(&admin), Row::node(&nodes), Row::fargate(&pods)];
    let whole = spellings(&rows);
    let without_nodes = spellings(&[rows[0].clone(), rows[2].clone()]);
    let without_admin = spellings(&rows[1..]);
    for (position, text) in whole.iter().enumerate() {
        it.set(text);
        it.check(&without_nodes[position], "role/nodes, which");
        it.check(&without_admin[position], "");
        it.check(&whole[(position + 1) % whole.len()], "");
    }

    let block = &whole[0];
    it.set(block);
    let [admin_row, node_row, fargate_row] = rows.map(|row| spellings(&[row]).swap_remove(0));
    let commented: String = node_row.lines().map(|line| ["# ", line, "\n"].concat()).collect();
    let with_nodes_as = |row: &str| [&admin_row, row, &fargate_row].concat();
    for text in [
        String::new(),
        "[]".to_owned(),
        with_nodes_as(&commented),
        with_nodes_as(&node_row.replace("    - system:nodes", "    # - system:nodes")),
        with_nodes_as(&node_row.replace("    - system:nodes", "      - system:nodes")),
        with_nodes_as(&node_row.replace("system:nodes", "System:Nodes")),
        with_nodes_as(&node_row.replace("groups", "group")),
        with_nodes_as(&node_row.replace("DNSName", "DnsName")),
        with_nodes_as(&node_row.replace("role/", "role/eks/")),
        block.replace("    - system:node-proxier\n", ""),
        block.clone() + &Row::admin(&nodes).yaml(),
        format!("{admin_row}{fargate_row}---\n{node_row}"),
        format!("mapRoles: |\n{block}"),
    ] {
        it.check(&text, DROPS);
    }
    let broken = [
        block.replacen("  username", "   username", 1),
        block.replacen("  username", "\tusername", 1),
        block.replacen("username: ", "username:", 1),
        with_nodes_as(&format!(" {node_row}")),
        with_nodes_as(&node_row.replace("- rolearn", "-rolearn")),
        whole[6].replacen("  - system:masters", " - system:masters", 1),
        whole[7].replacen("\"groups\"", "\"groups", 1),
        whole[8].replacen("},{", "}{", 1),
        whole[8].trim_end_matches(']').to_owned(),
    ];
    for text in &broken {
        it.check(text, BREAKS);
    }
    for text in &broken {
        it.set(text);
        it.check(block, "");
    }

    // Each of these is put right by `block`.
    let elevated = node_row.clone() + "    - system:masters\n";
    for text in [
        with_nodes_as(&node_row.replace("role/", "role/eks/")),
        with_nodes_as(&elevated),
        [&admin_row, &node_row, &*Row::node(&pods).yaml()].concat(),
        [Row::node(&admin).yaml(), block.clone()].concat(),
    ] {
        it.set(&text);
        it.check(block, "");
    }
    let shared = node_row.replace("groups:", "groups: &nodes");
    let (start, _) = fargate_row.split_once("groups:").unwrap();
    it.check(&format!("{shared}{start}groups: *nodes\n"), "");
}

#[test]
#[ignore = "needs kubectl, kube-apiserver and etcd"]
fn no_size_of_aws_auth_passes_the_cost_limit() {
    let it = Guarded::start();
    it.guard("--deny");
    let node = |number: usize| Row::node(&role(&format!("{}{number:04}", "n".repeat(60)))).yaml();
    let person = |number: usize| format!("- rolearn: {} # a note\n", role(&format!("p{number}")));
    let filled = |nodes: usize, characters: usize| {
        let mut text: String = (0..nodes).map(node).collect();
        for row in (0..).map(person) {
            if text.len() + row.len() > characters {
                break;
            }
            text += &row;
        }
        text
    };
    let fewer = "fewer rows in the group system:nodes";
    for (text, refusal) in
        [(filled(200, 100_000), DROPS), (filled(201, 0), fewer), (filled(2_000, 1_000_000), fewer)]
    {
        it.set(&text);
        it.check(&text.replacen("system:bootstrappers", "system:bootstrappers ", 1), "");
        let smaller = text.replacen(&node(7), "", 1);
        it.check(&smaller, refusal);
        it.patch(&smaller, &format!("--dry-run=server {}", it.as_eks())).run().exits(0);
    }
    it.set(&filled(200, 0));
    it.check("[]", "many aws-auth rows");
}
