//! The events that writes to aws-auth leave in a cluster's audit log.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::builders::{Cluster, UUID, account_of, principal_name};

impl Cluster {
    /// Logs that a session of `role` has just written aws-auth as it now is, or deleted it.
    pub(crate) fn audited(self, role: &str, session: &str) -> Self {
        let event = self.audit_event(role, session, Timestamp::now());
        self.log(event)
    }

    /// Turns audit logging on, and appends any event at its `stageTimestamp`.
    pub(crate) fn log(mut self, event: Value) -> Self {
        self.audit_log.get_or_insert_default().push(event);
        self
    }

    /// The event that `audited` logs, for a test to alter and `log`.
    pub(crate) fn audit_event(&self, role: &str, session: &str, at: Timestamp) -> Value {
        let (account, name) = (account_of(role), principal_name(role));
        let session_arn =
            format!("arn:{}:sts::{account}:assumed-role/{name}/{session}", self.id.partition());
        let (verb, request, response) = match &self.aws_auth {
            Some(aws_auth) => ("patch", json!({"data": aws_auth.data}), aws_auth.manifest()),
            None => (
                "delete",
                json!({"kind": "DeleteOptions", "apiVersion": "v1", "propagationPolicy": "Background"}),
                json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success",
                       "details": {"name": "aws-auth", "kind": "configmaps", "uid": UUID}}),
            ),
        };
        json!({
            "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "RequestResponse",
            "auditID": format!("audit-{}", at.as_microsecond()), "stage": "ResponseComplete",
            "requestURI": "/api/v1/namespaces/kube-system/configmaps/aws-auth", "verb": verb,
            "user": {
                "username": session_arn, "uid": format!("aws-iam-authenticator:{account}:AROAFAKE"),
                "groups": ["system:authenticated"],
                "extra": {
                    "accessKeyId": ["ASIAFAKE"], "arn": [session_arn], "canonicalArn": [role],
                    "principalId": ["AROAFAKE"], "sessionName": [session],
                },
            },
            "sourceIPs": ["192.0.2.10"], "userAgent": "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1",
            "objectRef": {"resource": "configmaps", "namespace": "kube-system", "name": "aws-auth", "apiVersion": "v1"},
            "responseStatus": {"metadata": {}, "code": 200},
            "requestObject": request, "responseObject": response,
            "requestReceivedTimestamp": format!("{at:.6}"), "stageTimestamp": format!("{at:.6}"),
            "annotations": {"authorization.k8s.io/decision": "allow"},
        })
    }
}
