//! Tests that span several types of the model, and the fleet on which every layer tests its
//! cluster selectors.

mod cluster_selectors;

use std::num::NonZero;

use itertools::Itertools;

use crate::model::{Cluster, ClusterArn, Mode, PrivateEndpoints, Scope, Snapshot, Source};
use crate::testing::{self, Fleet, HUB, MEMBER};

pub(crate) const ALL: &str = "eu hub member china";

/// Four clusters, which the tables call by these nicknames:
///
/// | Nickname | Account | Region | Name | Tags | Organizational units |
/// | --- | --- | --- | --- | --- | --- |
/// | eu | 111111111111 | eu-west-1 | prod-eu | env=prod-eu | r-ab12, ou-ab12-prod |
/// | hub | 111111111111 | us-east-1 | prod | env=prod, team=pay | r-ab12, ou-ab12-prod |
/// | member | 222222222222 | us-east-1 | prod | env=pro* | r-ab12, ou-ab12-dev |
/// | china | 333333333333 | cn-north-1 | Dev | not read | not read |
pub(crate) fn four_clusters(fleet: &Fleet) -> Snapshot {
    let cluster =
        |account, region, name| testing::Cluster::empty_in(account, region, name, Mode::Api);
    let mut snapshot = fleet.snapshot([
        &cluster(HUB, "eu-west-1", "prod-eu").tag("env", "prod-eu"),
        &cluster(HUB, "us-east-1", "prod").tag("env", "prod").tag("team", "pay"),
        &cluster(MEMBER, "us-east-1", "prod").tag("env", "pro*"),
        &cluster("333333333333", "cn-north-1", "Dev").unread(Source::Cluster),
    ]);
    for (account, unit) in [(HUB, "ou-ab12-prod"), (MEMBER, "ou-ab12-dev")] {
        let account = snapshot.accounts.get_mut(&account.parse().unwrap()).unwrap();
        account.units = vec!["r-ab12".to_owned(), unit.to_owned()];
    }
    snapshot
}

pub(crate) fn nickname(arn: &ClusterArn) -> &'static str {
    match arn.region.as_str() {
        "eu-west-1" => "eu",
        "cn-north-1" => "china",
        _ if arn.account.to_string() == HUB => "hub",
        _ => "member",
    }
}

/// Lists the nicknames of the clusters that pass the test.
pub(crate) fn clusters_where(fleet: &Snapshot, passes: impl Fn(&Cluster) -> bool) -> String {
    let passing = fleet.clusters.iter().filter(|cluster| passes(cluster));
    passing.map(|cluster| nickname(&cluster.arn)).join(" ")
}

/// Returns each value that follows `flag` in a command line.
fn values(flags: &str, flag: &str) -> Vec<String> {
    let pairs = flags.split_whitespace().tuple_windows();
    pairs.filter(|(name, _)| *name == flag).map(|(_, value)| value.to_owned()).collect()
}

/// Reads `--org`, `--account`, `--region` and `--cluster` from a command line.
pub(crate) fn scope(flags: &str) -> Scope {
    Scope {
        org: flags.contains("--org"),
        accounts: values(flags, "--account").iter().map(|id| id.parse().unwrap()).collect(),
        regions: values(flags, "--region"),
        clusters: values(flags, "--cluster"),
        role_name: String::new(),
        external_id: None,
        skip: Vec::new(),
        private_endpoints: PrivateEndpoints::Try,
        kubeconfig: None,
        context: None,
        identity_center: None,
        unused_after: None,
        concurrency: NonZero::<usize>::MIN,
        eks_rate: NonZero::<u32>::MIN,
        eks_burst: NonZero::<u32>::MIN,
    }
}

/// The flags of a scan, and the clusters that they select. These flags take no wildcards.
pub(crate) const SCAN_FLAGS: &[(&str, &str)] = &[
    ("", ALL),
    ("--account 111111111111", "eu hub"),
    ("--account 222222222222 --account 333333333333", "member china"),
    ("--account 999999999999", ""),
    ("--region us-east-1", "hub member"),
    ("--region eu-west-1 --region cn-north-1", "eu china"),
    ("--region us-*", ""),
    ("--cluster prod", "hub member"),
    ("--cluster prod-eu --cluster Dev", "eu china"),
    ("--cluster dev", ""),
    ("--cluster pro", ""),
    ("--cluster prod*", ""),
    ("--cluster pro?", ""),
    ("--cluster cluster/prod", ""),
    ("--cluster arn:aws:eks:us-east-1:222222222222:cluster/prod", "member"),
    ("--cluster ARN:aws:eks:us-east-1:222222222222:cluster/prod", ""),
    ("--cluster arn:aws:eks:us-east-1:*:cluster/prod", ""),
    ("--cluster arn:aws-cn:eks:cn-north-1:333333333333:cluster/Dev", "china"),
    ("--cluster arn:aws:eks:cn-north-1:333333333333:cluster/Dev", ""),
    ("--account 111111111111 --region us-east-1 --cluster prod", "hub"),
    ("--region eu-west-1 --cluster prod", ""),
];
