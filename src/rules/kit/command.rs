//! Builds the shell commands that a rule passes to `FindingBuilder::commands` to end its fix.

use serde_json::json;

use crate::access::iam::{Attachment, PolicyName};
use crate::access::{Limit, NodeKind};
use crate::model::{
    AccessEntry, AccessPolicy, AccountId, ClusterArn, EntryType, Mode, PolicyScope, Principal,
    PrincipalKind, Selection,
};

/// Quotes text as one shell word, because a name may hold any character. Text with a NUL byte,
/// which no shell can pass, becomes an empty word.
pub(crate) fn word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| "''".to_owned(), Into::into)
}

/// Writes the flags that select the same clusters, each with its value.
pub(crate) fn selector_flags(selection: &Selection) -> Vec<String> {
    fn each(flag: &str, values: &[impl ToString]) -> Vec<String> {
        values.iter().map(|value| format!("--{flag} {}", word(&value.to_string()))).collect()
    }
    let Selection { clusters, accounts, tags, units } = selection;
    [each("cluster", clusters), each("account", accounts), each("tag", tags), each("ou", units)]
        .concat()
}

/// Starts an `aws eks` command that acts on one principal's access entry.
pub(crate) fn eks(action: &str, cluster: &ClusterArn, principal: &Principal) -> String {
    let ClusterArn { region, name, .. } = cluster;
    let principal = word(&principal.to_string());
    format!("aws eks {action} --region {region} --cluster-name {name} --principal-arn {principal}")
}

/// Creates an access entry for a node role, and associates the access policy that this kind of node
/// needs, if it needs one. The error is the reason why EKS would refuse that entry.
pub(crate) fn create_node_entry(
    cluster: &ClusterArn,
    role: &Principal,
    kind: NodeKind,
) -> Result<Vec<String>, Limit> {
    let entry = AccessEntry::for_nodes(role, kind);
    let limit = Limit::of_principal(role, &entry.entry_type, Some(cluster.account));
    limit.map_or_else(|| Ok(copy_entry(cluster, role, &entry)), Err)
}

/// Creates an access entry for `principal` that grants all that `entry` does. The username and
/// groups are copied only for a `STANDARD` entry, because EKS chooses them for the other types.
pub(crate) fn copy_entry(
    cluster: &ClusterArn,
    principal: &Principal,
    entry: &AccessEntry,
) -> Vec<String> {
    let mut create = vec![eks("create-access-entry", cluster, principal)];
    create.push(format!("--type {}", word(&entry.entry_type.to_string())));
    if entry.entry_type == EntryType::Standard
        && entry.username != entry.principal.default_username()
    {
        create.push(format!("--username={}", word(&entry.username)));
    }
    if entry.entry_type == EntryType::Standard && !entry.groups.is_empty() {
        // The groups are passed as JSON, so that the AWS CLI cannot take one for an option.
        create.push(format!("--kubernetes-groups {}", word(&json!(entry.groups).to_string())));
    }
    let policies = entry.policies.iter().map(|policy| associate(cluster, principal, policy));
    [create.join(" ")].into_iter().chain(policies).collect()
}

pub(crate) fn delete_entry(cluster: &ClusterArn, principal: &Principal) -> String {
    eks("delete-access-entry", cluster, principal)
}

pub(crate) fn associate(
    cluster: &ClusterArn,
    principal: &Principal,
    policy: &AccessPolicy,
) -> String {
    let scope = match &policy.scope {
        PolicyScope::Cluster => "type=cluster".to_owned(),
        PolicyScope::Namespaces(names) => {
            word(&json!({"type": "namespace", "namespaces": names}).to_string())
        }
    };
    let command = eks("associate-access-policy", cluster, principal);
    let policy_arn = policy.arn(&cluster.partition);
    format!("{command} --policy-arn {} --access-scope {scope}", word(&policy_arn))
}

pub(crate) fn disassociate(
    cluster: &ClusterArn,
    principal: &Principal,
    policy: &AccessPolicy,
) -> String {
    let command = eks("disassociate-access-policy", cluster, principal);
    format!("{command} --policy-arn {}", word(&policy.arn(&cluster.partition)))
}

/// Builds a `kubectl` command. It names its context, because in another cluster it could lock
/// people out. `aws eks update-kubeconfig` names a context after its cluster's ARN.
pub(crate) fn kubectl(cluster: &ClusterArn, arguments: &str) -> String {
    format!("kubectl {arguments} --context {cluster}")
}

/// Runs `kubectl delete` or `kubectl edit` on a binding. The name follows a slash, so that kubectl
/// cannot take it for an option.
pub(crate) fn on_binding(
    verb: &str,
    cluster: &ClusterArn,
    namespace: Option<&str>,
    name: &str,
) -> String {
    let object = match namespace {
        Some(namespace) => {
            format!("{} --namespace={}", word(&format!("rolebinding/{name}")), word(namespace))
        }
        None => word(&format!("clusterrolebinding/{name}")),
    };
    kubectl(cluster, &format!("{verb} {object}"))
}

/// Fails unless the caller's credentials are for this account. IAM commands name no account, and
/// other accounts often have a role of the same name.
pub(crate) fn check_account(account: AccountId) -> String {
    format!(
        "{{ aws sts get-caller-identity --query Account --output text | grep -qx {account} || \
         ! echo 'Use credentials for account {account}.' >&2; }}"
    )
}

/// Opens a role's trust policy in an editor, and applies what is saved.
pub(crate) fn edit_trust_policy(role: &Principal) -> String {
    let name = format!("--role-name={}", word(&role.name));
    format!(
        "aws iam get-role {name} --query Role.AssumeRolePolicyDocument --output json > \
         edited-trust.json && ${{EDITOR:-vi}} edited-trust.json && aws iam \
         update-assume-role-policy {name} --policy-document file://edited-trust.json"
    )
}

/// Takes an IAM policy away from a role or user. Returns `None` if that could not be undone, or if
/// only AWS or Identity Center can do it.
pub(crate) fn detach(holder: &Principal, attachment: &Attachment) -> Option<String> {
    let name = word(&holder.name);
    let kind = if holder.kind == PrincipalKind::Role { "role" } else { "user" };
    match (attachment.group_name(), &attachment.policy) {
        _ if holder.has_service_path() || holder.is_of_identity_center() => None,
        (Some(group), _) => Some(format!(
            "aws iam remove-user-from-group --user-name {name} --group-name {}",
            word(group)
        )),
        (None, PolicyName::Managed(arn)) => Some(format!(
            "aws iam detach-{kind}-policy --{kind}-name {name} --policy-arn {}",
            word(arn)
        )),
        (None, _) => None,
    }
}

pub(crate) fn set_mode(ClusterArn { region, name, .. }: &ClusterArn, mode: Mode) -> String {
    format!(
        "aws eks update-cluster-config --region {region} --name {name} --access-config authenticationMode={mode}"
    )
}

pub(crate) fn migrate(cluster: &ClusterArn) -> String {
    format!("eks-access-auditor migrate --cluster {cluster}")
}

pub(crate) fn revoke(cluster: &ClusterArn, principal: &Principal) -> String {
    format!(
        "eks-access-auditor revoke --cluster {cluster} --principal {}",
        word(&principal.to_string())
    )
}

/// Starts the auditor's command `name`, which opens the state. If `state` is `None`, the command
/// has no `--state` and reads the location from `AUDITOR_STATE`.
pub(crate) fn on_state(name: &str, state: Option<&str>, cluster: &ClusterArn) -> String {
    let state = state.map(|location| format!(" --state {}", word(location))).unwrap_or_default();
    format!("eks-access-auditor {name}{state} --cluster {cluster}")
}
