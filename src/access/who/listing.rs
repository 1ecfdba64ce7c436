//! Everyone who has, or seems to have, access to one cluster.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Sought;
use super::access_row::{AccessRow, RowContext};
use crate::access::trust::{Assumer, Trust};
use crate::access::{Access, Decision, Effective, Escalation, Route, Step, Unnamed};
use crate::model::{Cluster, Confidence, Principal, PrincipalKey, Snapshot};

/// Who is behind each role. Most roles are mapped in several clusters.
pub(super) struct Behind<'a> {
    pub trust: Trust<'a>,
    known: BTreeMap<PrincipalKey, Rc<[Assumer]>>,
}

impl<'a> Behind<'a> {
    pub(super) fn new(trust: Trust<'a>) -> Self {
        Self { trust, known: BTreeMap::new() }
    }

    fn of(&mut self, role: &Principal) -> Rc<[Assumer]> {
        let trust = self.trust;
        Rc::clone(self.known.entry(role.key()).or_insert_with(|| trust.assumers(role).into()))
    }
}

pub(super) fn rows(
    cluster: &Cluster,
    access: &Access,
    fleet: &Snapshot,
    sought: Option<&Sought>,
    behind: &mut Behind<'_>,
) -> Vec<AccessRow> {
    let irsa = access.irsa(cluster, fleet);
    let cx = RowContext { cluster, access, irsa: &irsa };
    let mut rows: Vec<_> = access.principals().map(|who| cx.named(who)).collect();
    rows.extend(cx.unmatched_rows());
    rows.extend(cx.lost_rows());
    rows.extend(seen_in_use(cx));
    for row in rows.iter_mut().filter(|row| row.works) {
        if let Some(principal) = &row.identity {
            let assumers = behind.of(principal);
            row.set_assumers(&assumers, cluster.sign_in_log());
        }
    }
    add_routes_through_iam(&mut rows);
    rows.extend(whole_accounts(cx, sought.and_then(|it| it.arn.as_ref()), &rows));
    rows
}

/// The callers that only the authenticator's log shows.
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

/// What `mapAccounts` gives to callers that nothing names.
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
        // With the entries unread, one of them may name it.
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

/// A principal that a stronger mapped role trusts by name gets that role's access too.
fn add_routes_through_iam(rows: &mut [AccessRow]) {
    let mut found = BTreeMap::<PrincipalKey, Escalation>::new();
    for strong in rows.iter().filter(|row| row.works && row.escalation.decision() == Decision::Yes)
    {
        let Some(role) = &strong.identity else { continue };
        for assumer in strong.assumers() {
            let Ok(weak) = assumer.name.parse::<Principal>() else { continue };
            let action = format!("assume {}", role.short());
            let escalation = if assumer.can_assume == Decision::Yes {
                let by = format!("the trust policy of {}", assumer.role.short());
                let rest = strong.escalation.route();
                let first = Step { action, by, assumes: vec![role.clone()] };
                Escalation::Route(Route {
                    steps: [first]
                        .into_iter()
                        .chain(rest.into_iter().flat_map(|it| it.steps.clone()))
                        .collect(),
                    confidence: rest.map_or(Confidence::High, |it| it.confidence),
                })
            } else {
                Escalation::Unknown(vec![format!(
                    "it can {action} {}",
                    assumer.conditions.join("; ")
                )])
            };
            if found.get(&weak.key()).is_none_or(|known| escalation.is_surer_than(known)) {
                found.insert(weak.key(), escalation);
            }
        }
    }
    for row in rows.iter_mut().filter(|row| row.works) {
        let through_iam = row.identity.as_ref().and_then(|it| found.remove(&it.key()));
        if let Some(escalation) = through_iam.filter(|it| it.is_surer_than(&row.escalation)) {
            row.escalation = escalation;
        }
    }
}

impl Escalation {
    fn is_surer_than(&self, other: &Self) -> bool {
        let rank = |it: &Self| {
            let route =
                it.route().map(|route| (route.confidence, std::cmp::Reverse(route.steps.len())));
            (*it == Self::Admin, it.decision(), route)
        };
        rank(self) > rank(other)
    }
}

impl RowContext<'_> {
    pub(super) fn escalation(&self, effective: &Effective) -> Escalation {
        self.access.routes().with_irsa(self.irsa).of(effective)
    }
}
