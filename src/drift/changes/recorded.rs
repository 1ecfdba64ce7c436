//! One principal's access as the state records it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Observation;
use super::bindings::{BindingStore, Digest};
use crate::access::{
    Admin, Difference, Effective, Escalation, Grant, GrantPermissions, GrantWithRbac,
    PrincipalAccess, RbacIndex, StandardGrant, Via,
};
use crate::model::text_safety::clip;
use crate::model::{Confidence, Principal, ServiceAccounts, stable_id};

/// Longer usernames and groups are shortened, because aws-auth allows a name of a megabyte.
const MAX_NAME_BYTES: usize = 300;

/// A principal's grant in effect or, if none is in effect, the grant that takes precedence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedAccess {
    pub principal: Principal,
    pub via: Via,
    pub grant: Grant,
    pub admin: Admin,
    /// Whether this is a grant that AWS makes for its own nodes and services.
    pub(super) made_by_aws: bool,
    #[serde(default, skip_serializing_if = "Validity::is_unchecked")]
    pub(super) validity: Validity,
    /// The keys of the grant's bindings in the [`BindingStore`], or `None` if RBAC was not read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) bindings: Option<BTreeSet<Digest>>,
    /// This is `None` until a scan has read enough to say whether there is a route.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<RouteToAdmin>,
    /// If a new grant was accepted while RBAC was unread, this is the earlier access. Its RBAC is
    /// still the accepted one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) earlier: Option<Box<Self>>,
}

/// The most certain route to admin inside Kubernetes. Routes through IAM roles are left out,
/// because they would come and go with each failed listing of IAM.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RouteToAdmin {
    None,
    Found(Confidence),
}

impl RouteToAdmin {
    /// `earlier` is the route that was last recorded for the same grant. It stands while RBAC is
    /// unread.
    pub(super) fn of(
        escalation: &Escalation,
        rbac: Option<&RbacIndex>,
        earlier: Option<Self>,
    ) -> Option<Self> {
        let found = match escalation {
            Escalation::Admin => Self::Found(Confidence::High),
            Escalation::Route(route) => Self::Found(route.confidence),
            Escalation::Unknown(_) | Escalation::None => Self::None,
        };
        if rbac.is_some_and(|rbac| rbac.service_accounts != ServiceAccounts::Unread) {
            return Some(found);
        }
        // Without all of RBAC, a more certain route may exist unseen. Finding it later would look
        // like a change, so a first route is recorded only if it is already the most certain kind.
        let certain = Some(found).filter(|route| *route == Self::Found(Confidence::High));
        earlier.map(|earlier| earlier.max(found)).or(certain)
    }
}

/// Whether IAM lets anyone use a grant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Validity {
    /// No scan has checked the principal in IAM. The grant counts as working.
    #[default]
    Unchecked,
    Working,
    /// The grant has no effect, for example because its role does not exist.
    Inactive,
}

impl Validity {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
    fn is_unchecked(&self) -> bool {
        *self == Self::Unchecked
    }
}

impl RecordedAccess {
    /// Records a principal's access. `earlier` is what the principal had before, latest first, and
    /// fills in whatever this scan could not read.
    pub(super) fn of(
        who: &PrincipalAccess,
        earlier: [Option<&Self>; 2],
        seen: Observation<'_>,
        store: &mut BindingStore,
    ) -> Self {
        let rbac = seen.access.rbac.as_ref();
        let effective = who.effective.clone().unwrap_or_else(|| {
            let (via, grant) = who.configured();
            Effective::new(&who.principal, via, grant, rbac)
        });
        let escalation = seen.routes.in_kubernetes(&effective);
        let Effective { via, grant, bindings, admin, .. } = effective;
        let is_standard = who.is_standard(&grant);
        let grant = shortened(grant);
        let earlier = || earlier.into_iter().flatten();
        let same_names = earlier().find(|past| past.has_names_of(&grant));
        let admin = match (admin, rbac) {
            (Admin::Unknown, None) => same_names
                .filter(|past| !past.grant.is_admin_outright())
                .map_or(admin, |past| past.admin),
            // A policy that this release does not know must not hide a later binding to admin.
            (Admin::Unknown, Some(_)) => Admin::No,
            (known, _) => known,
        };
        let made_by_aws = match who.standard {
            _ if admin == Admin::Yes => false,
            Some(StandardGrant::Node) if grant.is_for_nodes() => true,
            Some(standard) if is_standard => standard != StandardGrant::Auditor,
            // A node role's entry can outlive its node group.
            _ => earlier().any(|past| past.grant == grant && past.made_by_aws),
        };
        let validity = match who.effective {
            None => Validity::Inactive,
            Some(_)
                if who.existence.is_known()
                    || earlier().any(|past| !past.validity.is_unchecked()) =>
            {
                Validity::Working
            }
            Some(_) => Validity::Unchecked,
        };
        let bindings = match rbac {
            Some(_) => Some(store.insert(&bindings)),
            None => same_names.and_then(|past| past.bindings.clone()),
        };
        let same_grant = earlier().find(|past| past.grant == grant);
        Self {
            route: RouteToAdmin::of(&escalation, rbac, same_grant.and_then(|past| past.route)),
            principal: who.principal.clone(),
            via,
            grant,
            admin,
            made_by_aws,
            validity,
            bindings,
            earlier: None,
        }
    }

    /// Whether both grants have the same username and groups, and therefore the same bindings.
    pub(super) fn has_names_of(&self, grant: &Grant) -> bool {
        self.grant.username == grant.username && self.grant.groups == grant.groups
    }

    /// Returns the record that holds this access's RBAC, or `None` if RBAC was never read for it.
    pub(super) fn with_rbac(&self) -> Option<&Self> {
        self.earlier.as_deref().or(self.bindings.as_ref().map(|_| self))
    }

    /// Lists the keys that the record needs in the [`BindingStore`].
    pub(super) fn stored_bindings(&self) -> impl Iterator<Item = &Digest> {
        self.earlier.as_deref().into_iter().chain([self]).flat_map(|it| &it.bindings).flatten()
    }

    /// Returns `None` if the principal has no access, even if a mapping without effect remains.
    pub(crate) fn in_effect(recorded: Option<&Self>) -> Option<&Self> {
        recorded.filter(|recorded| recorded.validity != Validity::Inactive)
    }

    /// Whether both have the same grant, in which case only RBAC or IAM can make their access
    /// differ.
    pub(crate) fn same_grant(left: Option<&Self>, right: Option<&Self>) -> bool {
        left.map(|access| &access.grant) == right.map(|access| &access.grant)
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.admin == Admin::Yes
    }

    pub(crate) fn leads_to_admin(&self) -> bool {
        self.is_admin() || self.route > Some(RouteToAdmin::None)
    }

    /// Whether this looks like the entry that EKS makes for a cluster's creator.
    pub(super) fn is_like_creator(&self) -> bool {
        self.via == Via::AccessEntry
            && self.grant.is_admin_outright()
            && self.grant.groups.is_empty()
            && self.grant.policies.len() == 1
    }

    pub(crate) fn describe(recorded: Option<&Self>) -> String {
        match recorded {
            None => "no access".to_owned(),
            Some(Self { validity: Validity::Inactive, via, grant, .. }) => {
                format!("no access, and an {via} that has no effect ({grant})")
            }
            Some(access) => format!(
                "{}{} with {}",
                if access.is_admin() { "admin, " } else { "" },
                access.via,
                access.grant
            ),
        }
    }

    /// Compares two recorded accesses. Each is evaluated under the RBAC of its time or, if that was
    /// unread, under `today`'s.
    pub(super) fn difference(
        before: Option<&Self>,
        now: Option<&Self>,
        store: &BindingStore,
        today: Option<&RbacIndex>,
    ) -> Difference {
        let sides = [before, now].map(Self::in_effect);
        let Some(either) = sides[0].or(sides[1]) else { return Difference::default() };
        let mut difference = Difference::default();
        let is_same_grant = Self::same_grant(sides[0], sides[1]);
        if !is_same_grant {
            let rbac = sides.map(|side| Some(store.index(side?.bindings.as_ref()?, today)));
            let [before, now] = [0, 1].map(|side| {
                let recorded = sides[side]?;
                let rbac = rbac[side].as_ref().or(today);
                Some(GrantWithRbac { grant: &recorded.grant, rbac, is_admin: recorded.is_admin() })
            });
            difference = Difference::over_time(&either.principal, before, now);
        }
        if let [Some(before), Some(now)] = sides
            && !before.is_admin()
            && !now.is_admin()
            && let Some((old, new)) = before.bindings.as_ref().zip(now.bindings.as_ref())
            && old != new
        {
            let shared =
                (!is_same_grant).then(|| store.held_by(new, &now.principal, &before.grant, today));
            let added = store.added(old, shared.as_ref().unwrap_or(new));
            if !added.is_empty() {
                let had = store.bound(old);
                let had = GrantPermissions::new(&before.grant, &had);
                difference =
                    difference.with_rights(GrantPermissions::of_bindings(&added).beyond(&had));
            }
        }
        let [old_route, new_route] = sides.map(|side| side?.route);
        // With no earlier route on record, only a wider grant shows that one is new.
        let old_route = old_route.or(difference.may_gain().then_some(RouteToAdmin::None));
        difference.route_gained = sides.iter().flatten().all(|side| !side.is_admin())
            && old_route.is_some_and(|old| new_route > Some(old));
        difference.with_admin(sides.map(|side| side.map_or(Admin::No, |recorded| recorded.admin)))
    }
}

/// Shortens long usernames and groups. A shortened name ends in a hash of the whole, so that a
/// change anywhere in it still shows.
pub(super) fn shortened(grant: Grant) -> Grant {
    let short = |name: String| match name.len() {
        ..=MAX_NAME_BYTES => name,
        _ => clip(&name, MAX_NAME_BYTES) + &stable_id(&[&name]),
    };
    Grant {
        username: short(grant.username),
        groups: grant.groups.into_iter().map(short).collect(),
        ..grant
    }
}
