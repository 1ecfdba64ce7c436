//! Reads a cluster's settings with `DescribeCluster`.

use aws_sdk_eks::types::{self, ClusterStatus, LogType, VpcConfigResponse};

use super::Eks;
use crate::aws::call::{CallError, required};
use crate::aws::collect::readings::timestamp;
use crate::model::{Cause, ClusterDetails, Network, ServerIdentity, Unread};

impl Eks {
    /// Returns `None` if the cluster has been deleted since it was listed.
    pub(in crate::aws::collect) async fn describe(
        &self,
        name: &str,
    ) -> Result<Option<ClusterDetails>, Unread> {
        let described = self.caller.call(
            "eks:DescribeCluster",
            || self.client.describe_cluster().name(name).send(),
            |reply| {
                let cluster = required(reply.cluster)?;
                match not_running(required(cluster.status())?) {
                    Some(why) => Ok(Err(why)),
                    None => description(name, cluster).map(Ok),
                }
            },
        );
        match described.await {
            Ok(description) => description.map(Some),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

fn not_running(status: &ClusterStatus) -> Option<Unread> {
    let (kind, fix) = match status {
        ClusterStatus::Active | ClusterStatus::Updating => return None,
        ClusterStatus::Failed => (Cause::Failed, "See its health issues in EKS, or delete it."),
        ClusterStatus::Creating | ClusterStatus::Deleting | ClusterStatus::Pending => {
            (Cause::InTransition, "Scan again once it is active or gone.")
        }
        // An unknown status may last, and the cluster may be in use meanwhile.
        _ => (
            Cause::Failed,
            "This release does not know that status. See the cluster in EKS, and upgrade \
            eks-access-auditor.",
        ),
    };
    Some(Unread::new(kind, format!("the cluster's status is {}", status.as_str()), fix))
}

fn description(name: &str, cluster: types::Cluster) -> Result<ClusterDetails, CallError> {
    let mode = cluster.access_config().and_then(|config| config.authentication_mode());
    let mode = mode.ok_or_else(|| CallError::Unusable("has no authentication mode".to_owned()))?;
    let mode = mode.as_str().parse().map_err(|_| {
        CallError::Unusable(format!("has the unknown authentication mode {:?}", mode.as_str()))
    })?;
    let is_logged = |kind| {
        let mut setups = cluster.logging().into_iter().flat_map(types::Logging::cluster_logging);
        setups.any(|setup| setup.enabled() == Some(true) && setup.types().contains(&kind))
    };
    let issuer = cluster.identity().and_then(|identity| identity.oidc()?.issuer());
    // A token for a local cluster on Outposts names the cluster's ID. The newer kind of local
    // cluster, which has its own etcd hosts, uses the name like any other.
    let token_audience = match cluster.outpost_config() {
        Some(outpost) if outpost.etcd_instance_type().is_none() => required(cluster.id())?,
        _ => name,
    };
    let auto_mode = cluster.compute_config().filter(|compute| compute.enabled != Some(false));
    let node_role = auto_mode.and_then(|compute| compute.node_role_arn());
    let bundle = cluster.certificate_authority().and_then(|authority| authority.data.clone());
    Ok(ClusterDetails {
        server_identity: bundle.map(|certificate_authority| ServerIdentity {
            certificate_authority,
            token_audience: token_audience.to_owned(),
        }),
        mode,
        status: required(cluster.status())?.as_str().to_owned(),
        created_at: cluster.created_at.and_then(timestamp),
        audit_logging: is_logged(LogType::Audit),
        authenticator_logging: is_logged(LogType::Authenticator),
        oidc_issuer: issuer.map(|url| url.trim_start_matches("https://").to_owned()),
        cluster_role: cluster.role_arn().and_then(|arn| arn.parse().ok()),
        auto_mode: cluster.compute_config().and_then(|compute| compute.enabled) == Some(true),
        auto_mode_node_role: node_role.and_then(|arn| arn.parse().ok()),
        tags: cluster.tags.into_iter().flatten().collect(),
        version: cluster.version,
        endpoint: cluster.endpoint,
        network: network(required(cluster.resources_vpc_config)?),
    })
}

fn network(vpc: VpcConfigResponse) -> Network {
    let sorted = |list: Option<Vec<String>>| {
        let mut list = list.unwrap_or_default();
        list.sort();
        list
    };
    Network {
        public_access: vpc.endpoint_public_access,
        private_access: vpc.endpoint_private_access,
        public_access_cidrs: sorted(vpc.public_access_cidrs),
        vpc: vpc.vpc_id,
        cluster_security_group: vpc.cluster_security_group_id.filter(|id| !id.is_empty()),
        additional_security_groups: sorted(vpc.security_group_ids),
    }
}
