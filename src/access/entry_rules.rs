//! EKS's own rules for access entries and their policies: what it refuses, and which entries it
//! makes itself.
//!
//! The sources are `CreateAccessEntry`, `AssociateAccessPolicy` and `AccessScope` in the EKS API
//! Reference, and "Create access entries" in the EKS User Guide. That groups have the same reserved
//! prefixes as usernames is known from users' reports.

use jiff::{SignedDuration, Timestamp};

use super::{NodeKind, NodeUse};
use crate::model::{AccessEntry, AccessPolicy, AccountId, EntryType, Principal, PrincipalKind};

const RESERVED_PREFIXES: [&str; 5] = ["system", "eks", "aws", "amazon", "iam"];
const SESSION_VARIABLES: [&str; 2] = ["{{SessionName}}", "{{SessionNameRaw}}"];

/// What EKS lets an entry of one type have.
struct Allowed {
    /// Whether the principal may be a user, or belong to another account.
    any_principal: bool,
    /// Whether the entry may be given groups and a username.
    names: bool,
    policies: bool,
}

impl EntryType {
    fn allows(&self) -> Allowed {
        let (any_principal, names, policies) = match self {
            Self::Standard | Self::Other(_) => (true, true, true),
            Self::Ec2Linux | Self::Ec2Windows | Self::FargateLinux => (false, false, false),
            // EKS is known to give policies to these newer types.
            Self::Ec2 | Self::HybridLinux | Self::HyperpodLinux => (false, false, true),
        };
        Allowed { any_principal, names, policies }
    }

    pub(crate) fn takes_policies(&self) -> bool {
        self.allows().policies
    }

    /// Whether an entry of this type has the groups and username that it is given. EKS chooses them
    /// for the other types.
    pub(crate) fn takes_names(&self) -> bool {
        self.allows().names
    }
}

/// Whether EKS reserves this username or group name, and so refuses it in an access entry.
pub(crate) fn is_reserved_name(name: &str) -> bool {
    let prefix = name.split_once(':').map_or("", |(prefix, _)| prefix);
    RESERVED_PREFIXES.iter().any(|reserved| prefix.eq_ignore_ascii_case(reserved))
}

/// A reason why EKS refuses an entry or a policy association. `reason` explains each variant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Limit {
    /// Holds the role of the session.
    Session(Principal),
    NotAPrincipal(String),
    /// Holds the role's name in lower case.
    ServiceLinkedRole(String),
    FederatedUser,
    NodeRoleNotInAccount,
    GroupsOnNode(Vec<String>),
    UsernameOnNode(String),
    ReservedUsername(String),
    SessionWithoutColon(String),
    ReservedGroup(String),
    /// EKS may accept such a name, and use it as it is written.
    Variable(String),
    NotAnAccessPolicy(String),
    PolicyOnNode(EntryType),
    NoNamespace,
}

impl Limit {
    /// Explains why a text that is no principal's ARN is refused.
    pub(crate) fn of_other_arn(arn: &str) -> Self {
        Principal::of_caller(arn).map_or_else(|| Self::NotAPrincipal(arn.to_owned()), Self::Session)
    }

    /// Returns the limit that keeps the principal from having any entry of this type. `account` is
    /// the cluster's, if that is known.
    pub(crate) fn of_principal(
        principal: &Principal,
        entry_type: &EntryType,
        account: Option<AccountId>,
    ) -> Option<Self> {
        if principal.is_service_linked() {
            Some(Self::ServiceLinkedRole(principal.name.to_ascii_lowercase()))
        } else if principal.kind == PrincipalKind::FederatedUser {
            Some(Self::FederatedUser)
        } else {
            let is_own_role = principal.kind == PrincipalKind::Role
                && account.is_none_or(|own| own == principal.account);
            (!entry_type.allows().any_principal && !is_own_role)
                .then_some(Self::NodeRoleNotInAccount)
        }
    }

    pub(crate) fn of_username(name: &str) -> Option<Self> {
        let plain = SESSION_VARIABLES
            .iter()
            .fold(name.to_owned(), |text, variable| text.replace(variable, "-"));
        if plain.contains("{{") {
            Some(Self::Variable(name.to_owned()))
        } else if is_reserved_name(name) {
            Some(Self::ReservedUsername(name.to_owned()))
        } else {
            let (before_session, _) = name.split_once("{{")?;
            (!before_session.contains(':')).then(|| Self::SessionWithoutColon(name.to_owned()))
        }
    }

    pub(crate) fn of_group(name: &str) -> Option<Self> {
        if name.contains("{{") {
            Some(Self::Variable(name.to_owned()))
        } else {
            is_reserved_name(name).then(|| Self::ReservedGroup(name.to_owned()))
        }
    }

    /// Returns the reason why EKS surely refuses a request that gives these names to an entry of
    /// this type.
    pub(crate) fn of_names<'a>(
        entry_type: &EntryType,
        username: Option<&str>,
        groups: impl IntoIterator<Item = &'a String>,
    ) -> Option<Self> {
        let mut groups = groups.into_iter().peekable();
        if !entry_type.takes_names() {
            return match groups.peek() {
                Some(_) => Some(Self::GroupsOnNode(groups.cloned().collect())),
                None => username.map(|name| Self::UsernameOnNode(name.to_owned())),
            };
        }
        let of_username = username.and_then(|name| match Self::of_username(name)? {
            Self::Variable(name) => is_reserved_name(&name).then_some(Self::ReservedUsername(name)),
            limit => Some(limit),
        });
        let reserved = groups.find(|group| is_reserved_name(group));
        reserved.cloned().map(Self::ReservedGroup).or(of_username)
    }

    /// Refuses any ARN but that of an access policy, such as an IAM policy's.
    pub(crate) fn of_policy_arn(arn: &str) -> Option<Self> {
        let is_access_policy = arn.contains(":eks::aws:cluster-access-policy/");
        (!is_access_policy).then(|| Self::NotAnAccessPolicy(arn.to_owned()))
    }

    /// Returns the reason why EKS refuses to associate the policy with an entry of this type.
    pub(crate) fn of_association(entry_type: &EntryType, policy: &AccessPolicy) -> Option<Self> {
        if entry_type.takes_policies() {
            policy.scope.is_empty().then_some(Self::NoNamespace)
        } else {
            Some(Self::PolicyOnNode(entry_type.clone()))
        }
    }

    /// Returns a clause that states the rule.
    pub(crate) fn reason(&self) -> String {
        match self {
            Self::Session(_) => "an entry cannot name a session of a role".to_owned(),
            Self::NotAPrincipal(text) => format!("{text} is not the ARN of an IAM role or user"),
            Self::ServiceLinkedRole(_) => {
                "only its service can create an entry for a service-linked role".to_owned()
            }
            Self::FederatedUser => "an entry cannot name an STS federated user".to_owned(),
            Self::NodeRoleNotInAccount => {
                "a node entry needs a role of the cluster's account".to_owned()
            }
            Self::GroupsOnNode(groups) => {
                format!("a node entry cannot have the groups {}", groups.join(", "))
            }
            Self::UsernameOnNode(name) => {
                format!("a node entry cannot be given the username {name}")
            }
            Self::ReservedUsername(name) => format!("EKS reserves the username {name}"),
            Self::SessionWithoutColon(name) => {
                format!("EKS requires a colon before the session name in the username {name}")
            }
            Self::ReservedGroup(name) => format!("EKS reserves the group {name}"),
            Self::Variable(name) => format!("EKS is not known to fill in {name} for an entry"),
            Self::NotAnAccessPolicy(arn) => format!("{arn} is not an EKS access policy"),
            Self::PolicyOnNode(kind) => format!("an entry of type {kind} cannot have a policy"),
            Self::NoNamespace => "a scope of type namespace needs a namespace".to_owned(),
        }
    }

    /// Says how to correct code that asks for what EKS refuses.
    pub(crate) fn fix(&self) -> String {
        match self {
            Self::Session(role) => {
                return format!("Give the role's ARN, with its path if it has one: {role}");
            }
            Self::NotAPrincipal(_) => "Give the ARN of an IAM role or user.",
            Self::ServiceLinkedRole(_) => "Remove the entry, and have the service create it.",
            Self::FederatedUser => "Have the caller assume a role, and give that role an entry.",
            Self::NodeRoleNotInAccount => "Give these nodes a role of the cluster's account.",
            Self::GroupsOnNode(_) | Self::UsernameOnNode(_) => {
                "Leave out the groups and the username. EKS sets both for a node entry."
            }
            Self::ReservedUsername(_) | Self::ReservedGroup(_) => {
                "Use a name that does not start with system:, eks:, aws:, amazon: or iam:. For \
                 system:masters, associate AmazonEKSClusterAdminPolicy instead. For nodes, give \
                 the entry a node type."
            }
            Self::SessionWithoutColon(_) => "Write it as PREFIX:{{SessionName}}.",
            Self::Variable(_) => "Use a fixed name instead, and bind its roles to that.",
            Self::NotAnAccessPolicy(_) => "Choose one from `aws eks list-access-policies`.",
            Self::PolicyOnNode(_) => "Remove the association. The type gives nodes all they need.",
            Self::NoNamespace => "List the namespaces, or use the scope type cluster.",
        }
        .to_owned()
    }
}

impl NodeUse {
    /// Of a role's uses, returns the one that decides the type of its entry.
    pub(crate) fn deciding<'a>(uses: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        uses.into_iter().min_by_key(|used| !used.kind.includes_linux())
    }
}

impl AccessEntry {
    /// Returns the entry that lets this kind of node join.
    pub(crate) fn for_nodes(role: &Principal, kind: NodeKind) -> Self {
        Self {
            principal: role.clone(),
            entry_type: kind.entry_type(),
            username: kind.username().to_owned(),
            groups: vec!["system:nodes".to_owned()],
            policies: Vec::from_iter(kind.policy()),
            created_at: None,
        }
    }

    /// Returns the entry that EKS makes for a role with these uses, unless the role has one. It
    /// does so when it creates a managed node group, a Fargate profile or Auto Mode's built-in node
    /// pools, and when access entries are turned on.
    pub(crate) fn made_for<'a>(uses: impl IntoIterator<Item = &'a NodeUse>) -> Option<Self> {
        NodeUse::deciding(uses).map(|used| Self::for_nodes(&used.role, used.kind))
    }

    /// Returns the entry that EKS makes for the cluster's creator, unless the request turns that
    /// off.
    pub(crate) fn made_for_creator(creator: &Principal) -> Self {
        Self {
            principal: creator.clone(),
            entry_type: EntryType::Standard,
            username: creator.default_username(),
            groups: Vec::new(),
            policies: vec![AccessPolicy::cluster_admin()],
            created_at: None,
        }
    }

    /// Guesses whether this is the entry of the cluster's creator, which EKS does not mark. That
    /// entry is older than those of all other `people`. EKS makes it with the cluster, or with the
    /// entries of `nodes_and_services` when access entries are turned on.
    pub(crate) fn seems_made_for_creator<'a>(
        &self,
        cluster_made: Option<Timestamp>,
        people: impl Iterator<Item = &'a Self>,
        nodes_and_services: impl Iterator<Item = &'a Self>,
    ) -> bool {
        let Some(made) = self.created_at else { return false };
        let is_near = |other| made.duration_since(other).abs() <= SignedDuration::from_mins(30);
        let time_of_other =
            |other: &Self| other.created_at.filter(|_| other.principal != self.principal);
        let expected = Self::made_for_creator(&self.principal);
        (&self.groups, &self.policies) == (&expected.groups, &expected.policies)
            && people.filter_map(time_of_other).all(|other| other > made)
            && (nodes_and_services.filter_map(time_of_other).min().into_iter())
                .chain(cluster_made)
                .any(is_near)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::PolicyScope;
    use crate::testing::{HUB, MEMBER, principal, role, role_in, user};

    #[test]
    fn a_node_entry_needs_a_role_of_the_clusters_account() {
        let limit = |arn: &str, kind| Limit::of_principal(&principal(arn), &kind, HUB.parse().ok());
        for arn in [user("sam"), role_in(MEMBER, "Nodes")] {
            assert_eq!(limit(&arn, EntryType::Ec2), Some(Limit::NodeRoleNotInAccount));
            assert_eq!(limit(&arn, EntryType::Standard), None);
        }
        assert_eq!(limit(&role("Nodes"), EntryType::Ec2), None);
    }

    #[test]
    fn only_a_name_that_eks_surely_refuses_is_refused() {
        let of_username = |name| Limit::of_names(&EntryType::Standard, Some(name), []);
        for name in ["ops:{{SessionName}}", "ops:{{AccountID}}", "systems:ops"] {
            assert_eq!(of_username(name), None, "{name}");
        }
        for name in ["ops-{{SessionName}}", "system:node:{{EC2PrivateDNSName}}", "IAM:ops"] {
            assert!(of_username(name).is_some(), "{name}");
        }
        let groups = ["dev".to_owned()];
        assert_eq!(Limit::of_names(&EntryType::Standard, None, &groups), None);
        assert!(Limit::of_names(&EntryType::Ec2Linux, None, &groups).is_some());
    }

    #[test]
    fn a_policy_needs_a_scope_and_an_entry_that_takes_policies() {
        let policy = AccessPolicy::auto_node();
        assert_eq!(Limit::of_association(&EntryType::Ec2, &policy), None);
        assert!(Limit::of_association(&EntryType::FargateLinux, &policy).is_some());
        let nowhere = AccessPolicy { scope: PolicyScope::Namespaces([].into()), ..policy };
        assert_eq!(Limit::of_association(&EntryType::Standard, &nowhere), Some(Limit::NoNamespace));
    }
}
