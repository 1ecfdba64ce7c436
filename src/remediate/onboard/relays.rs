//! Writes Terraform that deploys `infra/terraform/relay` in each VPC whose clusters may need it.

use std::collections::BTreeMap;

use super::grant::Onboarding;
use super::terraform::{aws_alias, aws_providers};
use crate::remediate::code::hcl;

const PURPOSE: &str = "Deploys a relay in each VPC with a private endpoint. Put this file beside \
    infra/ and the release's zip. A relay serves only the clusters that are listed for it, so \
    write this file again when a VPC gets a cluster, and with the same scope.";

pub(super) fn emit(onboarding: &Onboarding) -> String {
    let mut by_vpc = BTreeMap::<_, Vec<_>>::new();
    for (cluster, vpc) in &onboarding.private_clusters {
        by_vpc.entry((cluster.account, &cluster.region, vpc)).or_default().push(cluster);
    }
    let package = [
        ("description", hcl::string("The Lambda zip of the hub's release.")),
        ("type", "string".to_owned()),
        ("default", hcl::string("eks-access-auditor-lambda.zip")),
    ];
    let mut blocks =
        vec![onboarding.preface_for(&[PURPOSE]), hcl::block("variable \"package\"", &package, &[])];
    let clusters = onboarding.private_clusters.iter().map(|(cluster, _)| cluster);
    blocks.extend(aws_providers("relay", clusters, &onboarding.request));
    for ((account, _, vpc), clusters) in by_vpc {
        let attributes = [
            ("source", hcl::string("./infra/terraform/relay")),
            ("providers", format!("{{ aws = aws.{} }}", aws_alias("relay", clusters[0]))),
            ("cluster_names", hcl::list(clusters.iter().map(|cluster| &cluster.name))),
            ("package", "var.package".to_owned()),
        ];
        let name = hcl::identifier(vpc, &format!("{account} {} {vpc}", clusters[0].region));
        blocks.push(hcl::block(&format!("module \"{name}\""), &attributes, &[]));
    }
    blocks.join("\n")
}
