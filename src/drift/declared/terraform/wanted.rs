//! Lists the attributes that may refer to another resource, and the resources that they may refer
//! to.

use itertools::Itertools;
use serde_json::Value;

use super::resource_change::ResourceChange;

/// What kind of value an attribute takes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Wanted {
    ClusterName,
    PrincipalArn,
    NodeRoleArn,
    /// The name of a resource of this type.
    Name(&'static str),
    PolicyArn,
    Document,
    ObjectName,
}

impl Wanted {
    /// Whether an unknown value of this kind may come from the resource. Some of these resources
    /// have no predictable value, and count so that no other is taken in their place.
    pub(super) fn may_come_from(self, source: &ResourceChange<'_>) -> bool {
        let name = source.type_name.as_str();
        let is_lookup = source.mode == "data" && name != "aws_iam_policy_document";
        let fits = match self {
            Self::ClusterName => name == "aws_eks_cluster",
            Self::ObjectName => name.starts_with("kubernetes_"),
            _ if is_lookup => true,
            Self::PrincipalArn | Self::NodeRoleArn => [
                "aws_iam_role",
                "aws_iam_user",
                "aws_iam_service_linked_role",
                "awscc_iam_role",
                "aws_cloudformation_stack",
            ]
            .contains(&name),
            Self::Name(type_name) => name == type_name,
            Self::PolicyArn => name == "aws_iam_policy",
            Self::Document => name == "aws_iam_policy_document",
        };
        fits && source.is_pending()
    }

    /// Returns the attribute in which the resource passes such a value on.
    pub(super) fn carried_by(self, source: &ResourceChange<'_>) -> Option<&'static str> {
        let pointer = match (source.type_name.as_str(), self) {
            ("aws_eks_access_entry", Self::ClusterName) => "/cluster_name",
            ("aws_eks_access_entry", Self::PrincipalArn | Self::NodeRoleArn) => "/principal_arn",
            ("terraform_data", _) => "/input",
            ("time_sleep" | "null_resource", _) => "/triggers",
            _ => return None,
        };
        source.is_pending().then_some(pointer)
    }
}

/// Lists the attributes of a resource type that may refer to another resource, as JSON pointers.
pub(super) fn attributes(type_name: &str, values: &Value) -> Vec<(String, Wanted)> {
    let is_for_nodes = values["type"].as_str().is_some_and(|kind| kind != "STANDARD");
    let [role, user, group] = ["aws_iam_role", "aws_iam_user", "aws_iam_group"].map(Wanted::Name);
    let fixed: &[(&str, Wanted)] = if type_name.starts_with("aws_eks_") {
        &[
            ("/cluster_name", Wanted::ClusterName),
            (
                "/principal_arn",
                if is_for_nodes { Wanted::NodeRoleArn } else { Wanted::PrincipalArn },
            ),
            ("/node_role_arn", Wanted::NodeRoleArn),
            ("/pod_execution_role_arn", Wanted::NodeRoleArn),
            ("/compute_config/0/node_role_arn", Wanted::NodeRoleArn),
            ("/role_arn", Wanted::PrincipalArn),
            ("/target_role_arn", Wanted::PrincipalArn),
        ]
    } else if type_name.starts_with("aws_iam_") || type_name.starts_with("aws_ssoadmin_") {
        &[
            ("/role", role),
            ("/roles", role),
            ("/role_name", role),
            ("/user", user),
            ("/users", user),
            ("/user_name", user),
            ("/group", group),
            ("/groups", group),
            ("/group_name", group),
            ("/policy_arn", Wanted::PolicyArn),
            ("/policy_arns", Wanted::PolicyArn),
            ("/permissions_boundary", Wanted::PolicyArn),
            ("/policy", Wanted::Document),
            ("/assume_role_policy", Wanted::Document),
        ]
    } else if type_name.starts_with("kubernetes_") {
        &[("/metadata/0/namespace", Wanted::ObjectName), ("/role_ref/0/name", Wanted::ObjectName)]
    } else {
        &[]
    };
    let count = |field: &str| 0..values[field].as_array().map_or(0, Vec::len);
    let subjects = count("subject").cartesian_product(["name", "namespace"]);
    let subjects = subjects.map(|(at, it)| (format!("/subject/{at}/{it}"), Wanted::ObjectName));
    // The provider fills these two in if the code leaves them out, so only their items are
    // followed.
    let inline = count("inline_policy").map(|at| format!("/inline_policy/{at}/policy"));
    let managed = count("managed_policy_arns").take(1).map(|_| "/managed_policy_arns".to_owned());
    (fixed.iter().map(|(pointer, wanted)| ((*pointer).to_owned(), *wanted)))
        .chain(subjects)
        .chain(inline.map(|pointer| (pointer, Wanted::Document)))
        .chain(managed.map(|pointer| (pointer, Wanted::PolicyArn)))
        .collect()
}
