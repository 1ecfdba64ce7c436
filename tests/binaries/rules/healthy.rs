//! What AWS does on a healthy cluster raises no alert, whichever optional sources are read.

use super::{api, assert_quiet, bind, config_map, dual, scan};
use crate::support::{Cluster, Entry, Fake, HUB, Mode, NodeGroup, Row, role};

const SSO_PATH: &str = "aws-reserved/sso.amazonaws.com/eu-west-1";

fn service_role(service: &str, name: &str) -> String {
    role(&format!("aws-service-role/{service}.amazonaws.com/AWSServiceRoleFor{name}"))
}

fn auto_mode(cluster: Cluster) -> Cluster {
    let policies = ["Compute", "Networking", "LoadBalancing", "BlockStorage"];
    let own = policies.iter().fold(Entry::standard(&role("EksCluster")), |entry, name| {
        entry.policy(&format!("AmazonEKS{name}Policy"), &[])
    });
    let nodes = role("AutoNodes");
    cluster
        .auto_mode(&nodes)
        .entry(own)
        .entry(Entry::typed(&nodes, "EC2").policy("AmazonEKSAutoNodePolicy", &[]))
}

fn services(cluster: Cluster) -> Cluster {
    cluster
        .row(Row::new(&role("AWSServiceRoleForAmazonEMRContainers"), "emr-containers", &[]))
        .row(Row::new(&role("AWSServiceRoleForBatch"), "aws-batch", &[]))
}

fn clusters() -> Vec<Cluster> {
    let [hybrid, auditor, future, own, argo] =
        ["Hybrid", "EksAccessAuditor", "Future", "SelfManaged", "Argo"].map(role);
    let (pathed, sso) = (role("eks/Pathed"), "AWSReservedSSO_Admin_0123456789abcdef");
    let both_rows = |cluster: Cluster| {
        cluster
            .node_group("extra", NodeGroup::linux(&pathed))
            .row(Row::node(&role("Pathed")))
            .row(Row::node(&pathed))
    };
    let hybrid_row =
        Row::new(&hybrid, "system:node:{{SessionName}}", &["system:bootstrappers", "system:nodes"]);
    let custom = NodeGroup::linux(&own).ami_type("CUSTOM");
    vec![
        config_map("config-map"),
        dual("dual"),
        api("api"),
        dual("no-aws-auth").without_aws_auth(),
        auto_mode(dual("auto-mode")),
        dual("hybrid").row(hybrid_row).entry(Entry::typed(&hybrid, "HYBRID_LINUX")),
        dual("self-managed").row(Row::node(&own)).entry(Entry::typed(&own, "EC2_LINUX")),
        api("hyperpod").entry(Entry::typed(&own, "HYPERPOD_LINUX")),
        api("custom-windows").node_group("custom", custom).entry(Entry::typed(&own, "EC2_WINDOWS")),
        services(config_map("service-rows")),
        services(dual("service-entries"))
            .entry(
                Entry::standard(&service_role("emr-containers", "AmazonEMRContainers"))
                    .policy("AmazonEMRJobPolicy", &["spark"]),
            )
            .entry(
                Entry::standard(&service_role("batch", "Batch"))
                    .policy("AWSBatchClusterPolicy", &[]),
            ),
        dual("capability")
            .capability(&argo)
            .entry(Entry::standard(&argo).policy("AmazonEKSArgoCDPolicy", &["argocd"])),
        both_rows(config_map("both-rows")),
        both_rows(dual("both-rows-and-entry")).entry(Entry::typed(&pathed, "EC2_LINUX")),
        dual("identity-center")
            .row(Row::admin(&role(sso)))
            .entry(Entry::admin(&role(&format!("{SSO_PATH}/{sso}")))),
        config_map("auditor-row")
            .row(Row::new(&auditor, "auditor", &["auditor"]))
            .rbac(bind("auditor", "view")),
        dual("auditor-entry")
            .entry(Entry::standard(&auditor).policy("AmazonEKSViewPolicy", &["kube-system"])),
        dual("new-type").entry(Entry::typed(&future, "QUANTUM")),
        dual("new-type-for-nodes").entry(Entry::typed(&role("Nodes"), "QUANTUM")),
        dual("new-policy").entry(Entry::standard(&future).policy("AmazonEKSFuturePolicy", &[])),
    ]
}

#[test]
fn a_healthy_cluster_has_nothing_above_low() {
    assert_quiet(&scan(&Fake::start(), "--org", clusters()).exits(0), &[]);
}

#[test]
fn a_healthy_cluster_is_quiet_without_rbac_and_iam() {
    assert_quiet(&scan(&Fake::start(), "--skip rbac,iam", clusters()).exits(0), &["rbac", "iam"]);
}

#[test]
fn a_healthy_cluster_is_quiet_in_other_partitions() {
    for region in ["cn-north-1", "us-gov-west-1", "eusc-de-east-1"] {
        let cluster = Cluster::healthy_in(HUB, region, "healthy", Mode::Dual);
        assert_quiet(&scan(&Fake::start_in(region), "", [cluster]).exits(0), &[]);
    }
}
