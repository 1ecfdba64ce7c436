//! `onboard`. `tests/real` applies what it prints.

use crate::support::{
    Api, Cluster, Fake, Fault, MEMBER, Mode, REGION, When, repo_path, role, role_in, time,
};

const ONBOARD: &str = "onboard --region us-east-1";

#[test]
fn each_cluster_gets_the_grant_of_its_mode_before_it_can_be_read() {
    let fake = Fake::start();
    fake.world().create_principal(&role("audit/EksAccessAuditor"), time("2020-01-01T00:00:00Z"));
    for (name, mode) in ["old", "dual", "new"].into_iter().zip(Mode::ALL) {
        fake.add(Cluster::healthy(name, mode).api(Api::Unauthorized));
    }
    fake.cli(ONBOARD)
        .run()
        .exits(0)
        .prints("cluster/old by_aws_auth_row")
        .prints("cluster/dual by_access_entry")
        .prints("cluster/new by_access_entry")
        .prints(&format!(r#""principalArn":"{}""#, role("audit/EksAccessAuditor")))
        .prints(&format!(r#"rolearn: \"{}\""#, role("EksAccessAuditor")))
        .never_mentions("does not exist");

    let terraform = fake.cli(&format!("{ONBOARD} --emit terraform")).run().exits(0);
    assert_eq!(terraform.stdout.matches("resource \"aws_eks_access_entry\"").count(), 2);
    terraform.never_mentions("kubernetes_config_map").never_mentions("policy_association");

    let manifest = fake.cli(&format!("{ONBOARD} --emit manifest")).run().exits(0);
    assert!(
        manifest.stdout.ends_with(&std::fs::read_to_string(repo_path("infra/rbac.yaml")).unwrap())
    );
    manifest.never_mentions("kind: ConfigMap");
}

#[test]
fn a_snapshot_is_narrowed_like_a_scan() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("hub", Mode::Api));
    fake.add(Cluster::healthy_in(MEMBER, REGION, "member", Mode::Api));
    fake.cli("scan --org --region us-east-1 --save-snapshot fleet.json").run();
    fake.take_calls();
    let onboard = |flags: &str| fake.cli(&format!("onboard --snapshot fleet.json {flags}")).run();

    onboard("--cluster member --role-name Reader")
        .exits(0)
        .prints(&role_in(MEMBER, "Reader"))
        .prints("does not exist")
        .never_mentions("cluster/hub");
    onboard(&format!("--account {MEMBER} --principal {}", role("Hub")))
        .exits(0)
        .prints(&role("Hub"))
        .never_mentions("cluster/hub");
    onboard("--cluster staging").exits(2).complains("no known cluster is named");
    onboard("--principal Hub").exits(2).complains("not the ARN");
    assert_eq!(fake.calls().len(), 0);
}

#[test]
fn a_cluster_of_unknown_mode_is_named_and_left_out() {
    let fake = Fake::start();
    fake.cli(ONBOARD).run().exits(2).complains("no cluster was found");
    fake.add(Cluster::healthy("seen", Mode::Api));
    fake.add(Cluster::healthy("hidden", Mode::Api));
    fake.inject(When::operation("DescribeCluster").cluster("hidden"), Fault::Denied);
    fake.cli(ONBOARD)
        .run()
        .exits(3)
        .prints("cluster/seen by_access_entry")
        .complains("cluster/hidden")
        .never_mentions("cluster/hidden by_");
}
