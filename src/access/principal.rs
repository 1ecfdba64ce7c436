//! Resolves one principal's access from its mappings, IAM and RBAC.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mapping::Mappings;
use super::permissions::{Decision, Granted, Permission};
use super::{Bindings, Bound, Existence, Grant, MASTERS, RbacIndex, StandardGrant};
use crate::model::{AUDITOR_GROUP, AccessEntry, Principal, PrincipalKind, ServiceAccounts};
use crate::parse::aws_auth::Row;

#[derive(Debug, Clone)]
pub(crate) struct PrincipalAccess {
    /// The ARN as the access entry spells it or, without an entry, as the row does.
    pub principal: Principal,
    /// The row that the authenticator would pick. Always `None` in `API` mode.
    pub row: Option<Row>,
    pub entry: Option<AccessEntry>,
    pub existence: Existence,
    pub purpose: Purpose,
    /// The kind of standard grant that this principal may have without an alert or a declaration.
    pub standard: Option<StandardGrant>,
    /// `None` if the principal cannot get in: it is deleted, or none of its mappings works.
    pub effective: Option<Effective>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Purpose {
    /// People and their pipelines.
    People,
    Node,
    /// An AWS service, which manages its own access.
    Service,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Via {
    #[strum(to_string = "access entry")]
    AccessEntry,
    #[strum(to_string = "aws-auth row")]
    AwsAuth,
    #[strum(to_string = "mapAccounts")]
    MapAccounts,
}

/// Whether a principal is cluster admin by any route.
pub(crate) type Admin = Decision;

/// A grant, with what RBAC adds to it.
#[derive(Debug, Clone)]
pub(crate) struct Effective {
    pub via: Via,
    pub grant: Grant,
    /// Empty if RBAC is unread.
    pub bindings: Bindings,
    pub admin: Admin,
    /// Whether the grant's username is that of a service account.
    pub is_service_account: bool,
}

impl Effective {
    pub(crate) fn new(
        principal: &Principal,
        via: Via,
        grant: Grant,
        rbac: Option<&RbacIndex>,
    ) -> Self {
        let bindings = rbac.map(|rbac| rbac.bound_to(principal, &grant)).unwrap_or_default();
        let is_service_account = grant.is_service_account(principal);
        let lacks_bindings = |rbac: &RbacIndex| {
            is_service_account && rbac.service_accounts == ServiceAccounts::Unread
        };
        let admin = if grant.is_admin_outright() || bindings.is_admin() == Admin::Yes {
            Admin::Yes
        } else if rbac.is_none_or(lacks_bindings) || !grant.unknowns().is_empty() {
            Admin::Unknown
        } else {
            bindings.is_admin()
        };
        Self { via, grant, bindings, admin, is_service_account }
    }

    /// Lists the wanted permissions. `question` must identify `is_wanted`.
    pub(super) fn granted(
        &self,
        question: impl std::fmt::Debug,
        is_wanted: impl Fn(Permission<'_>) -> bool + Copy,
    ) -> impl Iterator<Item = Granted<'_>> {
        let policies = self.grant.policies.iter().flat_map(move |policy| {
            let permissions = policy.permissions().into_iter().filter(move |it| is_wanted(*it));
            permissions.map(move |permission| Granted { origin: policy, permission })
        });
        let bound = self.bindings.matching(question, move |bound| is_wanted(bound.permission()));
        policies.chain(bound.map(|bound| Granted { origin: bound, permission: bound.permission() }))
    }

    /// Lists the reasons why the principal may have more permissions than are known.
    pub(crate) fn unknowns(&self, rbac: Option<&RbacIndex>) -> Vec<String> {
        let mut unknowns = self.grant.unknowns();
        let undocumented = self
            .grant
            .policies
            .iter()
            .filter(|policy| policy.is_known() && !policy.is_documented());
        unknowns.extend(
            undocumented.map(|policy| format!("AWS does not publish the rules of {}", policy.name)),
        );
        unknowns.extend(self.bindings.doubtful.iter().map(|bound| {
            format!(
                "{} applies if Identity Center has a person named {}; scan with --identity-center",
                bound.binding,
                bound.subject.name()
            )
        }));
        match rbac.map(|rbac| rbac.service_accounts) {
            None => unknowns.push("RBAC could not be read, and may grant more".to_owned()),
            Some(kept) if self.is_service_account && kept != ServiceAccounts::All => {
                let text =
                    "its username is a service account's, whose bindings were not all collected";
                unknowns.push(text.to_owned());
            }
            Some(_) => {}
        }
        unknowns
    }

    /// Returns this access without the access policies of the standard grant.
    pub(crate) fn without_policies_of(&self, standard: Option<StandardGrant>) -> Self {
        let mut rest = self.clone();
        rest.grant
            .policies
            .retain(|policy| !standard.is_some_and(|standard| standard.has_policy(policy)));
        rest
    }

    /// Returns this access without the standard grant's policies, and without the bindings that
    /// come with Kubernetes, EKS or `onboard`.
    pub(super) fn beyond(&self, standard: StandardGrant) -> Self {
        let mut rest = self.without_policies_of(Some(standard));
        rest.bindings.retain(|bound| match standard {
            StandardGrant::Auditor => *bound.held_as != *AUDITOR_GROUP,
            _ => !["system:", "eks:"].iter().any(|prefix| bound.binding.name.starts_with(prefix)),
        });
        rest
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.admin == Admin::Yes
    }

    /// Names each group, policy and binding that makes the principal admin.
    pub(crate) fn admin_reasons(&self) -> Vec<String> {
        let masters = self.grant.groups.contains(MASTERS).then(|| format!("the group {MASTERS}"));
        let policies = self.grant.policies.iter().filter(|policy| policy.is_cluster_admin());
        let bindings =
            self.bindings.matching("admin", Bound::is_admin).filter(|it| !it.is_for_masters());
        let others = policies.map(ToString::to_string).chain(bindings.map(ToString::to_string));
        masters.into_iter().chain(others).collect()
    }
}

impl std::fmt::Display for Effective {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let admin = if self.is_admin() { "admin, " } else { "" };
        write!(f, "{admin}by {}: {}", self.via, self.grant)
    }
}

impl PrincipalAccess {
    pub(super) fn resolve(
        mappings: Mappings,
        existence: Existence,
        standard: Option<StandardGrant>,
        rbac: Option<&RbacIndex>,
    ) -> Self {
        let Mappings { principal, row, entry, has_node_row, by_account } = mappings;
        let purpose = Purpose::People;
        let mut who = Self { principal, row, entry, existence, purpose, standard, effective: None };
        let (via, grant) = who.configured();
        let is_node =
            who.principal.kind == PrincipalKind::Role && (has_node_row || grant.is_for_nodes());
        who.purpose = match standard {
            Some(StandardGrant::Node) => Purpose::Node,
            Some(StandardGrant::ServiceLinked | StandardGrant::Capability) => Purpose::Service,
            // Some teams sign in with the cluster IAM role. EKS itself never gives that role a row
            // or admin, so either one means that people use it.
            Some(StandardGrant::ClusterRole) if who.row.is_none() && !grant.is_admin_outright() => {
                Purpose::Service
            }
            _ if is_node => Purpose::Node,
            _ => Purpose::People,
        };
        let working = if who.existence == Existence::Deleted {
            None
        } else if via == Via::AccessEntry && !who.entry_is_stale() {
            Some((via, grant))
        } else if who.true_user_arn().is_some() {
            None
        } else if via == Via::AccessEntry {
            // In the open-source authenticator, a caller whose ID matches no entry falls through to
            // aws-auth.
            let unnamed = || (Via::MapAccounts, Grant::of_account(&who.principal.as_caller()));
            who.row_grant().map(|grant| (Via::AwsAuth, grant)).or_else(|| by_account.then(unnamed))
        } else {
            Some((via, grant))
        };
        let working = working.filter(|(_, grant)| !grant.excludes(&who.principal));
        who.effective =
            working.map(|(via, grant)| Effective::new(&who.principal, via, grant, rbac));
        who
    }

    /// The grant that takes precedence, whether or not IAM lets anyone use it.
    pub(crate) fn configured(&self) -> (Via, Grant) {
        match (&self.entry, &self.row) {
            (Some(entry), _) => (Via::AccessEntry, entry.into()),
            (None, Some(row)) => (Via::AwsAuth, row.into()),
            (None, None) => (Via::MapAccounts, Grant::of_account(&self.principal)),
        }
    }

    pub(crate) fn is_standard(&self, grant: &Grant) -> bool {
        self.standard.is_some_and(|standard| standard.covers(&self.principal, grant))
    }

    pub(crate) fn row_grant(&self) -> Option<Grant> {
        self.row.as_ref().map(Grant::from)
    }

    /// Whether the role or user was recreated after its access entry was made. An entry is tied to
    /// the principal's unique ID, so it never works for a new principal with the same name.
    pub(crate) fn entry_is_stale(&self) -> bool {
        let made = self.entry.as_ref().and_then(|entry| entry.created_at);
        match (&self.existence, made) {
            (Existence::Exists(identity), Some(made)) => identity.created_at > made,
            _ => false,
        }
    }

    /// Returns the ARN as IAM spells it, with its path, if IAM was read.
    pub(crate) fn true_arn(&self) -> &Principal {
        match &self.existence {
            Existence::Exists(real) => &real.arn,
            _ => &self.principal,
        }
    }

    /// Returns an IAM user's real ARN if the mapping has a different path. Such a mapping never
    /// matches.
    pub(crate) fn true_user_arn(&self) -> Option<&Principal> {
        match &self.existence {
            Existence::Exists(real) if real.arn.key() != self.principal.key() => Some(&real.arn),
            _ => None,
        }
    }

    /// Explains why the principal has no [`Self::effective`] access.
    pub(crate) fn why_no_access(&self) -> &'static str {
        if self.existence == Existence::Deleted {
            "it no longer exists in IAM"
        } else if self.entry_is_stale() {
            "its entry belongs to a deleted role or user with the same name"
        } else if self.true_user_arn().is_some() {
            "its row has the wrong path"
        } else {
            "only an EC2 instance has an {{EC2PrivateDNSName}}"
        }
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.effective.as_ref().is_some_and(Effective::is_admin)
    }
}
