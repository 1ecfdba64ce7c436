//! Holds the code that the Terraform, module and CloudFormation formats share.

use super::request::{chosen_groups, chosen_username};
use crate::model::{AccessEntry, AccessPolicy, ClusterArn, EntryType, Mode, PrincipalKind};
use crate::remediate::code::{comment, hcl, paragraph};
use crate::remediate::migrate::Plan;
use crate::remediate::migrate::text::section;

/// The Terraform variable that removes the temporary group.
pub(super) const VARIABLE: &str = "temporary_admin_group";

/// An access entry that a template declares.
pub(super) struct TemplateEntry<'a> {
    pub entry: &'a AccessEntry,
    /// Whether the entry already exists, and so must be imported instead of created.
    pub exists: bool,
    /// The entry's identifier in the template.
    pub name: String,
}

pub(super) fn entries(plan: &Plan) -> impl Iterator<Item = TemplateEntry<'_>> {
    let kept = plan.kept.iter().filter(|kept| !kept.is_managed).map(|kept| (&kept.entry, true));
    kept.chain(plan.new_entries.iter().map(|entry| (entry, false))).map(|(entry, exists)| {
        let principal = &entry.principal;
        let label = if principal.kind == PrincipalKind::Root { "root" } else { &principal.name };
        TemplateEntry { entry, exists, name: hcl::identifier(label, principal.key().as_str()) }
    })
}

impl TemplateEntry<'_> {
    /// Returns the entry's attributes, which have the same names in `aws_eks_access_entry` and in
    /// the module.
    pub(super) fn attributes(&self, plan: &Plan) -> Vec<(&'static str, String)> {
        let entry = self.entry;
        let mut attributes = vec![
            ("principal_arn", hcl::string(&entry.principal.to_string())),
            ("type", hcl::string(&entry.entry_type.to_string())),
        ];
        attributes.extend(chosen_username(entry).map(|name| ("user_name", hcl::string(name))));
        let groups = chosen_groups(entry);
        let groups = match plan.temporary_group_of(entry).filter(|_| !self.exists) {
            Some(temporary) => {
                let all = hcl::list(groups.iter().map(String::as_str).chain([temporary]));
                Some(format!("var.{VARIABLE} ? {all} : {}", hcl::list(groups)))
            }
            // An empty list is written too. Without the attribute, Terraform would accept any group
            // that someone adds by hand.
            None => (entry.entry_type == EntryType::Standard).then(|| hcl::list(groups)),
        };
        attributes.extend(groups.map(|groups| ("kubernetes_groups", groups)));
        attributes
    }

    pub(super) fn import_entry(&self, cluster: &ClusterArn, address: String) -> Option<String> {
        let id = format!("{}:{}", cluster.name, self.entry.principal);
        self.exists.then(|| hcl::import(address, &id))
    }

    pub(super) fn import_policy(
        &self,
        cluster: &ClusterArn,
        policy: &AccessPolicy,
        address: String,
    ) -> Option<String> {
        let policy = policy.arn(&cluster.partition);
        let id = format!("{}#{}#{policy}", cluster.name, self.entry.principal);
        self.exists.then(|| hcl::import(address, &id))
    }
}

pub(super) fn policy_name(policy: &AccessPolicy) -> String {
    let name = policy.name.strip_prefix("AmazonEKS").unwrap_or(&policy.name);
    hcl::identifier(name.strip_suffix("Policy").unwrap_or(name), &policy.name)
}

pub(super) fn variable(plan: &Plan) -> Option<String> {
    let attributes = [
        ("description", hcl::string(&switch_description(plan)?)),
        ("type", "bool".to_owned()),
        ("default", "true".to_owned()),
    ];
    Some(hcl::block(&format!("variable \"{VARIABLE}\""), &attributes, &[]))
}

/// Describes the variable or parameter that turns the temporary group off, if the plan has that
/// group.
pub(super) fn switch_description(plan: &Plan) -> Option<String> {
    let group = plan.temporary_group.as_ref()?;
    Some(format!("Put new admins in {group}. Set to false once their policies are attached."))
}

/// Writes the opening comment, which says when to apply the template and when to run the script.
/// The script takes the steps that no template can.
pub(super) fn preface(plan: &Plan, how_to_apply: &str, switch: &str) -> String {
    let Plan { cluster, as_of, .. } = plan;
    let mut steps = Vec::new();
    if plan.mode != Mode::Api {
        steps.push(
            "Write the script (`migrate --emit cli`, same snapshot) and run it with --prepare. It \
             backs up aws-auth, turns entries on, creates bindings and deletes entries that cannot \
             work. Without it, each admin has no access between the creation of their entry and of \
             its policy, and renamed users and groups have none at all."
                .to_owned(),
        );
    }
    if plan.mode == Mode::ConfigMap {
        steps.push(
            "EKS has now made an entry for the cluster's creator. If that principal is declared \
             below, creating it fails with a conflict: scan again and emit both again."
                .to_owned(),
        );
    }
    steps.push(how_to_apply.to_owned());
    if plan.temporary_group.is_some() {
        steps.push(format!("Set {switch} to false, and apply again."));
    }
    if plan.mode != Mode::Api {
        steps.push("Run the script again. It verifies the entries and names what is left.".into());
    }
    let steps = (1..).zip(steps).map(|(number, step)| paragraph(&format!("{number}. "), &step));
    let managed = plan.kept.iter().filter(|kept| kept.is_managed).map(|kept| &kept.entry);
    let managed = managed.chain(plan.lasting_by_eks());
    let managed = managed.map(|entry| paragraph("  - ", &entry.principal.to_string()));
    let text = [
        format!("Access entries of {cluster}, as of {as_of:.0}.\n\n"),
        steps.collect(),
        section("Left to EKS and other services", managed),
        plan.caveats(),
    ];
    comment(&text.concat())
}
