//! The smallest grant that lets the auditor read a cluster: one group, and RBAC for that group.

mod manifest;
mod script;
mod terraform;

use crate::access::{Access, Existence, PrincipalAccess};
use crate::model::{
    AccessEntry, Cluster, ClusterArn, EntryType, Mode, Principal, PrincipalKind, Scope, Snapshot,
};
use crate::parse::aws_auth::quoted;
use crate::remediate::code::{comment, paragraph};

const GROUP: &str = "eks-access-auditor";
const RBAC: &str = include_str!("../../../infra/rbac.yaml");

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames, strum::Display,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Form {
    Cli,
    Terraform,
    Manifest,
}

/// Who calls the clusters.
#[derive(Debug)]
pub(crate) enum Auditor {
    /// The role of this name, which may start with a path, in each cluster's account.
    RoleNamed(String),
    Principal(Principal),
}

#[derive(Debug)]
pub(crate) struct Onboarding {
    grants: Vec<Grant>,
    /// Each place whose clusters get no grant, with the reason.
    left_out: Vec<String>,
}

#[derive(Debug)]
struct Grant {
    cluster: ClusterArn,
    mode: Mode,
    principal: Principal,
    route: Route,
    notes: Vec<String>,
}

/// How the principal gets into the group.
#[derive(Debug)]
enum Route {
    NewEntry,
    ExistingEntry(Box<AccessEntry>),
    NewRow,
    /// It has a row, which a second row or an entry would override.
    ExistingRow,
}

impl Onboarding {
    /// For the clusters that `scope` selects, which a saved snapshot may have more than.
    pub(crate) fn of(fleet: &Snapshot, scope: &Scope, auditor: &Auditor) -> Self {
        let in_account = |id| scope.accounts.is_empty() || scope.accounts.contains(&id);
        let in_region = |name: &_| scope.regions.is_empty() || scope.regions.contains(name);
        let clusters = fleet.clusters.iter().filter(|Cluster { arn, .. }| {
            let is_named = scope.clusters.iter().any(|name| arn.is_named(name));
            in_account(arn.account)
                && in_region(&arn.region)
                && (is_named || scope.clusters.is_empty())
        });
        // Where the named clusters were found, what could not be listed does not matter.
        let is_found = |name: &String| clusters.clone().any(|cluster| cluster.arn.is_named(name));
        let is_settled = !scope.clusters.is_empty() && scope.clusters.iter().all(is_found);
        let gaps = fleet.fleet_gaps().into_iter().filter(|gap| {
            gap.essential
                && !is_settled
                && gap.account.is_none_or(in_account)
                && gap.region.as_ref().is_none_or(in_region)
        });
        let left_out = gaps.map(|gap| format!("{}: {}. {}", gap.place(), gap.cause, gap.fix));
        let mut all = Self { grants: Vec::new(), left_out: left_out.collect() };
        for cluster in clusters {
            match Access::resolve(cluster, fleet) {
                Ok(access) => all.grants.push(Grant::of(&cluster.arn, &access, fleet, auditor)),
                Err(why) => {
                    all.left_out.push(format!("{}: {}. {}", cluster.arn, why.cause, why.fix));
                }
            }
        }
        all
    }

    pub(crate) fn left_out(&self) -> &[String] {
        &self.left_out
    }

    /// `None` if there is no cluster to grant in.
    pub(crate) fn emit(&self, form: Form) -> Option<String> {
        (!self.grants.is_empty()).then(|| match form {
            Form::Cli => script::emit(self),
            Form::Terraform => terraform::emit(self),
            Form::Manifest => manifest::emit(self),
        })
    }

    fn preface(&self, usage: &str) -> String {
        let purpose = "Lets eks-access-auditor read aws-auth and list RBAC, and nothing else. In its \
            own account the Lambda calls as the hub's role: name that with --principal.";
        let left_out = self.left_out.iter().map(|place| paragraph("LEFT OUT ", place));
        comment(&(paragraph("", purpose) + &paragraph("", usage) + &left_out.collect::<String>()))
    }
}

impl Auditor {
    fn in_account_of(&self, cluster: &ClusterArn) -> Principal {
        match self {
            Self::Principal(principal) => principal.clone(),
            Self::RoleNamed(name) => {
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
        }
    }
}

impl Grant {
    fn of(cluster: &ClusterArn, access: &Access, fleet: &Snapshot, auditor: &Auditor) -> Self {
        let mut principal = auditor.in_account_of(cluster);
        let mut notes = Vec::new();
        match Existence::of(&principal, None, fleet) {
            Existence::Exists(real) => principal = real.arn,
            Existence::Deleted => notes.push(format!(
                "{principal} does not exist. Create it first, or name another with --principal."
            )),
            Existence::Unknown => {}
        }
        let who = access.get(&principal.key());
        let row = who.and_then(|who| who.row.as_ref());
        let route = match (who.and_then(|who| who.entry.clone()), row) {
            (Some(entry), _) => Route::ExistingEntry(Box::new(entry)),
            (None, Some(_)) => Route::ExistingRow,
            (None, None) if access.mode.uses_entries() => Route::NewEntry,
            (None, None) => Route::NewRow,
        };
        notes.extend(match &route {
            Route::ExistingEntry(entry)
                if entry.entry_type != EntryType::Standard
                    || who.is_some_and(PrincipalAccess::entry_is_dead) =>
            {
                Some(
                    "Its entry is dead or of a node type, so it cannot work. Delete it first."
                        .into(),
                )
            }
            Route::ExistingRow if row.is_some_and(|row| !row.groups.iter().any(|g| g == GROUP)) => {
                Some(format!("It has an aws-auth row, which stays. Add the group {GROUP} to it."))
            }
            _ => None,
        });
        Self { cluster: cluster.clone(), mode: access.mode, principal, route, notes }
    }

    fn heading(&self) -> String {
        let notes = self.notes.iter().map(|note| paragraph("NOTE ", note));
        let head = format!("{} ({})\n", self.cluster, self.mode);
        comment(&(head + &notes.collect::<String>()))
    }

    /// The data key of its row, and the row's field for the ARN.
    fn row_key(&self) -> (&'static str, &'static str) {
        match self.principal.kind {
            PrincipalKind::Role => ("mapRoles", "rolearn"),
            _ => ("mapUsers", "userarn"),
        }
    }

    /// In flow style, which is a valid item of a YAML list of either style.
    fn row(&self) -> String {
        let is_role = self.principal.kind == PrincipalKind::Role;
        let username = format!("{GROUP}{}", if is_role { ":{{SessionName}}" } else { "" });
        let (_, field) = self.row_key();
        let arn = quoted(&self.principal.as_caller().to_string());
        format!("{{{field}: {arn}, username: \"{username}\", groups: [{GROUP}]}}")
    }

    /// For the forms that cannot add one row without owning all the others.
    fn row_advice(&self) -> String {
        let (key, _) = self.row_key();
        let advice = format!(
            "Add this item to {key} wherever aws-auth is managed, or use --emit cli:\n  - {}",
            self.row()
        );
        comment(&advice)
    }
}
