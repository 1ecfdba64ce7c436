//! Builds links into the AWS console.

use crate::model::ClusterArn;

/// Returns the URL of the cluster's Access tab. The isolated partitions have no public console.
pub(crate) fn access_tab(cluster: &ClusterArn) -> Option<String> {
    let ClusterArn { partition, region, name, .. } = cluster;
    let host = match partition.as_str() {
        "aws" => "console.aws.amazon.com",
        "aws-cn" => "console.amazonaws.cn",
        "aws-us-gov" => "console.amazonaws-us-gov.com",
        "aws-eusc" => "console.amazonaws-eusc.eu",
        _ => return None,
    };
    Some(format!(
        "https://{region}.{host}/eks/clusters/{name}?region={region}&selectedTab=cluster-access-tab"
    ))
}
