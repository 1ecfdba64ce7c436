//! Finds who gains admin, or a route to it, other than by a row or an entry that the plan writes.

use std::collections::{BTreeMap, BTreeSet};

use super::simulate::Stages;
use crate::access::trust::newly_admitted;
use crate::access::{
    ClusterAnalysis, Effective, Entrance, Escalation, Identity, PrincipalAccess, Route,
};
use crate::model::{Confidence, PodIdentity, Principal, Reading, Snapshot};
use crate::parse::iam_policy::without_external_ids;

pub(crate) enum AdminGain {
    /// The identity becomes admin. `effective` is its access after the apply.
    Admin {
        who: Identity,
        effective: Effective,
    },
    Route {
        who: Identity,
        route: Route,
    },
    /// More callers can assume a role that is admin, or can become admin.
    Callers {
        role: Principal,
        callers: Vec<String>,
        is_admin: bool,
    },
}

#[derive(Default)]
pub(crate) struct Gains {
    pub found: Vec<AdminGain>,
    /// Those who may gain a route, each with a condition that was not decided.
    pub undecided: Vec<(Identity, String)>,
}

/// Everyone who is or may become admin, keyed by the identity in lower case.
type Standings = BTreeMap<String, (Identity, Escalation)>;

fn key(who: &Identity) -> String {
    who.iam().map_or_else(|| who.to_string(), |principal| principal.key().as_str().to_owned())
}

/// How near an identity is to admin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    None,
    Unknown,
    Route,
    Admin,
}

fn rank(escalation: &Escalation) -> Rank {
    match escalation {
        Escalation::None => Rank::None,
        Escalation::Unknown(_) => Rank::Unknown,
        Escalation::Route(_) => Rank::Route,
        Escalation::Admin => Rank::Admin,
    }
}

fn standings(analysis: &ClusterAnalysis<'_>) -> Standings {
    let through_iam = analysis.routes().leading_to_admin();
    let through_iam = through_iam.map(|(who, way)| (Identity::Iam(who.clone()), way));
    // A row's own doubts are about unread sources, which have their own gaps.
    let rows = analysis.rows().iter().filter(|row| {
        row.via != Entrance::Administrator
            && (rank(&row.escalation) >= Rank::Route || !analysis.undecided(row).is_empty())
    });
    let rows = rows.map(|row| (row.identity.clone(), row.escalation.clone()));
    let mut all = Standings::new();
    for (who, way) in rows.chain(through_iam.filter(|(_, way)| rank(way) > Rank::None)) {
        if all.get(&key(&who)).is_none_or(|(_, best)| rank(best) < rank(&way)) {
            all.insert(key(&who), (who, way));
        }
    }
    all
}

impl Gains {
    /// Lists only the first of several gains that follow from each other. If a role becomes admin,
    /// those who can already assume it are left out.
    pub(crate) fn of(stages: Stages<&ClusterAnalysis<'_>>) -> Self {
        let Stages { before, mapped, after } = stages;
        let (old, new) = (standings(mapped), standings(after));
        let old_rank = |key: &String| old.get(key).map_or(Rank::None, |(_, way)| rank(way));
        let risen: Vec<_> =
            new.iter().filter(|(key, (_, way))| rank(way) > old_rank(key)).collect();

        let mut gains = Self::default();
        let mut causes: BTreeSet<_> = risen.iter().map(|(key, _)| (*key).clone()).collect();
        for (key, (who, way)) in new.iter().filter(|(key, _)| old_rank(key) >= Rank::Route) {
            let Some(role) = who.iam() else { continue };
            let callers = new_callers(role, mapped, after);
            if !callers.is_empty() {
                let is_admin = *way == Escalation::Admin;
                gains.found.push(AdminGain::Callers { role: role.clone(), callers, is_admin });
                causes.insert(key.clone());
            }
        }
        for (own, (who, way)) in risen {
            let mapping = who.iam().and_then(|principal| after.access().get(&principal.key()));
            if mapping.is_some_and(|it| follows_from_mapping(it, way, before, after)) {
                continue;
            }
            let is_cause = |role: &Principal| {
                role.key().as_str() != own && causes.contains(role.key().as_str())
            };
            let who = who.clone();
            match way {
                Escalation::Admin => {
                    let mut rows = after.rows().iter().filter(|row| row.identity == who);
                    let effective = match mapping {
                        Some(mapping) => mapping.effective.clone(),
                        None => rows.find_map(|row| row.effective.clone()),
                    };
                    gains
                        .found
                        .extend(effective.map(|effective| AdminGain::Admin { who, effective }));
                }
                Escalation::Route(route) if route.assumes.iter().any(is_cause) => {}
                Escalation::Route(route) => {
                    gains.found.push(AdminGain::Route { who, route: route.clone() });
                }
                Escalation::Unknown(why) => gains.undecided.push((who, why.join("; "))),
                Escalation::None => {}
            }
        }
        gains
    }
}

impl AdminGain {
    pub(crate) fn confidence(&self) -> Confidence {
        if let Self::Route { route, .. } = self { route.confidence } else { Confidence::High }
    }
}

/// Whether the gain needs a group or username that the plan gives the principal, as when one plan
/// maps a role to a group and binds that group.
fn follows_from_mapping(
    who: &PrincipalAccess,
    gain: &Escalation,
    before: &ClusterAnalysis<'_>,
    after: &ClusterAnalysis<'_>,
) -> bool {
    let suffices = |access: Option<&Effective>| {
        access.is_some_and(|Effective { via, grant, .. }| {
            let rbac = after.access().rbac.as_ref();
            let bound = Effective::new(&who.principal, *via, grant.clone(), rbac);
            rank(&after.routes().in_kubernetes(&bound)) >= rank(gain)
        })
    };
    let earlier = before.access().get(&who.principal.key());
    let old = earlier.and_then(|it| it.effective.as_ref());
    // A role that the plan creates may take over a row that was already there.
    let was_mapped = earlier.map(PrincipalAccess::configured);
    was_mapped != Some(who.configured()) && suffices(who.effective.as_ref()) && !suffices(old)
}

/// Names the callers that the role's trust policy newly admits, and the service accounts that are
/// newly associated with it.
fn new_callers(
    role: &Principal,
    before: &ClusterAnalysis<'_>,
    after: &ClusterAnalysis<'_>,
) -> Vec<String> {
    let graph = after.graph;
    let policy = |fleet: &Snapshot| {
        let iam = fleet.accounts.get(&role.account)?.iam.value()?;
        iam.trust_policy(role).map(str::to_owned)
    };
    let organization = graph.fleet.organization.as_ref().and_then(Reading::value);
    let policies =
        policy(before.graph.fleet).zip(policy(graph.fleet)).filter(|(old, new)| old != new);
    let admitted = policies.and_then(|(old, new)| {
        newly_admitted(role, &without_external_ids(&old), &without_external_ids(&new), organization)
    });
    let admitted = admitted.into_iter().flatten().map(|it| {
        let name = graph.name_of(&it.trustee, role);
        if it.dropped.is_empty() {
            name
        } else {
            format!("{name} without {}", it.dropped.join(" and "))
        }
    });
    let pods = |analysis: &ClusterAnalysis<'_>| -> BTreeSet<String> {
        let all = analysis.graph.associations_of(&role.key()).map(|(cluster, pods)| {
            let PodIdentity { namespace, service_account, .. } = pods;
            format!("the pods of {namespace}/{service_account} in {}", cluster.arn.name)
        });
        all.collect()
    };
    admitted.chain(&pods(after) - &pods(before)).collect()
}
