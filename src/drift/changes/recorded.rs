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

/// aws-auth allows a name of a megabyte.
const MAX_NAME_BYTES: usize = 300;

/// The grant that is in effect or, if none is, the one that takes precedence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RecordedAccess {
    pub principal: Principal,
    pub via: Via,
    pub grant: Grant,
    pub admin: Admin,
    /// Whether it is what AWS makes for its own nodes and services.
    pub(super) made_by_aws: bool,
    #[serde(default, skip_serializing_if = "Validity::is_unchecked")]
    pub(super) validity: Validity,
    /// `None` if RBAC was not read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) bindings: Option<BTreeSet<Digest>>,
    /// `None` until a scan has read enough to say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<RouteToAdmin>,
}

/// The most certain route inside Kubernetes. One through IAM would come and go with its listing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RouteToAdmin {
    None,
    Found(Confidence),
}

impl RouteToAdmin {
    /// `earlier` is what the same grant had, which stands while RBAC is unread.
    fn of(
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
        // A less certain route may be hiding a more certain one, whose discovery is no change.
        let certain = Some(found).filter(|it| *it == Self::Found(Confidence::High));
        earlier.map(|earlier| earlier.max(found)).or(certain)
    }
}

/// Whether IAM lets anyone use a grant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Validity {
    /// IAM has never been read for it. It counts as working.
    #[default]
    Unchecked,
    Working,
    /// It has no effect, as while its role does not exist.
    Inactive,
}

impl Validity {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
    fn is_unchecked(&self) -> bool {
        *self == Self::Unchecked
    }
}

impl RecordedAccess {
    /// `earlier` is what the principal had before, latest first. It fills in what is unread.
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
        let escalation = seen.routes.in_kubernetes(&who.principal, &effective);
        let Effective { via, grant, bindings, admin, .. } = effective;
        let (is_standard, grant) = (who.is_standard(&grant), shortened(grant));
        let earlier = || earlier.into_iter().flatten();
        let same_names = earlier()
            .find(|it| it.grant.username == grant.username && it.grant.groups == grant.groups);
        let admin = match (admin, rbac) {
            (Admin::Unknown, None) => {
                same_names.filter(|it| !it.grant.is_admin_outright()).map_or(admin, |it| it.admin)
            }
            // A policy that this release does not know must not hide a later binding to admin.
            (Admin::Unknown, Some(_)) => Admin::No,
            (known, _) => known,
        };
        let made_by_aws = match who.standard {
            _ if admin == Admin::Yes => false,
            Some(StandardGrant::Node) if grant.is_for_nodes() => true,
            Some(standard) if is_standard => standard != StandardGrant::Auditor,
            // A node role's entry can outlive its node group.
            _ => earlier().any(|it| it.grant == grant && it.made_by_aws),
        };
        let validity = match who.effective {
            None => Validity::Inactive,
            Some(_)
                if who.existence.is_known() || earlier().any(|it| !it.validity.is_unchecked()) =>
            {
                Validity::Working
            }
            Some(_) => Validity::Unchecked,
        };
        let bindings = match rbac {
            Some(_) => Some(store.insert(&bindings)),
            None => same_names.and_then(|it| it.bindings.clone()),
        };
        let same_grant = earlier().find(|it| it.grant == grant);
        Self {
            route: RouteToAdmin::of(&escalation, rbac, same_grant.and_then(|it| it.route)),
            principal: who.principal.clone(),
            via,
            grant,
            admin,
            made_by_aws,
            validity,
            bindings,
        }
    }

    /// `None` for no access, whether or not a mapping is left.
    pub(crate) fn in_effect(recorded: Option<&Self>) -> Option<&Self> {
        recorded.filter(|recorded| recorded.validity != Validity::Inactive)
    }

    /// If so, only RBAC or IAM can make them differ.
    pub(crate) fn same_grant(a: Option<&Self>, b: Option<&Self>) -> bool {
        a.map(|a| &a.grant) == b.map(|b| &b.grant)
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.admin == Admin::Yes
    }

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
            Some(it) => format!(
                "{}{} with {}",
                if it.is_admin() { "admin, " } else { "" },
                it.via,
                it.grant
            ),
        }
    }

    /// Each side is evaluated under the RBAC of its time or, if that was unread, under `today`'s.
    pub(super) fn difference(
        before: Option<&Self>,
        now: Option<&Self>,
        store: &BindingStore,
        today: Option<&RbacIndex>,
    ) -> Difference {
        let sides = [before, now].map(Self::in_effect);
        let Some(either) = sides[0].or(sides[1]) else { return Difference::default() };
        let mut difference = Difference::default();
        if !Self::same_grant(sides[0], sides[1]) {
            let rbac = sides.map(|side| Some(store.index(side?.bindings.as_ref()?, today)));
            let [before, now] = [0, 1].map(|side| {
                let (recorded, rbac) = (sides[side]?, rbac[side].as_ref().or(today));
                Some(GrantWithRbac { grant: &recorded.grant, rbac, is_admin: recorded.is_admin() })
            });
            difference = Difference::over_time(&either.principal, before, now);
        } else if let [Some(before), Some(now)] = sides
            && !before.is_admin()
            && !now.is_admin()
            && let Some((old, new)) = before.bindings.as_ref().zip(now.bindings.as_ref())
            && old != new
        {
            let [old, new] = [old, new].map(|names| store.bound(names));
            let [old, new] = [&old, &new].map(|bound| GrantPermissions::new(&now.grant, bound));
            difference = Difference::of_rights(new.beyond(&old));
        }
        let [old_route, new_route] = sides.map(|side| side?.route);
        // With no earlier route on record, only a wider grant shows that one is new.
        let old_route = old_route.or(difference.may_gain().then_some(RouteToAdmin::None));
        difference.route_gained = sides.iter().flatten().all(|side| !side.is_admin())
            && old_route.is_some_and(|old| new_route > Some(old));
        difference.with_admin(sides.map(|side| side.map_or(Admin::No, |recorded| recorded.admin)))
    }
}

/// A long name ends in a digest, so that a change anywhere in it still shows.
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
