//! Writes plain resources of Terraform's AWS provider, with `import` blocks for existing entries.

use super::template::{self, TemplateEntry, policy_name};
use crate::remediate::code::hcl;
use crate::remediate::migrate::Plan;

const HOW_TO_APPLY: &str = "Apply this, with the AWS provider set to the cluster's account and \
    Region. Drop an imported entry that another state already holds.";

pub(crate) fn emit(plan: &Plan) -> String {
    let mut blocks = vec![template::preface(plan, HOW_TO_APPLY, template::VARIABLE)];
    blocks.extend(template::variable(plan));
    blocks.extend(template::entries(plan).flat_map(|item| resources(plan, &item)));
    blocks.join("\n")
}

fn resources(plan: &Plan, item: &TemplateEntry<'_>) -> Vec<String> {
    let cluster = &plan.cluster;
    let name = &item.name;
    let entry = format!("aws_eks_access_entry.{name}");
    let mut attributes = vec![("cluster_name", hcl::string(&cluster.name))];
    attributes.extend(item.attributes(plan));
    let nested = Vec::from_iter(item.exists.then(hcl::keep_tags));
    let head = format!("resource \"aws_eks_access_entry\" \"{name}\"");
    let mut blocks = vec![hcl::block(&head, &attributes, &nested)];
    blocks.extend(item.import_entry(cluster, entry.clone()));

    for policy in &item.entry.policies {
        let name = format!("{name}_{}", policy_name(policy));
        let attributes = [
            ("cluster_name", format!("{entry}.cluster_name")),
            ("principal_arn", format!("{entry}.principal_arn")),
            ("policy_arn", hcl::string(&policy.arn(&cluster.partition))),
        ];
        let scope = hcl::block("access_scope", &hcl::scope_attributes(&policy.scope), &[]);
        let head = format!("resource \"aws_eks_access_policy_association\" \"{name}\"");
        blocks.push(hcl::block(&head, &attributes, &[scope]));
        let address = format!("aws_eks_access_policy_association.{name}");
        blocks.extend(item.import_policy(cluster, policy, address));
    }
    blocks
}
