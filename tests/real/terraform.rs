//! An apply that erases a row that EKS added, with real OpenTofu and a real kube-apiserver.

use std::fs;

use serde_json::json;

use crate::support::terraform::fixture;
use crate::support::{CALLER_ROLE, Cluster, Entry, Fake, Mode, NodeGroup, Row, repo_path, role};
use crate::tools::ApiServer;

#[test]
#[ignore = "needs tofu, kubectl, kube-apiserver and etcd"]
fn an_erased_fargate_row_is_caught_before_during_and_after_the_apply() {
    let fake = Fake::start();
    let cluster =
        Cluster::empty("prod", Mode::Dual).node_group("workers", NodeGroup::linux(&role("Nodes")));
    let prod = fake.add(cluster.row(Row::admin(&role("Admin"))).entry(auditor()));
    let server = ApiServer::start(&fake, &prod);
    let run = |command: &str| server.tool(command).run().exits(0);
    run(&format!("kubectl apply -f {}", repo_path("infra/rbac.yaml")));

    fake.write("main.tf", fs::read(fixture("source/auth/main.tf")).unwrap());
    run("kubectl -n kube-system create configmap aws-auth");
    run("tofu init");
    run("tofu apply -auto-approve");
    let scan = || {
        fake.cli("scan --state history --declared terraform.tfstate --save-snapshot live.json")
            .json()
    };
    let baseline = scan().exits(0);
    assert!(baseline.rules_above_low().is_empty() && baseline.gaps().is_empty(), "{baseline}");

    // EKS creates a Fargate profile, and adds its role to mapRoles.
    let fargate = role("Fargate");
    fake.edit(&prod, |cluster| cluster.fargate_profile("pods", &fargate));
    let roles =
        run("kubectl -n kube-system get configmap aws-auth -o jsonpath={.data.mapRoles}").stdout;
    fake.write(
        "patch.json",
        json!({"data": {"mapRoles": roles + &Row::fargate(&fargate).yaml()}}).to_string(),
    );
    run(
        "kubectl -n kube-system patch configmap aws-auth --field-manager vpcLambda --patch-file patch.json",
    );

    // Before: from the state for certain, and from managedFields with no set-up at all.
    for (output, is_certain) in [(scan(), true), (fake.cli("scan").json(), false)] {
        let output = output.exits(1).never_mentions("canary");
        let findings = output.findings("revert-pending");
        let finding = findings.iter().find(|finding| finding["principal"] == fargate);
        let finding = finding.unwrap_or_else(|| panic!("no revert-pending\n{output}"));
        assert_eq!(finding["severity"], "high");
        assert_eq!(finding["confidence"] == "high", is_certain);
        assert!(!is_certain || findings.len() == 1, "{output}");
    }

    // During: the real plan is refused, alone or with the snapshot.
    run("tofu plan -out plan");
    fake.write("plan.json", run("tofu show -json plan").stdout);
    for command in ["check-plan plan.json", "check-plan plan.json --snapshot live.json"] {
        let output = fake.cli(command).json().exits(1).never_mentions("canary");
        let finding = output.finding("plan-removes-access");
        assert_eq!(
            (&finding["principal"], &finding["severity"]),
            (&json!(fargate), &json!("critical"))
        );
    }

    // After: someone applies it all the same.
    run("tofu apply plan");
    let output = scan().exits(1);
    assert_eq!(output.finding("node-role-unmapped")["principal"], fargate);
    assert_eq!(output.finding("revert-pending")["status"], "resolved");
}

/// The test's API server admits callers by their access entries.
fn auditor() -> Entry {
    Entry::standard(&role(CALLER_ROLE)).groups(&["eks-access-auditor"])
}
