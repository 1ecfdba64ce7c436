//! Chooses the roles with which a principal may try to get into one cluster, and follows each.

use std::cmp::Reverse;

use itertools::Itertools;

use super::mapping::{self, MappingCheck};
use super::{credentials, permission};
use crate::access::entrants::ANONYMOUS;
use crate::access::graph::{Assumer, AssumerKind};
use crate::access::listing::{AccessRow, Level};
use crate::access::near_mapping::NearMapping;
use crate::access::template::for_person;
use crate::access::who::diagnosis::{Diagnosis, Fault, Stage};
use crate::access::who::of_principal::{Picked, PrincipalSearch};
use crate::access::who::username;
use crate::access::{Decision, Effective, Identity, Routes};
use crate::model::{Person, Principal};

struct Attempts<'a> {
    search: &'a PrincipalSearch<'a>,
    picked: &'a Picked,
    level: &'a Level,
    routes: Routes<'a>,
    near: Vec<NearMapping<'a>>,
}

/// Returns at least one diagnosis. What is broken comes first, and then what gets furthest.
pub(in crate::access::who) fn all(
    search: &PrincipalSearch<'_>,
    picked: &Picked,
    level: &Level,
    routes: Routes<'_>,
) -> Vec<Diagnosis> {
    let near = NearMapping::all(routes.cluster, routes.access);
    let attempts = Attempts { search, picked, level, routes, near };
    let rows = picked.all().filter(|row| row.visit.is_none());
    let rows = rows.sorted_by_key(|row| !row.works).unique_by(|row| row.identity.normalized());
    let mut all: Vec<_> = rows.filter_map(|row| attempts.with_row(row)).collect();
    for role in attempts.nearly_mapped().into_iter().chain(attempts.named_without_row()) {
        if !all.iter().any(|it| it.role.as_ref().is_some_and(|own| own.key() == role.key())) {
            all.extend(attempts.without_row(role));
        }
    }
    if all.is_empty() && search.query.text.starts_with("system:node:") {
        all.extend(attempts.refused_nodes());
    }
    if all.is_empty() {
        all.push(attempts.without_role());
    }
    all.sort_by_key(|it| Reverse((it.is_broken(), it.passes(), it.steps.len())));
    all
}

/// Chooses whom to follow among those who are behind a role. A group stands for its members.
fn best<'r>(assumers: impl Iterator<Item = &'r Assumer>) -> Option<&'r Assumer> {
    assumers.min_by_key(|it| (it.kind != AssumerKind::Group, Reverse(it.can_assume)))
}

/// Returns the name of the session, if the assumer is a person who is assigned this very role.
fn session_of<'r>(assumer: &'r Assumer, role: &Principal) -> Option<&'r str> {
    let is_direct = assumer.kind == AssumerKind::Person && assumer.role().key() == role.key();
    is_direct.then_some(&assumer.name)
}

impl<'a> Attempts<'a> {
    fn start(&self, role: Option<&Principal>) -> Diagnosis {
        let role = role.map(|role| self.routes.graph.trust.true_arn(role.clone()));
        Diagnosis::new(&self.routes.cluster.arn, role)
    }

    fn with_row(&self, row: &AccessRow) -> Option<Diagnosis> {
        let query = self.search.query;
        let Identity::Iam(role) = &row.identity else { return self.outside_iam(row) };
        let mut diagnosis = self.start(Some(role));
        let mut session = username::session(query, row);
        if row.is_assumed {
            let assumer = best(row.assumers())?;
            session = session_of(assumer, role);
            if row.is_only_assigned() || self.picked.rows.iter().any(|it| it.is_of(role)) {
                credentials::through(&mut diagnosis, assumer, role);
            } else {
                diagnosis.doubt(Stage::Role, row.reasons.first()?);
            }
        } else if let Some(person) = username::person(query, row) {
            credentials::through(&mut diagnosis, person, role);
        } else if !credentials::own(&mut diagnosis, role, self.has_signed_in(row), self.routes) {
            return Some(diagnosis);
        }
        let is_by_username = !row.is_assumed && !query.names_identity(&row.identity);
        let username = is_by_username.then_some(&*query.text);
        self.sign_in(&mut diagnosis, role, session, username);
        Some(diagnosis)
    }

    /// Whether the query shows that someone has the role's credentials.
    fn has_signed_in(&self, row: &AccessRow) -> bool {
        let query = self.search.query;
        !query.names_identity(&row.identity) || query.is_session()
    }

    fn outside_iam(&self, row: &AccessRow) -> Option<Diagnosis> {
        let effective = row.effective.as_ref()?;
        let mut diagnosis = self.start(None);
        let reason = format!("{}: {}", row.identity.short(), row.reasons.join("; "));
        match row.identity {
            // It is only a guess that the name is that of a role in the account.
            Identity::Account(_) => return None,
            _ if row.works => diagnosis.pass(Stage::Mapping, reason),
            _ => {
                diagnosis.fail(Stage::Mapping, Fault::NoCredentials, reason);
                return Some(diagnosis);
            }
        }
        let doubt = (row.kind() == AssumerKind::OidcUser)
            .then_some("its groups, which only the OIDC provider knows, may allow it");
        permission::check(&mut diagnosis, effective, self.level, doubt, self.routes);
        Some(diagnosis)
    }

    /// Lists the roles in the principal's reach for which a mapping was written that does not work.
    fn nearly_mapped(&self) -> Vec<&'a Principal> {
        let (reach, cluster) = (&self.search.reach, self.routes.cluster);
        let meant = |near: &NearMapping<'_>| -> Vec<_> {
            let accounts = near.account().map_or(reach.range(..), |id| reach.range(id..=id));
            accounts.flat_map(|(_, roles)| roles).filter(|it| near.is_for(it, cluster)).collect()
        };
        self.near.iter().flat_map(meant).collect()
    }

    /// Returns the role or user that the query names, if it has no row of its own. Many accounts
    /// may have a role of one name, so this takes the one that gets in, or else the one in the
    /// cluster's account.
    fn named_without_row(&self) -> Option<&'a Principal> {
        let named = &self.search.named;
        let everyone = || named.values().flatten();
        let is_own = |row: &AccessRow| {
            !row.is_assumed && row.visit.is_none() && row.identity.iam().is_some()
        };
        if self.search.query.arn.is_some() || self.search.query.is_pattern() {
            return self.search.query.arn.as_ref();
        } else if self.picked.all().any(is_own) {
            return None;
        }
        let callers = self.picked.rows.iter().flat_map(AccessRow::assumers);
        let caller = callers.filter_map(Assumer::principal).find_map(|caller| {
            named.get(&caller.account)?.iter().find(|it| it.key() == caller.key())
        });
        let local = || named.get(&self.routes.cluster.arn.account)?.iter().exactly_one().ok();
        caller.or_else(local).or_else(|| everyone().exactly_one().ok())
    }

    fn without_row(&self, role: &Principal) -> Option<Diagnosis> {
        let (query, graph) = (self.search.query, self.routes.graph);
        let mut diagnosis = self.start(Some(role));
        let session = query.session_name();
        let needs_people =
            !query.matches(role) || (session.is_some() && role.permission_set().is_some());
        let behind =
            if needs_people { graph.assumers(&self.routes.behind(role)) } else { Vec::new() };
        if !query.matches(role) {
            let named: Vec<_> = behind.iter().flat_map(|it| self.search.among(it, 1)).collect();
            credentials::through(&mut diagnosis, best(named.iter().map(|it| &**it))?, role);
        } else if let Some(person) = behind
            .iter()
            .find(|it| session.is_some_and(|session| username::has_session(it, session)))
        {
            credentials::through(&mut diagnosis, person, role);
        } else if !credentials::own(&mut diagnosis, role, query.is_session(), self.routes) {
            diagnosis.nearest_miss = mapping::nearest_miss(role, self.routes);
            return Some(diagnosis);
        }
        self.sign_in(&mut diagnosis, role, None, None);
        Some(diagnosis)
    }

    /// Follows each role of the cluster's managed nodes that cannot join.
    fn refused_nodes(&self) -> impl Iterator<Item = Diagnosis> {
        let uses = self.routes.access.node_uses.values().filter_map(|uses| uses.first());
        let all = uses.map(|used| {
            let mut diagnosis = self.start(Some(&used.role));
            if credentials::own(&mut diagnosis, &used.role, true, self.routes) {
                self.sign_in(&mut diagnosis, &used.role, None, None);
            }
            diagnosis
        });
        all.filter(|diagnosis| diagnosis.fault.is_some())
    }

    /// Adds the steps that the cluster decides. `session` and `username` are given if known.
    fn sign_in(
        &self,
        diagnosis: &mut Diagnosis,
        role: &Principal,
        session: Option<&str>,
        username: Option<&str>,
    ) {
        let is_host = |row: &&AccessRow| row.works && row.is_assumed && row.visit.is_none();
        let host = self.picked.rows.iter().find(is_host).and_then(|row| row.identity.iam());
        let host = host.filter(|_| self.search.query.matches(role));
        let check = MappingCheck { role, host, near: &self.near, routes: self.routes };
        let Some(whole) = check.run(diagnosis) else { return };
        // A node's grant is recognised by its variables, so they stay.
        let (session, username) =
            if whole.grant.is_for_nodes() { (None, None) } else { (session, username) };
        let mut grant = whole.grant.clone();
        if let Some(session) = session {
            grant.username = for_person(&grant.username, session);
            grant.groups = grant.groups.iter().map(|group| for_person(group, session)).collect();
        }
        grant.username = username.map_or(grant.username, str::to_owned);
        let own = Effective::new(role, whole.via, grant, self.routes.access.rbac.as_ref());
        let is_guess = diagnosis.steps.last().is_some_and(|step| step.passes != Decision::Yes);
        let doubt = is_guess.then_some("its mapping was not read, and may allow it");
        permission::check(diagnosis, &own, self.level, doubt, self.routes);
    }

    /// Explains a name for which the cluster has nothing, and that is not one role or user.
    fn without_role(&self) -> Diagnosis {
        let (query, access) = (self.search.query, self.routes.access);
        let mut diagnosis = self.start(None);
        let sources = mapping::sources(access.mode);
        let (mut stage, mut fault) = (Stage::Mapping, Fault::NoWayIn);
        let mut reason = format!("no {sources} admits it");
        if let [Person { name, status }] = self.search.people[..] {
            credentials::person(&mut diagnosis, name, *status);
            (stage, fault) = (Stage::Role, Fault::Unassigned(self.permission_sets()));
            reason = format!("no {sources} admits a role that {name} is assigned or can assume");
            let local = self.search.reach.get(&self.routes.cluster.arn.account);
            let mut roles = local.into_iter().flatten();
            diagnosis.nearest_miss = roles.find_map(|it| mapping::nearest_miss(it, self.routes));
        } else if query.text == ANONYMOUS {
            diagnosis.fail(Stage::Role, Fault::NoCredentials, "the request had no credentials");
            return diagnosis;
        } else if username::is_of_kubernetes(&query.text) {
            let reason = "a service account, or a user of Kubernetes or EKS itself, needs no \
                          mapping, and its bindings are not checked; ask `kubectl auth can-i --as`";
            diagnosis.doubt(Stage::Binding, reason);
            return diagnosis;
        } else if query.is_username() {
            reason = format!("no {sources} gives this username");
        }
        let by_account =
            self.picked.rows.iter().any(|it| matches!(it.identity, Identity::Account(_)));
        let doubt = by_account.then_some("it may be in an account that mapAccounts admits");
        match (access.complete(), doubt.or(self.picked.doubt)) {
            (Err(_), _) => diagnosis.doubt(stage, mapping::UNREAD),
            (Ok(()), Some(doubt)) => diagnosis.doubt(stage, format!("{reason}, but {doubt}")),
            (Ok(()), None) => diagnosis.fail(stage, fault, reason),
        }
        diagnosis
    }

    /// Names each permission set whose role the cluster maps, with its account.
    fn permission_sets(&self) -> Vec<String> {
        let roles = self.routes.access.working().map(|(who, _)| &who.principal);
        roles.filter_map(|it| Some(format!("{} in {}", it.permission_set()?, it.account))).collect()
    }
}
