//! Turns a plan into ordered steps, and describes each step.

use itertools::Itertools;
use serde::Serialize;

use super::plan::{Plan, StaleEntry, StaleReason};
use crate::access::Grant;
use crate::model::{AccessEntry, Binding, Mode};

const BACK_UP: &str =
    "kubectl --namespace kube-system get configmap aws-auth --output yaml > aws-auth.yaml";

/// The kinds of step, in the order in which they are taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Action {
    BackUp,
    EnableEntries,
    Bind,
    DeleteEntries,
    CreateEntries,
    AttachPolicies,
    DropTemporaryGroup,
    ByHand,
    Verify,
    RemoveRows,
    SwitchToApi,
}

#[derive(Debug, Serialize)]
pub(crate) struct Step {
    pub action: Action,
    pub title: &'static str,
    pub one_way: bool,
    pub details: Vec<Detail>,
}

/// One line of a step. In JSON, both kinds are plain strings.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Detail {
    Text(String),
    /// A shell command, which is never wrapped.
    Command(String),
}

impl Detail {
    pub(super) fn as_str(&self) -> &str {
        let (Self::Text(line) | Self::Command(line)) = self;
        line
    }
}

impl Action {
    fn title(self) -> &'static str {
        match self {
            Self::BackUp => "Back up aws-auth",
            Self::EnableEntries => "Go to API_AND_CONFIG_MAP",
            Self::Bind => "Create RBAC bindings",
            Self::DeleteEntries => "Delete the entries that cannot work",
            Self::CreateEntries => "Create entries",
            Self::AttachPolicies => "Attach AmazonEKSClusterAdminPolicy",
            Self::DropTemporaryGroup => "Remove the temporary group",
            Self::ByHand => "By hand, before going on",
            Self::Verify => "Verify",
            Self::RemoveRows => "Remove rows from aws-auth",
            Self::SwitchToApi => "Go to API",
        }
    }
}

impl Plan {
    pub(crate) fn steps(&self) -> Vec<Step> {
        let actions = <Action as strum::VariantArray>::VARIANTS.iter();
        let steps = actions.filter(|_| self.mode != Mode::Api).map(|&action| Step {
            action,
            title: action.title(),
            one_way: matches!(action, Action::EnableEntries | Action::SwitchToApi),
            details: self.details(action),
        });
        steps.filter(|step| !step.details.is_empty()).collect()
    }

    /// Returns the lines of an action's step. There are none if the plan does not need the action.
    fn details(&self, action: Action) -> Vec<Detail> {
        let group = self.temporary_group.iter();
        let texts = match action {
            Action::BackUp => {
                return self.aws_auth.iter().map(|_| Detail::Command(BACK_UP.to_owned())).collect();
            }
            Action::EnableEntries => self.enabling_entries(),
            Action::Bind => {
                let temporary = group.map(|group| {
                    format!(
                        "Temporarily bind group {group} to ClusterRole cluster-admin. An entry \
                         replaces its row at once, before its policy is attached; this group keeps \
                         admin access in between."
                    )
                });
                temporary.chain(self.bindings.iter().map(describe_copy)).collect()
            }
            Action::DeleteEntries => self.stale.iter().map(describe_stale).collect(),
            Action::CreateEntries => {
                self.new_entries.iter().map(|entry| self.creating(entry)).collect()
            }
            Action::AttachPolicies => {
                self.new_admins().map(|entry| format!("To {}", entry.principal)).collect()
            }
            Action::DropTemporaryGroup => group
                .map(|group| {
                    format!(
                        "Give the policies some seconds to take effect. Then remove {group} from \
                         those entries, and delete its binding."
                    )
                })
                .collect(),
            Action::ByHand => self.by_hand_details(),
            Action::Verify => vec![self.verifying()],
            Action::RemoveRows => only_if(
                self.trimmed_aws_auth.is_some(),
                [
                    "Keep the rows of managed node groups and Fargate profiles: EKS may need them \
                     until the mode is API. Remove the others, and mapAccounts.",
                    "Wait some days, so that infrequent users sign in. The backup undoes this step.",
                ],
            ),
            Action::SwitchToApi => vec!["From then on aws-auth grants nothing.".to_owned()],
        };
        texts.into_iter().map(Detail::Text).collect()
    }

    pub(super) fn by_hand_details(&self) -> Vec<String> {
        let blockers =
            self.by_hand.iter().map(|blocker| format!("{}. {}", blocker.reason, blocker.fix));
        let then = only_if(!self.can_finish(), ["Then scan again and make a new plan."]);
        blockers.chain(self.unknowns.iter().cloned()).chain(then).collect()
    }

    fn enabling_entries(&self) -> Vec<String> {
        let mut details = only_if(
            self.mode == Mode::ConfigMap,
            [
                "EKS creates by itself: an admin entry for the cluster's creator, who is hidden today",
            ],
        );
        details.extend(self.by_eks.iter().map(|entry| {
            format!("EKS creates by itself: {}, type {}", entry.principal, entry.entry_type)
        }));
        details
    }

    fn creating(&self, entry: &AccessEntry) -> String {
        if entry.entry_type.is_node() {
            return format!("{}: type {}", entry.principal, entry.entry_type);
        }
        let mut grant = Grant::from(entry);
        grant.policies.clear();
        grant.groups.extend(self.temporary_group_of(entry).map(str::to_owned));
        format!("{}: {grant}", entry.principal)
    }

    fn verifying(&self) -> String {
        let expected = if self.losses().any(|change| change.after.is_none()) {
            "the only blockers left must be those who will lose all access"
        } else {
            "the verdict must be ready"
        };
        format!(
            "Scan again: {expected}. Have an admin sign in, and check that new nodes and pods start."
        )
    }
}

fn only_if<const N: usize>(condition: bool, lines: [&str; N]) -> Vec<String> {
    lines.into_iter().filter(|_| condition).map(str::to_owned).collect()
}

fn describe_copy(binding: &Binding) -> String {
    let scope = binding.namespace.as_deref().unwrap_or("the whole cluster");
    format!(
        "Permanently bind {} to {} in {scope}, in place of a name that EKS refuses.",
        binding.subjects.iter().join(", "),
        binding.role
    )
}

fn describe_stale(StaleEntry { principal, reason }: &StaleEntry) -> String {
    match reason {
        StaleReason::Recreated { .. } => {
            format!("{principal}: it belongs to a deleted principal with the same name.")
        }
        StaleReason::WrongType(found) => format!(
            "{principal}: its type is {found}, which cannot be changed. Until the new entry \
             exists, its nodes have only their aws-auth row, if they have one."
        ),
    }
}
