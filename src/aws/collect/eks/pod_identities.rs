//! Reads a cluster's Pod Identity associations.

use aws_sdk_eks::types::PodIdentityAssociation;

use super::{Eks, PAGE_SIZE, describe_each_added, principal};
use crate::aws::call::{CallError, required};
use crate::model::{PodIdentity, Unread};

const DESCRIBE: &str = "eks:DescribePodIdentityAssociation";

impl Eks {
    /// The listing leaves out the roles, so each association takes a call of its own.
    pub(in crate::aws::collect) async fn pod_identities(
        &self,
        cluster: &str,
    ) -> Result<Option<Vec<PodIdentity>>, Unread> {
        let list = self.client.list_pod_identity_associations().cluster_name(cluster);
        let ids = self.caller.list(
            "eks:ListPodIdentityAssociations",
            |token| list.clone().max_results(PAGE_SIZE).set_next_token(token).send(),
            |page| {
                let ids = required(page.associations)?.into_iter().map(|item| item.association_id);
                Ok((required(ids.collect())?, page.next_token))
            },
        );
        describe_each_added(ids.await, DESCRIBE, |id| {
            let describe = self.client.describe_pod_identity_association().cluster_name(cluster);
            self.caller.call(
                DESCRIBE,
                move || describe.clone().association_id(&id).send(),
                |reply| pod_identity(&required(reply.association)?),
            )
        })
        .await
    }
}

fn pod_identity(association: &PodIdentityAssociation) -> Result<PodIdentity, CallError> {
    let target_role = association.target_role_arn().filter(|arn| !arn.is_empty());
    Ok(PodIdentity {
        namespace: required(association.namespace())?.to_owned(),
        service_account: required(association.service_account())?.to_owned(),
        role: principal(association.role_arn())?,
        target_role: target_role.map(|arn| principal(Some(arn))).transpose()?,
        has_session_tags: association.disable_session_tags != Some(true),
    })
}
