//! The grant that the user asked for, and the principal that gets it in each cluster.

use crate::access::Existence;
use crate::model::{
    AccountId, ClusterArn, DEFAULT_HUB_ROLE_NAME, DEFAULT_ROLE_NAME, Principal, PrincipalKind,
    Snapshot,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum GrantKind {
    /// The principal joins a Kubernetes group, to which `infra/rbac.yaml` binds its roles.
    Rbac,
    /// The principal gets an access entry with `AmazonEKSViewPolicy` on `kube-system`.
    ViewPolicy,
}

#[derive(Debug)]
pub(crate) struct Request {
    pub kind: GrantKind,
    /// The grantee in every cluster, if the user chose one.
    pub principal: Option<Principal>,
    /// The name of the role that scans assume in each account. The name may start with a path.
    pub member_role: String,
    /// The role that makes the changes in each account.
    pub admin_role: Option<String>,
    /// The account of the user's credentials. `None` if the clusters come from a snapshot.
    pub own_account: Option<AccountId>,
    pub switches_to_dual_mode: bool,
    /// Whether the user states that the principal has no aws-auth row.
    pub assumes_no_row: bool,
}

/// The principal that calls a cluster, with its true path if IAM was read.
pub(super) struct Grantee {
    pub principal: Principal,
    /// Whether the principal is the one that ran the scan, which may well be an admin.
    pub is_caller: bool,
    pub note: Option<String>,
}

impl Request {
    /// Chooses the principal that will call this cluster. A scan assumes no role in its own
    /// account, so there the grantee may be the hub role or the caller.
    pub(super) fn grantee(&self, cluster: &ClusterArn, fleet: &Snapshot) -> Grantee {
        let [member, hub] =
            [&*self.member_role, DEFAULT_HUB_ROLE_NAME].map(|name| role(name, cluster));
        let exists = |role| matches!(Existence::of(role, None, fleet), Existence::Exists(_));
        let caller = fleet.scanned_by.as_ref();
        let caller =
            caller.filter(|caller| caller.account == cluster.account && is_grantable(caller));
        let spans_accounts = fleet.organization.is_some() || fleet.accounts.len() > 1;
        let has_member_role = exists(&member) || self.member_role != DEFAULT_ROLE_NAME;
        let (principal, is_caller) = match (&self.principal, caller) {
            (Some(chosen), _) => (chosen, false),
            _ if spans_accounts && exists(&hub) => (&hub, false),
            (_, Some(caller)) if spans_accounts && self.admin_role.is_none() => (caller, true),
            (_, Some(caller)) if !has_member_role => (caller, true),
            _ => (&member, false),
        };
        let (principal, note) = match Existence::of(principal, None, fleet) {
            Existence::Exists(real) => {
                let is_beside_hub = real.arn.key() != hub.key() && exists(&hub);
                let note = format!("The Lambda calls as {hub} here. Name it with --principal.");
                (real.arn, Some(note).filter(|_| is_beside_hub && self.principal.is_none()))
            }
            Existence::Deleted => {
                let fix = "Create it first, or name another with --principal.";
                (principal.clone(), Some(format!("{principal} does not exist. {fix}")))
            }
            Existence::Unknown | Existence::Undecided => {
                let note = "IAM was not read. If the role has a path, give its ARN as --principal.";
                (principal.clone(), is_caller.then(|| note.to_owned()))
            }
        };
        Grantee { principal, is_caller, note }
    }

    /// Returns the role to assume for changes to this cluster. The user's own account needs none.
    pub(super) fn admin_role_in(&self, cluster: &ClusterArn) -> Option<Principal> {
        let name = self.admin_role.as_ref().filter(|_| self.own_account != Some(cluster.account));
        name.map(|name| role(name, cluster))
    }
}

impl Grantee {
    /// Whether the principal is a role that the auditor's templates create. Such a role has no
    /// other access to lose.
    pub(super) fn is_only_an_auditor(&self) -> bool {
        [DEFAULT_ROLE_NAME, DEFAULT_HUB_ROLE_NAME].contains(&self.principal.name.as_str())
    }
}

pub(crate) fn is_grantable(principal: &Principal) -> bool {
    matches!(principal.kind, PrincipalKind::Role | PrincipalKind::User)
        && !principal.is_service_linked()
}

fn role(name: &str, cluster: &ClusterArn) -> Principal {
    let name = name.trim_start_matches('/');
    let (path, name) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    Principal {
        partition: cluster.partition.clone(),
        account: cluster.account,
        kind: PrincipalKind::Role,
        path: path.to_owned(),
        name: name.to_owned(),
    }
}
