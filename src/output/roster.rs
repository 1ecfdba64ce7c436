//! Who has what in one cluster, in the words of the HTML report.

use std::collections::BTreeSet;

use crate::access::trust::{Assumer, AssumerKind};
use crate::access::who::{AccessRow, Holders, Holding, Level};
use crate::access::{Access, Decision, LastUse};
use crate::model::report::{AdminLevel, AdminRoute, Holder, Roster};
use crate::model::{Cluster, Snapshot, Unread};

/// A permission set may be assigned to everyone, in every cluster.
const MOST_BEHIND: usize = 50;

pub(super) fn roster(
    cluster: &Cluster,
    access: Result<&Access, &Unread>,
    fleet: &Snapshot,
) -> Roster {
    let Ok(access) = access else {
        return Roster {
            holders: Vec::new(),
            missing: vec!["the cluster was not read".to_owned()],
        };
    };
    let all = Holders::of(cluster, access, fleet);
    let listed =
        all.rows.iter().filter(|row| !all.holding(row, &Level::Any).is_some_and(|it| it.is_usual));
    let mut holders: Vec<_> =
        listed.map(|row| holder(row, all.holding(row, &Level::Admin))).collect();
    holders.sort_by_key(|row| (row.admin.is_none(), row.admin.as_ref().map(|route| route.level)));
    Roster { holders, missing: all.missing(&Level::Admin) }
}

fn holder(row: &AccessRow, admin: Option<Holding>) -> Holder {
    let able = row.last_assumers().filter(|(it, _)| it.can_assume != Decision::No);
    let behind: BTreeSet<_> = able.map(|(it, last_use)| (it.kind, name(it, *last_use))).collect();
    Holder {
        principal: match &row.identity {
            Some(own) if own.account == row.cluster.account => own.short(),
            Some(_) => row.principal.clone(),
            None => row.short_name(),
        },
        level: row.review_level().into(),
        rights: row.review_rights().join("; "),
        admin: admin.map(|admin| admin_route(row, admin)),
        more_behind: behind.len().saturating_sub(MOST_BEHIND),
        behind: behind.into_iter().take(MOST_BEHIND).map(|(_, name)| name).collect(),
        last_use: match row.last_use {
            LastUse::At(at) => at.strftime("%F").to_string(),
            LastUse::NoneSince(since) => format!("none since {}", since.strftime("%F")),
            LastUse::Unknown => "unknown".to_owned(),
        },
    }
}

fn name(assumer: &Assumer, last_use: LastUse) -> String {
    let name = assumer.kind.label(&assumer.name);
    match (assumer.can_assume, last_use.at()) {
        (_, Some(at)) => format!("{name} (used {})", at.strftime("%F")),
        (Decision::Yes, None) => name,
        // These names say so themselves.
        _ if matches!(assumer.kind, AssumerKind::Account | AssumerKind::Unknown) => name,
        _ => format!("{name} (not certain)"),
    }
}

fn admin_route(row: &AccessRow, Holding { is_certain, reasons, route, .. }: Holding) -> AdminRoute {
    match (is_certain, route) {
        (true, None) => {
            let steps = vec![format!("{}: {}", row.source(), reasons.join(", "))];
            AdminRoute { level: AdminLevel::Admin, steps }
        }
        (true, Some(_)) => AdminRoute { level: AdminLevel::CanBecomeAdmin, steps: reasons },
        (false, _) => AdminRoute { level: AdminLevel::MayBeAdmin, steps: reasons },
    }
}
