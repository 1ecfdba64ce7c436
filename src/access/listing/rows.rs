//! Lists everyone who has, or seems to have, access to one cluster.

use std::collections::{BTreeMap, BTreeSet};

use super::access_row::{AccessRow, RowContext};
use crate::access::{Access, Decision, Escalation, Route, Routes, Step, Unnamed};
use crate::model::{Confidence, Mode, Principal, PrincipalKey};

pub(in crate::access) fn rows(routes: Routes<'_>) -> Vec<AccessRow> {
    let cx = RowContext::new(routes);
    let mut rows: Vec<_> = cx.access.principals().map(|who| cx.named(who)).collect();
    rows.extend(cx.unmatched_rows());
    rows.extend(cx.lost_rows());
    rows.extend(seen_in_use(cx));
    add_routes_through_iam(&mut rows, routes);
    rows.extend(whole_accounts(cx, None, &rows));
    rows
}

/// Replaces the rows for whole accounts by what `mapAccounts` gives to `caller`.
pub(in crate::access) fn narrow_accounts_to(
    caller: &Principal,
    rows: &mut Vec<AccessRow>,
    routes: Routes<'_>,
) {
    rows.retain(|row| row.whole_account.is_none());
    rows.extend(whole_accounts(RowContext::new(routes), Some(caller), rows));
}

/// Whether the cluster's creator is admin, although no row shows who that is.
pub(in crate::access) fn has_hidden_creator(access: &Access, rows: &[AccessRow]) -> bool {
    access.mode == Mode::ConfigMap && !rows.iter().any(|row| row.is_creator(access))
}

/// Builds rows for the callers that only the authenticator's log shows.
fn seen_in_use(cx: RowContext<'_>) -> Vec<AccessRow> {
    let Some(log) = cx.cluster.sign_in_log() else { return Vec::new() };
    let callers = cx.access.unnamed_callers(log).filter(|(last, _)| last.at >= log.period_start());
    let rows = callers.filter_map(|(last, why)| match why {
        Unnamed::ByAccount if cx.access.get(&last.caller.key()).is_some() => None,
        Unnamed::ByAccount => Some(cx.unnamed(&last.caller, None)),
        Unnamed::ByUnreadSource => {
            Some(cx.seen(last, "its mapping was not read, and may have changed since", true))
        }
        Unnamed::Unmapped if last.is_creator_in(cx.access.mode) => {
            Some(cx.seen(last, "nothing maps it, so it is the cluster's creator", true))
        }
        Unnamed::Unmapped => Some(cx.seen(last, "nothing maps it now", false)),
    });
    rows.collect()
}

/// Builds a row for each account in `mapAccounts`. If one principal is `asked` about, builds only
/// the row that applies to it.
fn whole_accounts(
    cx: RowContext<'_>,
    asked: Option<&Principal>,
    rows: &[AccessRow],
) -> Vec<AccessRow> {
    let access = cx.access;
    let is_listed = |asked: &Principal| {
        access.get(&asked.key()).is_some() || rows.iter().any(|row| row.works && row.is_of(asked))
    };
    let access_row = |anyone: Principal| match asked {
        Some(asked) if asked.account != anyone.account || access.is_out_of_reach(asked) => None,
        Some(asked) if is_listed(asked) => None,
        // This needs every mapping to be read, because an unread entry may name the principal.
        Some(asked) if access.complete().is_ok() => {
            Some(cx.unnamed(&asked.as_caller(), Some(asked.to_string())))
        }
        _ => {
            let label = format!("arn:{}:iam::{}:*", anyone.partition, anyone.account);
            Some(cx.unnamed(&anyone, Some(label)).for_whole_account())
        }
    };
    access.mapped_accounts().into_iter().filter_map(access_row).collect()
}

/// Gives a principal a route to admin if it can assume a mapped role that is, or can become, admin.
fn add_routes_through_iam(rows: &mut [AccessRow], routes: Routes<'_>) {
    let working = rows.iter().filter(|row| row.works).filter_map(|row| row.identity.as_ref());
    let working: BTreeSet<_> = working.map(Principal::key).collect();
    let mut found = BTreeMap::<PrincipalKey, Escalation>::new();
    for strong in rows.iter().filter(|row| row.works && row.escalation.decision() == Decision::Yes)
    {
        let Some(role) = &strong.identity else { continue };
        for (weak, assumer) in routes.trust.assumers_among(&routes.behind(role), &working) {
            let action = format!("assume {}", role.short());
            let escalation = if assumer.can_assume == Decision::Yes {
                let by = format!("the trust policy of {}", assumer.role.short());
                let rest = strong.escalation.route();
                let first = Step { action, by, assumes: vec![role.clone()] };
                Escalation::Route(Route {
                    steps: [first]
                        .into_iter()
                        .chain(rest.into_iter().flat_map(|route| route.steps.clone()))
                        .collect(),
                    confidence: rest.map_or(Confidence::High, |route| route.confidence),
                })
            } else {
                Escalation::Unknown(vec![format!(
                    "it can {action} {}",
                    assumer.conditions.join("; ")
                )])
            };
            if found.get(weak).is_none_or(|known| escalation.is_surer_than(known)) {
                found.insert(weak.clone(), escalation);
            }
        }
    }
    for row in rows.iter_mut().filter(|row| row.works) {
        let through_iam = row.identity.as_ref().and_then(|who| found.remove(&who.key()));
        if let Some(escalation) = through_iam.filter(|found| found.is_surer_than(&row.escalation)) {
            row.escalation = escalation;
        }
    }
}

impl Escalation {
    fn is_surer_than(&self, other: &Self) -> bool {
        let rank = |escalation: &Self| {
            let route = escalation
                .route()
                .map(|route| (route.confidence, std::cmp::Reverse(route.steps.len())));
            (*escalation == Self::Admin, escalation.decision(), route)
        };
        rank(self) > rank(other)
    }
}
