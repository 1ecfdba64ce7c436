//! Recognises the changes that may bear on access, and whose effect a plan does not show.

use serde_json::Value;

use super::change::{AWS_AUTH, Change, has_any, mentions};
use super::permissions::document;
use crate::access::iam::is_harmless_aws_policy;
use crate::drift::declared::terraform::configuration::Block;
use crate::drift::declared::terraform::raw::{Values, scalar};
use crate::drift::declared::terraform::resource_change::ResourceChange;
use crate::drift::declared::{Obstacle, Unsupported};

/// The words of the commands that change access, besides those for aws-auth.
const COMMANDS: &[&str] = &[
    "access-entry",
    "accessentry",
    "access-config",
    "identity-provider",
    "pod-identity",
    "iamidentitymapping",
    "rolebinding",
    "clusterrole",
    "rbac",
    "access-policy",
    "role-policy",
    "user-policy",
    "group-policy",
    "policy-version",
    "permissions-boundary",
    "user-to-group",
    "delete-role",
    "delete-user",
];

const FILE_FLAGS: &[&str] = &[" -f ", " -k ", "--filename", "--kustomize"];

const PREFIXES: [&str; 10] = [
    "aws_cloudcontrolapi_resource",
    "aws_iam_openid_connect_provider",
    "aws_iam_saml_provider",
    "kubernetes_labels",
    "awscc_iam_",
    "awscc_eks_",
    "aws_cloudformation_stack",
    "aws_organizations_policy",
    "aws_ssoadmin_",
    "aws_identitystore_group_membership",
];

pub(super) fn is_relevant(type_name: &str) -> bool {
    PREFIXES.iter().any(|start| type_name.starts_with(start))
}

pub(super) fn of_resource(change: &Change<'_>) -> Option<Obstacle> {
    let Change { before, after, .. } = change;
    let differs = |field: &str| {
        before[field] != after.known[field] || after.is_partly_unknown(&format!("/{field}"))
    };
    let is_new_or_gone = change.does("create") || change.does("delete");
    let documents =
        |pointer| [&Values::from(before.clone()), &**after].map(|it| document(it, pointer));
    let changes_document = |pointer| {
        let [old, new] = documents(pointer);
        old != new
    };
    let (obstacle, applies) = match change.planned.type_name.as_str() {
        "aws_cloudformation_stack" | "aws_cloudformation_stack_set" => {
            let is_changed =
                ["template_body", "template_url", "parameters"].into_iter().any(differs);
            let sides = [before, &after.known].into_iter().filter(|values| !values.is_null());
            (Obstacle::Stack, is_changed && { sides }.any(may_declare_access))
        }
        "aws_cloudcontrolapi_resource" => {
            (Obstacle::ResourceType, mentions(change.planned, &["aws::eks::", "aws::iam::"]))
        }
        "kubernetes_labels" => (Obstacle::ResourceType, mentions(change.planned, &["aggregate"])),
        "aws_iam_openid_connect_provider" | "aws_iam_saml_provider" => {
            let is_for_pods = mentions(change.planned, &["oidc.eks."]);
            (Obstacle::IdentityProvider, change.does("delete") && !is_for_pods)
        }
        "aws_organizations_policy" => {
            let mut types = [before, &after.known].into_iter().filter_map(|it| it["type"].as_str());
            let is_attached = !change.does("create");
            let is_scp = types.any(|name| name == "SERVICE_CONTROL_POLICY");
            (Obstacle::ControlPolicy, is_scp && is_attached && changes_document("/content"))
        }
        "aws_organizations_policy_attachment" => (Obstacle::ControlPolicy, is_new_or_gone),
        "aws_ssoadmin_permission_set_inline_policy" => {
            (Obstacle::IdentityCenter, changes_document("/inline_policy"))
        }
        "aws_ssoadmin_managed_policy_attachment" => {
            let sides = [before, &after.known].into_iter().filter(|values| !values.is_null());
            let mut arns = sides.map(|values| values["managed_policy_arn"].as_str());
            (Obstacle::IdentityCenter, !arns.all(|arn| arn.is_some_and(is_harmless_aws_policy)))
        }
        "aws_ssoadmin_account_assignment"
        | "aws_ssoadmin_customer_managed_policy_attachment"
        | "aws_ssoadmin_permissions_boundary_attachment"
        | "aws_identitystore_group_membership" => (Obstacle::IdentityCenter, true),
        "awscc_iam_role" | "awscc_iam_user" => {
            let fields = ["policies", "managed_policy_arns", "permissions_boundary", "groups"];
            let is_set = |field: &&str| before[*field] != after.known[*field];
            (Obstacle::ResourceType, change.writes() && fields.iter().any(is_set))
        }
        name => {
            let words = ["access-entry", "eks-cluster", "identity", "policy", "group"];
            let is_of_nodes = name == "awscc_eks_nodegroup";
            (
                Obstacle::ResourceType,
                name.starts_with("awscc_") && !is_of_nodes && has_any(name, &words),
            )
        }
    };
    applies.then_some(obstacle)
}

/// A template that the plan does not show may declare anything.
fn may_declare_access(stack: &Value) -> bool {
    stack["template_body"].as_str().is_none_or(|template| {
        template.contains("AWS::IAM::") || Unsupported::in_text(template).is_some()
    })
}

/// `has_file` says whether the plan writes aws-auth to a file. A provisioner that applies such a
/// file is checked through that file.
pub(super) fn of_provisioners(
    change: &ResourceChange<'_>,
    block: Option<&Block<'_>>,
    has_file: bool,
) -> Option<Obstacle> {
    let words = [AWS_AUTH, COMMANDS].concat();
    let Some(block) = block else {
        let is_script = matches!(&*change.type_name, "null_resource" | "terraform_data");
        let applies = is_script && change.does("create") && !has_file && mentions(change, &words);
        return applies.then_some(Obstacle::Provisioner);
    };
    // A plan does not say whether a provisioner is for creation or for destruction.
    let raw = block.provisioners.filter(|_| change.does("create") || change.does("delete"))?;
    let is_hidden = |provisioner: &Value| {
        provisioner["type"] == "local-exec"
            && provisioner["expressions"]["command"].get("constant_value").is_none()
    };
    let is_hidden = scalar::<Vec<Value>>(Some(raw)).unwrap_or_default().iter().any(is_hidden);
    let mentions = |words: &[&str]| has_any(raw.get(), words) || mentions(change, words);
    if has_file && mentions(AWS_AUTH) && !has_any(raw.get(), &["delete"]) && !mentions(COMMANDS) {
        None
    } else if has_any(raw.get(), &words) || mentions(AWS_AUTH) {
        Some(Obstacle::Provisioner)
    } else {
        let applies_file = has_any(raw.get(), &["kubectl"]) && has_any(raw.get(), FILE_FLAGS);
        if applies_file {
            return Some(Obstacle::Provisioner);
        }
        (is_hidden || has_any(raw.get(), &[".sh"])).then_some(Obstacle::HiddenCommand)
    }
}
