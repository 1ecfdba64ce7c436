//! The edits that revoke access in a cluster. Each can be printed as commands, or applied to a copy
//! of the cluster for the simulation.

use serde_json::json;

use crate::model::{AccessEntry, AccountId, Cluster, ClusterArn, Principal, Reading};
use crate::parse::aws_auth::DataKey;
use crate::remediate::code::shell;
use crate::rules::command;

pub(super) enum Edit {
    /// Replaces the text of these keys, unless aws-auth has changed since it was read.
    Rows(Vec<(DataKey, String)>),
    DeleteEntry(Principal),
    /// Removes an entry's groups, policies and username. The entry then grants nothing, but still
    /// overrides any row.
    EmptyEntry(AccessEntry),
}

/// The username of an emptied entry. The default username would not do, because an RBAC binding may
/// name it.
const REVOKED_USERNAME: &str = "revoked-by-eks-access-auditor";

impl Edit {
    pub(super) fn apply(&self, cluster: &mut Cluster) {
        match (self, &mut cluster.aws_auth, &mut cluster.entries) {
            (Self::Rows(texts), Reading::Read { value, .. }, _) => {
                value.data.extend(texts.iter().map(|(key, text)| (key.to_string(), text.clone())));
            }
            (Self::DeleteEntry(principal), _, Reading::Read { value, .. }) => {
                value.retain(|entry| entry.principal != *principal);
            }
            (Self::EmptyEntry(emptied), _, Reading::Read { value, .. }) => {
                for entry in value.iter_mut().filter(|entry| entry.principal == emptied.principal) {
                    entry.groups.clear();
                    entry.policies.clear();
                    REVOKED_USERNAME.clone_into(&mut entry.username);
                }
            }
            _ => {}
        }
    }

    pub(super) fn commands(&self, cluster: &Cluster) -> Vec<String> {
        let arn = &cluster.arn;
        match self {
            Self::Rows(texts) => patch(cluster, texts),
            Self::DeleteEntry(principal) => vec![command::delete_entry(arn, principal)],
            Self::EmptyEntry(AccessEntry { principal, policies, .. }) => {
                let eks = |action| command::eks(action, arn, principal);
                let detach =
                    policies.iter().map(|policy| command::disassociate(arn, principal, policy));
                let update = format!(
                    "{} --kubernetes-groups '[]' --username {REVOKED_USERNAME}",
                    eks("update-access-entry")
                );
                detach.chain([update]).collect()
            }
        }
    }
}

/// Returns the commands that patch aws-auth. They use a separate kubeconfig, so that the patch
/// cannot reach the wrong cluster and the user's kubeconfig stays unchanged.
fn patch(cluster: &Cluster, texts: &[(DataKey, String)]) -> Vec<String> {
    let arn @ ClusterArn { region, name, .. } = &cluster.arn;
    let read = cluster.aws_auth.value();
    let operation =
        |op, key: &DataKey, text| json!({"op": op, "path": format!("/data/{key}"), "value": text});
    let version = read.and_then(|config_map| config_map.resource_version.as_ref());
    let tests: Vec<_> = if let Some(version) = version {
        vec![json!({"op": "test", "path": "/metadata/resourceVersion", "value": version})]
    } else {
        let old_text = |key: &DataKey| read?.data.get(key.as_str());
        texts.iter().map(|(key, _)| operation("test", key, old_text(key))).collect()
    };
    let operations = tests
        .into_iter()
        .chain(texts.iter().map(|(key, text)| operation("replace", key, Some(text))));
    vec![
        format!(
            "aws eks update-kubeconfig --region {region} --name {name} \
             --kubeconfig revoke.kubeconfig"
        ),
        format!(
            "printf %s {} | kubectl --kubeconfig revoke.kubeconfig --context {arn} \
             -n kube-system patch configmap aws-auth --type json --field-manager revoke \
             --patch-file /dev/stdin",
            shell::json(&operations.collect())
        ),
    ]
}

/// Joins the commands with `&&`, so that they stop at the first failure. The chain first checks the
/// caller's account, because another account may have a cluster of the same name.
pub(super) fn chain(account: AccountId, commands: Vec<String>) -> Vec<String> {
    if commands.is_empty() {
        return commands;
    }
    let lines = [command::check_account(account)]
        .into_iter()
        .chain(commands)
        .map(|line| format!("{line} &&"));
    lines.chain(["echo Done.".to_owned()]).collect()
}
