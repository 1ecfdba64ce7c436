//! Edits on a real API server, as the watch pass tells them in Slack from its real audit log.

use std::path::Path;

use serde_json::{Value, json};

use crate::migrate::aws_auth_data;
use crate::support::docs::repo_file;
use crate::support::{
    CALLER_ROLE, Cli, Cluster, ClusterId, Fake, HUB, Identity, Lambda, Mode, Output, Row,
    repo_path, role, slack_text, time,
};
use crate::tools::{ApiServer, tool};

struct Story {
    fake: Fake,
    prod: ClusterId,
    server: ApiServer,
    lambda: Lambda,
}

fn auditor_row() -> Row {
    Row::new(&role(CALLER_ROLE), "eks-access-auditor", &["eks-access-auditor"])
}

impl Story {
    /// A `CONFIG_MAP` cluster that admits the auditor by a row.
    fn start() -> Self {
        let fake = Fake::start();
        fake.world().accept_tokens_for_own_endpoint = true;
        fake.world().create_principal(&role("Eve"), time("2025-01-01T00:00:00Z"));
        let cluster = Cluster::healthy("prod", Mode::ConfigMap)
            .row(Row::admin(&role("Ci")))
            .row(auditor_row());
        let roles = cluster.aws_auth.as_ref().expect("aws-auth").data["mapRoles"].clone();
        let prod = fake.add(cluster);
        let server = ApiServer::start(&fake, &prod);
        server.tool("kubectl apply -f").arg(repo_path("infra/rbac.yaml")).run().exits(0);
        let create = "kubectl -n kube-system create configmap aws-auth --field-manager vpcLambda";
        server.tool(create).arg(format!("--from-literal=mapRoles={roles}")).run().exits(0);
        tool(&fake, "aws eks update-kubeconfig --name prod --kubeconfig person.yaml")
            .run()
            .exits(0);
        let bucket = fake.bucket("hub");
        let lambda = fake.lambda(&[
            ("AUDITOR_STATE", &format!("{bucket}/state")),
            ("AUDITOR_REPORTS", &format!("{bucket}/reports")),
            ("AUDITOR_SLACK_WEBHOOK", &fake.slack_webhook("on-call")),
        ]);
        server.sync(&prod);
        Self { fake, prod, server, lambda }
    }

    fn baseline(&self) {
        assert_eq!(self.lambda.invoke(&json!({})).response()["gaps"], 0);
        self.fake.take_slack("on-call");
    }

    /// Runs a script with the credentials of the role of that name.
    fn run_as(&self, name: &str, script: &str) -> Output {
        let program = Cli::program();
        let script = format!(
            "PATH={}:$PATH\n{script}",
            Path::new(&program).parent().expect("a folder").display()
        );
        let shell = tool(&self.fake, "bash -ec")
            .arg(script)
            .env("KUBECONFIG", "person.yaml")
            .env("KUBE_CONFIG_PATH", "person.yaml");
        let credentials = Identity::new(HUB, name).environment();
        let output =
            credentials.iter().fold(shell, |shell, (name, value)| shell.env(name, value)).run();
        self.server.sync(&self.prod);
        output
    }

    fn roles(&self) -> String {
        aws_auth_data(&self.server)["mapRoles"].as_str().expect("text").to_owned()
    }

    fn set_roles(&self, name: &str, manager: &str, text: &str) {
        self.fake.write("patch.json", json!({"data": {"mapRoles": text}}).to_string());
        let patch =
            "kubectl -n kube-system patch configmap aws-auth --type merge --patch-file patch.json";
        self.run_as(name, &format!("{patch} --field-manager {manager}")).exits(0);
    }

    /// The one message of a watch pass.
    fn watch(&self) -> Value {
        ApiServer::wait_for_a_new_token();
        self.lambda.invoke(&json!({"step": "watch"})).response();
        let [message] = self.fake.take_slack("on-call").try_into().unwrap_or_else(|all: Vec<_>| {
            panic!("{:#?}", all.iter().map(slack_text).collect::<Vec<_>>())
        });
        message
    }

    /// Runs the command block of a message that has these words.
    fn paste(&self, name: &str, message: &Value, words: &str) -> Output {
        let text = slack_text(message);
        let mut blocks = text.split("```").skip(1).step_by(2);
        let block = blocks.find(|block| block.contains(words)).unwrap_or_else(|| panic!("{text}"));
        self.run_as(name, block).exits(0)
    }
}

/// The message, with fixed values for its times.
fn pinned(message: &Value) -> String {
    let text = slack_text(message);
    let mut last = "";
    let words = text.split_inclusive([' ', '\n']).map(|word| {
        let bare = word.trim_end_matches([' ', '\n', ',', '.', ';']);
        let fixed = match std::mem::replace(&mut last, bare) {
            _ if bare.ends_with('Z') && bare.parse::<jiff::Timestamp>().is_ok() => {
                "2026-03-02T12:00:00Z"
            }
            "--start-time" | "--end-time" => "1772452800000",
            "for" if bare.strip_suffix('s').is_some_and(|number| number.parse::<u8>().is_ok()) => {
                "5s"
            }
            _ => bare,
        };
        word.replacen(bare, fixed, 1)
    });
    words.collect()
}

#[test]
#[ignore = "needs the AWS CLI, kubectl and kube-apiserver"]
fn an_admin_is_added_used_and_removed_between_two_passes() {
    let story = Story::start();
    story.baseline();
    let before = story.roles();
    story.set_roles("Admin", "kubectl-edit", &(before.clone() + &Row::admin(&role("Eve")).yaml()));
    story.run_as("Eve", "kubectl -n kube-system get secrets").exits(0);
    story.set_roles("Admin", "kubectl-edit", &before);

    let message = story.watch();
    insta::assert_snapshot!(pinned(&message));
    story.paste("Admin", &message, "filter-log-events").prints("/namespaces/kube-system/secrets");
    story.paste("Admin", &message, " ack ").prints("Acknowledged");
}

#[test]
#[ignore = "needs OpenTofu with its Kubernetes provider, the AWS CLI, kubectl and kube-apiserver"]
fn terraform_reverts_the_rows_of_fargate_and_of_the_auditor() {
    let story = Story::start();
    let live = story.roles();
    let declared = [Row::node(&role("Nodes")), Row::admin(&role("Admin")), Row::admin(&role("Ci"))];
    let resource = json!({
        "metadata": {"name": "aws-auth", "namespace": "kube-system"},
        "data": {"mapRoles": declared.map(|row| row.yaml()).concat()},
        "force": true,
    });
    story.fake.write(
        "main.tf.json",
        json!({"resource": {"kubernetes_config_map_v1_data": {"aws_auth": resource}}}).to_string(),
    );
    story.run_as("Ci", "tofu init && tofu apply -auto-approve").exits(0);
    // EKS adds the row of a Fargate profile, and `onboard` that of the auditor.
    story.set_roles("Admin", "vpcLambda", &live);
    story.baseline();

    story.run_as("Ci", "tofu apply -auto-approve").exits(0);
    let message = pinned(&story.watch());
    insta::assert_snapshot!(message);
    let message = message.replace("```\n", "");
    let page = repo_file("docs/alerts.md");
    assert!(page.contains(&message), "put this in docs/alerts.md:\n{message}");
}

#[test]
#[ignore = "needs the AWS CLI, kubectl and kube-apiserver"]
fn a_typo_is_rolled_back_by_the_printed_commands() {
    let story = Story::start();
    story
        .server
        .tool("kubectl -n kube-system label configmap aws-auth owner=platform")
        .run()
        .exits(0);
    story.baseline();
    let good = aws_auth_data(&story.server);
    story
        .server
        .tool("kubectl -n kube-system patch configmap aws-auth -p")
        .arg(r#"{"data": {"mapUsers": "[]"}}"#)
        .run()
        .exits(0);
    story.set_roles("Admin", "kubectl-edit", &story.roles().replacen("  username", " username", 1));
    story.run_as("Ci", "kubectl get namespaces").exits(1);

    let broken = story.watch();
    story.paste("Creator", &broken, "--revision");
    assert_eq!(aws_auth_data(&story.server), good);
    story.run_as("Ci", "kubectl -n kube-system get configmap -l owner=platform").prints("aws-auth");
    insta::assert_snapshot!([pinned(&broken), pinned(&story.watch())].join("\n\n==========\n\n"));
}
