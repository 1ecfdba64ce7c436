//! Builds a cluster's roster, which is the HTML report's list of who has which access.

use std::collections::BTreeMap;
use std::ptr;

use itertools::Itertools;
use jiff::tz::TimeZone;

use super::who::Holder;
use crate::access::graph::{Assumer, AssumerKind};
use crate::access::listing::{AccessRow, ClusterPrincipals, Level};
use crate::access::{ClusterAnalysis, Decision, Entrance, Identity, LastUse};
use crate::model::roster::{
    AdminLevel, HolderKind, Link, Name, NameList, Party, Personal, Privilege, Roster, RosterRow,
    RouteStep, SignIn, Usable, Way,
};
use crate::model::text_safety::some_of;
use crate::model::{AccountId, Principal};

/// Lists the principals that have more than a standard grant, or that a person or pipeline can
/// assume, with admins first. `analysis` is `None` if the cluster could not be described.
pub(super) fn roster(analysis: Option<&ClusterAnalysis<'_>>) -> Roster {
    let Some(analysis) = analysis else {
        return Roster { rows: Vec::new(), missing: vec!["the cluster was not read".to_owned()] };
    };
    let principals = analysis.principals();
    let is_standard =
        |row: &AccessRow| principals.evidence(row, &Level::Any).is_some_and(|any| any.is_standard);
    let has_other_holder = |row: &AccessRow| {
        row.has_only_standard_grant() && !row.holders().iter().all(Holder::is_routine)
    };
    let (unsure, rows): (Vec<&AccessRow>, Vec<_>) =
        principals.rows.iter().partition(|row| row.via == Entrance::PossiblyOidc);
    let mut rows: Vec<_> = (rows.into_iter())
        .map(|row| with_assumers(row, analysis))
        .filter(|row| !is_standard(row) || has_other_holder(row))
        .map(|row| roster_row(&row, &principals))
        .collect();
    rows.sort_by_key(|row| (row.privilege.admin.is_none(), row.privilege.admin));
    let mut missing = principals.missing(&Level::Admin);
    missing.extend(principals.missing_outside_iam(&Level::Admin));
    missing.extend(principals.unprefixed_groups());
    let names: Vec<_> = unsure.iter().map(|row| row.principal.clone()).collect();
    missing.extend(
        (!names.is_empty()).then(|| {
            format!("the OIDC providers were not read, and RBAC binds {}", some_of(&names))
        }),
    );
    Roster { rows, missing }
}

fn with_assumers(row: &AccessRow, analysis: &ClusterAnalysis<'_>) -> AccessRow {
    let mut row = row.clone();
    if let Some(role) = row.identity.iam() {
        let assumers = analysis.graph.assumers(&analysis.routes().behind(role));
        row.set_assumers(&assumers, analysis.cluster().sign_in_log());
        row.set_own_rows(&assumers, analysis.routes());
    }
    row
}

fn roster_row(row: &AccessRow, principals: &ClusterPrincipals<'_>) -> RosterRow {
    let principal = match row.identity.iam() {
        Some(own) => short(own, row.cluster.account),
        None if row.identity == Identity::Anonymous => row.principal.clone(),
        None => row.identity.short(),
    };
    let shared = privilege(row, principals);
    let mut by_way = BTreeMap::<_, BTreeMap<_, _>>::new();
    for holder in row.holders() {
        let name = Name { kind: kind(holder.kind), name: holder.kind.label(&holder.name) };
        let way = Way {
            usable: usable(holder.has_it()),
            caller: holder.service.map(|name| AssumerKind::Service.label(name)),
            links: holder.assumer.map(|it| links(it, row, &principal)).unwrap_or_default(),
            conditions: holder.assumer.map(Assumer::conditions).unwrap_or_default(),
        };
        let own = (!ptr::eq(holder.row, row)).then(|| privilege(holder.row, principals));
        let privilege = own.filter(|own| *own != shared).map(Box::new);
        let personal = Personal { last_use: sign_in(holder.last_use), privilege };
        by_way.entry(way).or_default().insert(name, personal);
    }
    RosterRow {
        parties: by_way.into_iter().filter_map(|(way, holders)| party(way, holders)).collect(),
        privilege: shared,
        principal,
        members: row.administrators().iter().map(Principal::short).collect(),
        last_use: sign_in(row.last_use),
        identity: row.principal.clone(),
    }
}

fn party(way: Way, holders: BTreeMap<Name, Personal>) -> Option<Party> {
    let counts = holders.values().counts();
    let usual = holders.values().max_by_key(|personal| counts[personal])?.clone();
    let (names, personals): (Vec<_>, Vec<_>) = holders.into_iter().unzip();
    let exceptions = personals.into_iter().enumerate().filter(|(_, own)| *own != usual).collect();
    Some(Party { way, names: NameList::new(names), usual, exceptions })
}

/// Lists the group and the roles through which the assumer reaches the row's role, and that role.
fn links(assumer: &Assumer, row: &AccessRow, principal: &str) -> Vec<Link> {
    let between = assumer.via().into_iter().map(|name| match name.parse::<Principal>() {
        Ok(role) => match role.permission_set() {
            Some(set) => format!("permission set {set} in {}", role.account),
            None => short(&role, row.cluster.account),
        },
        Err(_) => name,
    });
    let first: &[_] = match (assumer.group(), assumer.kind) {
        (Some(_), _) => &["is a member of", "is assigned"],
        (None, AssumerKind::Person | AssumerKind::Group) => &["is assigned"],
        (None, _) => &[],
    };
    let steps = first.iter().copied().chain(std::iter::repeat("can assume"));
    let all = between.chain([principal.to_owned()]).zip(steps);
    all.map(|(to, step)| Link { step: step.into(), to }).collect()
}

/// Returns the ARN of a principal in another account, and the short name of one in `home`.
fn short(principal: &Principal, home: AccountId) -> String {
    if principal.account == home { principal.short() } else { principal.to_string() }
}

fn privilege(row: &AccessRow, principals: &ClusterPrincipals<'_>) -> Privilege {
    let evidence = principals.evidence(row, &Level::Admin);
    let admin = evidence.as_ref().map(|it| match (it.is_certain, &it.route) {
        (true, None) => AdminLevel::Admin,
        (true, Some(_)) => AdminLevel::CanBecomeAdmin,
        (false, _) => AdminLevel::MayBeAdmin,
    });
    let route = row.as_administrator.as_ref().unwrap_or(&row.escalation).route();
    let reasons = evidence.map(|it| it.reasons).unwrap_or_default();
    let (steps, doubts) = match (admin, route) {
        (Some(AdminLevel::Admin), _) => {
            let by = format!("{}: {}", row.via, reasons.join(", "));
            (vec![RouteStep { action: "sign in".to_owned(), by }], Vec::new())
        }
        (_, Some(route)) => {
            let steps = route.steps.iter();
            let steps = steps.map(|it| RouteStep { action: it.action.clone(), by: it.by.clone() });
            let doubts = reasons.into_iter().filter(|_| admin == Some(AdminLevel::MayBeAdmin));
            (steps.collect(), route.conditions.iter().cloned().chain(doubts).collect())
        }
        (_, None) => (Vec::new(), reasons),
    };
    let rights = row.review_rights(AccessRow::rights_in_brief).join("; ");
    Privilege { level: row.review_level().to_string().into(), rights, admin, steps, doubts }
}

fn kind(kind: AssumerKind) -> HolderKind {
    use AssumerKind as Kind;
    match kind {
        Kind::Person | Kind::OidcUser => HolderKind::Person,
        Kind::User => HolderKind::IamUser,
        Kind::Github | Kind::Gitlab | Kind::TerraformCloud | Kind::Oidc => HolderKind::Pipeline,
        Kind::Irsa | Kind::PodIdentity => HolderKind::Workload,
        Kind::Role => HolderKind::Role,
        _ => HolderKind::Group,
    }
}

fn usable(has_it: Decision) -> Usable {
    match has_it {
        Decision::Yes => Usable::Yes,
        Decision::Unknown => Usable::Unknown,
        Decision::No => Usable::No,
    }
}

fn sign_in(last_use: LastUse) -> SignIn {
    let date = |at: jiff::Timestamp| TimeZone::UTC.to_datetime(at).date();
    match last_use {
        LastUse::At(at) => SignIn::On(date(at)),
        LastUse::NoneSince(since) => SignIn::NoneSince(date(since)),
        LastUse::Unknown => SignIn::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::Graph;
    use crate::access::listing::Action;
    use crate::model::roster::NamePool;
    use crate::testing::rbac::{cluster_role_binding, role_binding};
    use crate::testing::trust::{GITHUB, Statement, allow, subject};
    use crate::testing::{
        Cluster, Entry, Fleet, Row, SSO_PATH, Subject, api, days_ago, role, role_in,
    };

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
        let mut rows = roster(Some(&analysis)).rows.into_iter();
        rows.find(|row| row.principal == "role/Admin").unwrap()
    }

    fn names(row: &RosterRow) -> Vec<&str> {
        row.parties.iter().flat_map(|party| party.names.iter()).map(|it| &*it.name).collect()
    }

    #[test]
    fn the_roster_follows_a_pattern_for_any_account() {
        let pipeline = "GitHub repo:acme/app1:environment:prod";
        assert!(names(&admin_row(1)).contains(&pipeline));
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
        let dev = roster(Some(&analysis)).rows.pop().unwrap();
        assert_eq!((&*dev.principal, &*dev.privilege.level), ("role/Dev", "write"));
        let rest = "a149; read, write, Secrets through 11 more bindings";
        assert!(dev.privilege.rights.ends_with(rest), "{}", dev.privilege.rights);

        // The second question must not get the first one's remembered answer.
        let principals = analysis.principals();
        let row = analysis.rows().iter().find(|row| row.principal == role("Dev")).unwrap();
        for (namespace, expected) in [("shop", true), ("a100", false)] {
            let level = Level::Can(Action::new("get", "secrets", Some(namespace)).unwrap());
            assert_eq!(principals.evidence(row, &level).is_some(), expected, "{namespace}");
        }
    }

    #[test]
    fn the_roster_names_every_match() {
        let row = admin_row(80);
        assert_eq!(names(&row).iter().filter(|name| name.starts_with("GitHub")).count(), 80);
    }

    /// Returns the roster of each cluster, after assigning three people a role that may view it.
    fn staffed(clusters: impl IntoIterator<Item = Cluster>) -> Vec<Roster> {
        let entry = Entry::viewer(&staff()).username("sso:{{SessionName}}");
        let clusters: Vec<_> = clusters.into_iter().map(|it| it.entry(entry.clone())).collect();
        let fleet = Fleet::new().assigning(&staff(), Some("all"), &["ana", "bo", "cy"]);
        let snapshot = fleet.snapshot(&clusters);
        let graph = Graph::new(&snapshot);
        let of = |cluster| roster(ClusterAnalysis::new(cluster, &graph).ok().as_ref());
        snapshot.clusters.iter().map(of).collect()
    }

    fn staff() -> String {
        role(&format!("{SSO_PATH}/AWSReservedSSO_Staff_0123456789abcdef"))
    }

    fn staff_row(roster: &Roster) -> &RosterRow {
        roster.rows.iter().find(|row| row.principal.contains("Staff")).unwrap()
    }

    #[test]
    fn each_person_has_their_own_last_use_and_their_own_bindings() {
        let cluster = (api("prod").logged_for(100))
            .signed_in(Row::new(&staff(), "sso:ana", &[]), days_ago(2))
            .rbac(cluster_role_binding("bo", "cluster-admin", Subject::User("sso:bo")));
        let rosters = staffed([cluster]);
        let row = staff_row(&rosters[0]);
        let [party] = &row.parties[..] else { panic!("not one party: {row:?}") };
        let own = |at: usize| {
            let exception = party.exceptions.iter().find(|(own, _)| *own == at);
            let personal = exception.map_or(&party.usual, |(_, personal)| personal);
            let privilege = personal.privilege.as_deref().unwrap_or(&row.privilege);
            (&*party.names[at].name, &*privilege.level, matches!(personal.last_use, SignIn::On(_)))
        };
        let expected = [("ana", "read", true), ("bo", "admin", false), ("cy", "read", false)];
        assert_eq!([0, 1, 2].map(own), expected);
        let steps: Vec<_> = party.way.links.iter().map(|link| &*link.step).collect();
        assert_eq!(steps, ["is a member of", "is assigned"]);
    }

    #[test]
    fn the_people_behind_a_role_are_stored_once_and_load_for_every_cluster() {
        let share = |rosters: &mut [Roster]| {
            let mut pool = NamePool::default();
            for roster in rosters {
                pool.share(roster);
            }
        };
        let mut rosters = staffed([api("one"), api("two")]);
        share(&mut rosters);
        let stored = serde_json::to_string(&rosters).unwrap();
        assert_eq!(stored.matches(r#""ana""#).count(), 1);
        let mut loaded: Vec<Roster> = serde_json::from_str(&stored).unwrap();
        share(&mut loaded);
        assert_eq!(names(staff_row(&loaded[1])), ["ana", "bo", "cy"]);
    }
}
