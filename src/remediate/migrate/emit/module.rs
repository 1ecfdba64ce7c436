//! Writes the `access_entries` input of terraform-aws-modules/eks, which is the same in v20 and
//! v21.

use super::template::{self, TemplateEntry, policy_name};
use crate::model::AccessPolicy;
use crate::remediate::code::hcl;
use crate::remediate::migrate::Plan;

const HOW_TO_APPLY: &str = "Put this beside your module \"eks\" block, set `access_entries = \
    local.access_entries` in it, and apply. Drop the entries that the module already makes: those \
    of its self-managed node groups, of its Karpenter submodule, and of \
    enable_cluster_creator_admin_permissions. Keep its authentication_mode in step with the cluster.";

pub(crate) fn emit(plan: &Plan) -> String {
    let items: Vec<_> = template::entries(plan).collect();
    let entries: Vec<_> = items.iter().map(|item| entry(plan, item)).collect();
    let mut blocks = vec![template::preface(plan, HOW_TO_APPLY, template::VARIABLE)];
    blocks.extend(template::variable(plan));
    blocks.push(hcl::block("locals", &[], &[hcl::block("access_entries =", &[], &entries)]));
    blocks.extend(items.iter().flat_map(|item| imports(plan, item)));
    blocks.join("\n")
}

fn entry(plan: &Plan, item: &TemplateEntry<'_>) -> String {
    let association = |policy: &AccessPolicy| {
        let arn = hcl::string(&policy.arn(&plan.cluster.partition));
        let scope = hcl::block("access_scope =", &hcl::scope_attributes(&policy.scope), &[]);
        hcl::block(&format!("{} =", policy_name(policy)), &[("policy_arn", arn)], &[scope])
    };
    let policies: Vec<_> = item.entry.policies.iter().map(association).collect();
    let nested =
        (!policies.is_empty()).then(|| hcl::block("policy_associations =", &[], &policies));
    let head = format!("{} =", item.name);
    hcl::block(&head, &item.attributes(plan), &Vec::from_iter(nested))
}

fn imports(plan: &Plan, item: &TemplateEntry<'_>) -> Vec<String> {
    let cluster = &plan.cluster;
    let name = &item.name;
    let entry = format!("module.eks.aws_eks_access_entry.this[\"{name}\"]");
    let policies = item.entry.policies.iter().filter_map(|policy| {
        let key = format!("{name}_{}", policy_name(policy));
        let address = format!("module.eks.aws_eks_access_policy_association.this[\"{key}\"]");
        item.import_policy(cluster, policy, address)
    });
    item.import_entry(cluster, entry).into_iter().chain(policies).collect()
}
