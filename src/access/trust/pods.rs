//! Decides what a trust policy says to the pods of one service account.

use super::callers::Callers;
use super::trustee::Trustee;
use crate::access::iam::condition::KeyValue;
use crate::model::ClusterArn;
use crate::parse::iam_policy::Condition;

/// The session tags that Pod Identity sets and that differ from pod to pod.
const TAGS_OF_POD: [&str; 2] = ["kubernetes-pod-name", "kubernetes-pod-uid"];

/// A request that EKS makes for a pod.
pub(in crate::access) struct PodRequest<'a> {
    pub cluster: &'a ClusterArn,
    /// This and `service_account` may be patterns.
    pub namespace: &'a str,
    pub service_account: &'a str,
    /// `None` if the association was not read.
    pub has_tags: Option<bool>,
    /// Whether the request is the second one, from the association's role to its target role.
    pub is_for_target: bool,
}

impl PodRequest<'_> {
    fn value_of(&self, condition: &Condition) -> KeyValue {
        let Self { cluster, namespace, service_account, .. } = self;
        let key = condition.key.to_lowercase();
        let tag = key
            .strip_prefix("aws:requesttag/")
            .or_else(|| key.strip_prefix("aws:principaltag/").filter(|_| self.is_for_target));
        let value = match (tag, &*key) {
            (Some("eks-cluster-arn"), _) => cluster.to_string(),
            (Some("eks-cluster-name"), _) => cluster.name.clone(),
            (Some("kubernetes-namespace"), _) => (*namespace).to_owned(),
            (Some("kubernetes-service-account"), _) => (*service_account).to_owned(),
            (Some(tag), _) if TAGS_OF_POD.contains(&tag) => "*".to_owned(),
            (None, "aws:sourcearn") if !self.is_for_target => cluster.to_string(),
            (None, "aws:sourceaccount") if !self.is_for_target => cluster.account.to_string(),
            (None, "sts:externalid") if self.is_for_target => {
                let ClusterArn { region, account, name, .. } = cluster;
                format!("{region}/{account}/{name}/{namespace}/{service_account}")
            }
            _ => return KeyValue::Unknown,
        };
        let is_absent = tag.is_some() && self.has_tags == Some(false);
        if is_absent { KeyValue::Absent } else { KeyValue::Like(value) }
    }
}

impl Callers {
    pub(in crate::access) fn pod_identity() -> Self {
        Self::Service { name: "pods.eks.amazonaws.com".to_owned() }
    }
}

impl Trustee {
    pub(in crate::access) fn is_pod_identity(&self) -> bool {
        matches!(self.callers, Callers::Service { .. })
            && self.callers.covers(&Callers::pod_identity())
    }

    /// Whether a condition tests what only Pod Identity sends.
    pub(in crate::access) fn tests_pod_tags(&self) -> bool {
        self.requires.iter().any(|condition| {
            let key = condition.key.to_lowercase();
            key.contains("tag/kubernetes-") || key.contains("tag/eks-cluster-")
        })
    }

    /// Decides the conditions on what EKS sends for a pod. Returns `None` if they keep it out.
    pub(in crate::access) fn for_pod(&self, request: &PodRequest<'_>) -> Option<Self> {
        self.decided_by(|condition| request.value_of(condition))
    }

    /// Adds the condition that applies to pods if the policy does not allow `sts:TagSession`.
    pub(super) fn require_untagged_pods(&mut self) {
        let disabled = vec!["true".to_owned()];
        self.requires.push(Condition::new(
            "Bool",
            "the association's disableSessionTags",
            disabled,
        ));
    }
}
