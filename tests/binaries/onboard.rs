//! `onboard`. `tests/real` applies what it prints.

use crate::support::{
    Api, CALLER_ROLE, Cluster, Entry, Fake, Fault, MEMBER, Mode, REGION, Row, When, repo_path,
    role, role_in, time,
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
    fake.cli("scan --org --region us-east-1 --save-snapshot fleet.json").run().exits(0);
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

#[test]
fn the_grantee_is_whoever_will_call_the_cluster() {
    let fake = Fake::start();
    let create = |arn: &str| fake.world().create_principal(arn, time("2020-01-01T00:00:00Z"));
    let grantee = |arn: &str| format!(r#""principalArn":"{arn}""#);
    let caller = role(&format!("aws-reserved/sso.amazonaws.com/{CALLER_ROLE}"));
    let (member, hub) = (role_in(MEMBER, "EksAccessAuditor"), role("EksAccessAuditorHub"));
    create(&caller);
    fake.add(Cluster::healthy("own", Mode::Api));
    fake.add(Cluster::healthy_in(MEMBER, REGION, "other", Mode::Api));
    create(&member);
    let onboard = |flags: &str| fake.cli(&format!("{ONBOARD} {flags}")).run().exits(0);
    onboard("").prints(&grantee(&caller)).never_mentions("does not exist");
    onboard("--org").prints(&grantee(&caller)).prints(&grantee(&member));
    onboard("--skip iam").prints("If the role has a path");
    create(&hub);
    onboard("--org").prints(&grantee(&hub)).prints(&grantee(&member));
    onboard("").prints(&grantee(&caller)).prints(&hub);
}

#[test]
fn no_entry_is_created_where_it_might_override_an_admins_row() {
    let fake = Fake::start();
    let add = |name, mode, api| fake.add(Cluster::healthy(name, mode).private().api(api));
    add("unread", Mode::Dual, Api::Refused);
    add("refused", Mode::Dual, Api::Unauthorized);
    add("api", Mode::Api, Api::Refused);
    let onboard = |flags: &str| fake.cli(&format!("{ONBOARD} {flags}")).run();
    onboard("--grant view-policy")
        .exits(3)
        .complains("cluster/unread: aws-auth was not read")
        .prints("cluster/refused by_view_policy")
        .prints("cluster/api by_view_policy")
        .never_mentions("cluster/unread by_");
    let terraform = onboard("--emit terraform").exits(0).prints("--assume-no-row");
    assert_eq!(terraform.stdout.matches("resource \"aws_eks_access_entry\"").count(), 2);
    for flags in ["--assume-no-row".to_owned(), format!("--principal {}", role("EksAccessAuditor"))]
    {
        onboard(&format!("--grant view-policy {flags}"))
            .exits(0)
            .prints("cluster/unread by_view_policy");
    }

    fake.add(Cluster::healthy("by-row", Mode::Dual).row(Row::admin(&role("Ops"))));
    let broken = Row::admin(&role(CALLER_ROLE)).yaml().replace("  groups", " groups");
    fake.add(Cluster::healthy("typo", Mode::Dual).aws_auth_key("kubectl", "mapRoles", &broken));
    onboard("--grant view-policy --cluster typo").exits(3).complains("may map the principal");
    let granted =
        Row::new(&role("EksAccessAuditor"), "eks-access-auditor", &["eks-access-auditor"]);
    fake.add(Cluster::healthy("granted", Mode::ConfigMap).row(granted));
    onboard("--grant view-policy --cluster granted").exits(0).prints("granted by_existing_row");
    let for_ops = format!("--grant view-policy --assume-no-row --principal {}", role("Ops"));
    onboard(&for_ops).exits(3).complains("cluster/by-row: the principal has an aws-auth row");
}

#[test]
fn a_mode_is_switched_only_when_asked_and_only_by_the_script() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("old", Mode::ConfigMap));
    fake.add(Cluster::healthy("new", Mode::Api).entry(Entry::viewer(&role(CALLER_ROLE))));
    let onboard = |flags: &str| fake.cli(&format!("{ONBOARD} --grant view-policy {flags}")).run();
    onboard("")
        .exits(3)
        .complains("--switch-to-dual-mode")
        .never_mentions("ONE-WAY")
        .prints("pods, logs");
    onboard("--switch-to-dual-mode").exits(0).prints("ONE-WAY").never_mentions("need kubectl");
    onboard("--switch-to-dual-mode --emit terraform").exits(2).complains("only the script");
    onboard("--emit manifest").exits(2).complains("no Kubernetes objects");
    onboard("--admin-role \"a'b\"").exits(2).complains("NAME or PATH/NAME");

    let nodes =
        Row::new(&role("Nodes"), "system:node:{{EC2PrivateDNSName}}", &["system:nodes", "ci"]);
    fake.add(Cluster::healthy("custom", Mode::ConfigMap).row(nodes));
    onboard("--switch-to-dual-mode").exits(3).complains("cluster/custom: the switch");
}
