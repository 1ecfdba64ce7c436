//! Builds a cluster's roster, which is the HTML report's list of who has which access.

use std::collections::BTreeSet;

use crate::access::graph::{Assumer, AssumerKind};
use crate::access::listing::{AccessRow, Level, LevelEvidence};
use crate::access::{ClusterAnalysis, Decision, Entrance, Identity, LastUse};
use crate::model::Principal;
use crate::model::report::{AdminLevel, AdminRoute, Roster, RosterRow};
use crate::model::text_safety::some_of;

/// A row names at most this many people and pipelines. Without a limit, a permission set that is
/// assigned to everyone would repeat every name for every cluster.
const MOST_BEHIND: usize = 50;

/// Lists the principals that have more than a standard grant, with admins first. `analysis` is
/// `None` if the cluster could not be described.
pub(super) fn roster(analysis: Option<&ClusterAnalysis<'_>>) -> Roster {
    let Some(analysis) = analysis else {
        return Roster {
            holders: Vec::new(),
            missing: vec!["the cluster was not read".to_owned()],
        };
    };
    let principals = analysis.principals();
    let is_standard =
        |row| principals.evidence(row, &Level::Any).is_some_and(|any| any.is_standard);
    let (unsure, rows): (Vec<&AccessRow>, Vec<_>) =
        principals.rows.iter().partition(|row| row.via == Entrance::PossiblyOidc);
    let mut holders: Vec<_> = (rows.into_iter())
        .filter(|row| !is_standard(*row))
        .map(|row| roster_row(row, principals.evidence(row, &Level::Admin), analysis))
        .collect();
    holders.sort_by_key(|row| (row.admin.is_none(), row.admin.as_ref().map(|admin| admin.level)));
    let mut missing = principals.missing(&Level::Admin);
    missing.extend(principals.missing_outside_iam(&Level::Admin));
    missing.extend(principals.unprefixed_groups());
    let names: Vec<_> = unsure.iter().map(|row| row.principal.clone()).collect();
    missing.extend(
        (!names.is_empty()).then(|| {
            format!("the OIDC providers were not read, and RBAC binds {}", some_of(&names))
        }),
    );
    Roster { holders, missing }
}

/// Returns the names of the first people and pipelines that can assume a row's role, and the number
/// of those left out.
fn behind(row: &AccessRow, analysis: &ClusterAnalysis<'_>) -> (Vec<String>, usize) {
    let Some(role) = row.identity.iam() else {
        let members = row.administrators();
        let named = members.iter().take(MOST_BEHIND).map(Principal::short).collect();
        return (named, members.len().saturating_sub(MOST_BEHIND));
    };
    let assumers = analysis.graph.assumers(&analysis.routes().behind(role));
    let mut row = row.clone();
    row.set_assumers(&assumers, analysis.cluster().sign_in_log());
    let able = row.holders().into_iter().filter(|holder| holder.has_it() != Decision::No);
    let names: BTreeSet<_> =
        able.filter_map(|it| Some((it.kind, name(it.assumer?, it.last_use)))).collect();
    let more = names.len().saturating_sub(MOST_BEHIND);
    (names.into_iter().take(MOST_BEHIND).map(|(_, name)| name).collect(), more)
}

fn roster_row(
    row: &AccessRow,
    admin: Option<LevelEvidence>,
    analysis: &ClusterAnalysis<'_>,
) -> RosterRow {
    let (behind, more_behind) = behind(row, analysis);
    RosterRow {
        principal: match row.identity.iam() {
            Some(own) if own.account != row.cluster.account => row.principal.clone(),
            _ if row.identity == Identity::Anonymous => row.principal.clone(),
            _ => row.identity.short(),
        },
        level: row.review_level().into(),
        rights: row.review_rights(AccessRow::rights_in_brief).join("; "),
        admin: admin.map(|admin| admin_route(row, admin)),
        behind,
        more_behind,
        last_use: match row.last_use {
            LastUse::At(at) => at.strftime("%F").to_string(),
            LastUse::NoneSince(since) => format!("none since {}", since.strftime("%F")),
            LastUse::Unknown => "unknown".to_owned(),
        },
    }
}

/// Returns the assumer's name, followed by the date of last use or by a note of doubt.
fn name(assumer: &Assumer, last_use: LastUse) -> String {
    let name = assumer.label();
    match (assumer.can_assume, last_use.at()) {
        (_, Some(at)) => format!("{name} (used {})", at.strftime("%F")),
        (Decision::Yes, None) => name,
        // The labels of these two kinds already express the doubt.
        _ if matches!(assumer.kind, AssumerKind::Account | AssumerKind::Unknown) => name,
        _ => format!("{name} (not certain)"),
    }
}

fn admin_route(row: &AccessRow, evidence: LevelEvidence) -> AdminRoute {
    let LevelEvidence { is_certain, reasons, route, .. } = evidence;
    match (is_certain, route) {
        (true, None) => {
            let steps = vec![format!("{}: {}", row.via, reasons.join(", "))];
            AdminRoute { level: AdminLevel::Admin, steps }
        }
        (true, Some(_)) => AdminRoute { level: AdminLevel::CanBecomeAdmin, steps: reasons },
        (false, _) => AdminRoute { level: AdminLevel::MayBeAdmin, steps: reasons },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::Graph;
    use crate::access::listing::Action;
    use crate::testing::rbac::role_binding;
    use crate::testing::trust::{GITHUB, Statement, allow, subject};
    use crate::testing::{Entry, Fleet, Subject, api, role, role_in};

    /// Gives each account a `Deploy` role with its own repository, and lets them all be admin.
    fn admin_row(accounts: usize) -> RosterRow {
        let pattern = allow("*").when("ArnLike", "aws:PrincipalArn", "arn:aws:iam::*:role/Deploy");
        let mut fleet = Fleet::new().trusting(&role("Admin"), &[pattern]);
        for account in 1..=accounts {
            let repository = subject(GITHUB, &format!("repo:acme/app{account}:environment:prod"));
            let deploy = role_in(&format!("{account:012}"), "Deploy");
            fleet = fleet.trusting(&deploy, &[repository]).letting_assume(&deploy);
        }
        let snapshot = fleet.snapshot([&api("prod")]);
        let graph = Graph::new(&snapshot);
        let analysis = ClusterAnalysis::new(&snapshot.clusters[0], &graph).unwrap();
        let mut rows = roster(Some(&analysis)).holders.into_iter();
        rows.find(|row| row.principal == "role/Admin").unwrap()
    }

    #[test]
    fn the_roster_follows_a_pattern_for_any_account() {
        let pipeline = "GitHub repo:acme/app1:environment:prod";
        assert_eq!(admin_row(1).behind[0], pipeline);
    }

    #[test]
    fn a_right_counts_however_many_bindings_come_before_it() {
        let group = Subject::Group("devs");
        let binding = |name: &str, role| role_binding(name, "devs", "ClusterRole", role, group);
        let cluster = api("prod").entry(Entry::standard(&role("Dev")).groups(&["devs"]));
        let cluster = (100..160).fold(cluster, |it, n| it.rbac(binding(&format!("a{n}"), "view")));
        let snapshot = Fleet::new().snapshot([&cluster.rbac(binding("shop", "edit"))]);
        let graph = Graph::new(&snapshot);
        let analysis = ClusterAnalysis::new(&snapshot.clusters[0], &graph).unwrap();
        let dev = roster(Some(&analysis)).holders.pop().unwrap();
        assert_eq!((&*dev.principal, &*dev.level), ("role/Dev", "write"));
        let rest = "a149; read, write, Secrets through 11 more bindings";
        assert!(dev.rights.ends_with(rest), "{}", dev.rights);

        // The second question must not get the first one's remembered answer.
        let principals = analysis.principals();
        let row = analysis.rows().iter().find(|row| row.principal == role("Dev")).unwrap();
        for (namespace, expected) in [("shop", true), ("a100", false)] {
            let level = Level::Can(Action::new("get", "secrets", Some(namespace)).unwrap());
            assert_eq!(principals.evidence(row, &level).is_some(), expected, "{namespace}");
        }
    }

    #[test]
    fn the_roster_counts_the_matches_that_it_has_no_room_for() {
        let names = |row: RosterRow| row.behind.len() + row.more_behind;
        assert_eq!(admin_row(80).behind.len(), MOST_BEHIND);
        assert_eq!(names(admin_row(80)), names(admin_row(0)) + 80);
    }
}
