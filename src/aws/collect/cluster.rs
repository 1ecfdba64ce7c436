//! Reads one cluster from the EKS API and from its Kubernetes API server.

use std::sync::Arc;

use jiff::Timestamp;

use super::context::{AccountPermit, Scan};
use super::eks::Eks;
use super::endpoint::Endpoint;
use super::readings::{skipped, timed};
use super::session::Session;
use crate::model::{Cluster, ClusterArn, OptionalSource, Reading, Source};

/// Returns `None` if the cluster has been deleted since it was listed.
pub(super) async fn read(
    scan: &Scan,
    session: &Session,
    eks: Arc<Eks>,
    arn: &ClusterArn,
    permit: AccountPermit,
) -> Option<Cluster> {
    let at = Timestamp::now();
    let details = match Box::pin(eks.describe(&arn.name)).await {
        Ok(details) => details?,
        Err(why) => return Some(Cluster::unread(arn.clone(), &why)),
    };
    let described = Timestamp::now();
    let has_entries = details.mode.uses_entries();
    let from_eks = async move {
        let _permit = permit;
        let name = &arn.name;
        // Capabilities work through access entries, so a CONFIG_MAP cluster has neither.
        let entries = async {
            if has_entries {
                timed(eks.entries(name)).await
            } else {
                (Reading::Absent { at }, described)
            }
        };
        let capability_roles = async {
            if has_entries {
                timed(eks.capability_roles(name)).await
            } else {
                (Reading::Absent { at }, described)
            }
        };
        tokio::join!(
            Box::pin(entries),
            Box::pin(capability_roles),
            Box::pin(timed(eks.node_groups(name))),
            Box::pin(timed(eks.fargate_profiles(name, &arn.partition))),
            Box::pin(timed(eks.oidc_providers(name))),
        )
    };
    let endpoint = Endpoint { scan, session, arn, details: &details };
    let ((entries, capability_roles, node_groups, fargate_profiles, oidc_providers), (live, probe)) =
        tokio::join!(from_eks, endpoint.read());
    let until = [
        (Source::Cluster, described),
        (Source::AccessEntries, entries.1),
        (Source::NodeGroups, node_groups.1),
        (Source::FargateProfiles, fargate_profiles.1),
        (Source::Capabilities, capability_roles.1),
        (Source::OidcProviders, oidc_providers.1),
    ];
    Some(Cluster {
        arn: arn.clone(),
        details: Reading::Read { at, value: details },
        entries: entries.0,
        aws_auth: live.aws_auth,
        node_groups: node_groups.0,
        fargate_profiles: fargate_profiles.0,
        capability_roles: capability_roles.0,
        rbac: if scan.scope.skip.contains(&OptionalSource::Rbac) {
            skipped("rbac")
        } else {
            live.rbac
        },
        oidc_providers: oidc_providers.0,
        pod_identities: None,
        sign_ins: None,
        read_until: until.into_iter().chain(live.until).collect(),
        merged_from: None,
        probe,
    })
}
