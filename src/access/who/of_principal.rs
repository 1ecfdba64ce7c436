//! Picks the rows of the principal that `--principal` names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::PrincipalQuery;
use super::username::{self, Holder};
use crate::access::entrants::through_account;
use crate::access::graph::{Assumer, AssumerKind, Limit, LimitKind};
use crate::access::listing::AccessRow;
use crate::access::trust::Callers;
use crate::access::{Decision, Entrance, Entrant, Graph, Identity, LastUse, Routes};
use crate::model::{AccountId, Person, Principal};

type ByAccount = BTreeMap<AccountId, Vec<Principal>>;

pub(super) struct PrincipalSearch<'a> {
    pub query: &'a PrincipalQuery,
    graph: &'a Graph<'a>,
    /// The roles and users that the query names.
    pub named: ByAccount,
    /// See [`PrincipalQuery::reach`].
    pub reach: ByAccount,
    /// The people that the query names.
    pub people: Vec<&'a Person>,
    /// Whether anyone has the name that was asked for, other than as a username.
    pub is_name_known: bool,
    pub is_username_known: bool,
    /// The mapped roles' unknown assumers, any of which may be the principal.
    pub unknown: Vec<Arc<Assumer>>,
}

/// The principal's access to one cluster.
#[derive(Default)]
pub(super) struct Picked {
    /// Its own rows, and those of the roles that it can assume.
    pub rows: Vec<AccessRow>,
    /// The roles that it may be able to assume.
    pub possible: Vec<AccessRow>,
    /// How the principal might get in, if none of its rows lets it.
    pub doubt: Option<&'static str>,
}

impl Picked {
    pub(super) fn all(&self) -> impl Iterator<Item = &AccessRow> + Clone {
        self.rows.iter().chain(&self.possible)
    }
}

fn by_account(principals: Vec<Principal>) -> ByAccount {
    let mut all = ByAccount::new();
    for principal in principals {
        all.entry(principal.account).or_default().push(principal);
    }
    all
}

/// Lists the principals that are in the account of an assumer that is a set of IAM callers.
fn candidates<'p>(
    all: &'p ByAccount,
    set: &Assumer,
) -> impl Iterator<Item = &'p Principal> + use<'p> {
    let accounts = match set.trustee().map(|trustee| &trustee.callers) {
        Some(Callers::Iam { account: Some(id), .. }) => Some(all.range(*id..=*id)),
        Some(Callers::Iam { account: None, .. }) => Some(all.range(..)),
        _ => None,
    };
    accounts.into_iter().flatten().flat_map(|(_, principals)| principals)
}

impl<'a> PrincipalSearch<'a> {
    pub(super) fn new(query: &'a PrincipalQuery, graph: &'a Graph<'a>) -> Self {
        let mut named = query.callers(graph);
        let reach = by_account(query.reach(&named, graph));
        named.retain(|caller| query.matches(caller));
        let people = query.people(graph);
        Self {
            query,
            graph,
            is_name_known: !reach.is_empty() || !people.is_empty(),
            is_username_known: false,
            named: by_account(named),
            reach,
            people,
            unknown: Vec::new(),
        }
    }

    pub(super) fn pick(&mut self, mut all: Vec<AccessRow>, routes: Routes<'_>) -> Picked {
        self.narrow_accounts(&mut all, routes);
        let mut picked = Picked::default();
        let known_unknowns = self.unknown.len();
        let mut holders = username::holders(self.query, &all);
        for (position, row) in all.iter().enumerate() {
            let is_added = self.add(row, &mut picked);
            let Some(holder) = holders.remove(&position).filter(|_| !is_added) else { continue };
            self.is_username_known = true;
            let mut row = username::for_session(self.query, row);
            if holder == Holder::Possible {
                let reason = format!("has the username {} in a session so named", self.query.text);
                row.reasons.insert(0, reason);
                picked.possible.push(row);
            } else {
                picked.rows.push(row);
            }
        }
        if picked.rows.iter().any(|row| row.works) {
            return picked;
        }
        let is_iam = self.is_iam();
        let may_be_named = |entrant: &Entrant| {
            entrant.via == Entrance::PossiblyOidc && self.query.names_identity(&entrant.identity)
        };
        let may_hide_it = |limit: &Limit| match limit.kind {
            LimitKind::PoliciesUnread(id) => self.may_have_role_in(id),
            _ => false,
        };
        picked.doubt = if !picked.possible.iter().all(AccessRow::is_only_assigned) {
            Some("it may be able to assume a mapped role")
        } else if self.unknown.len() > known_unknowns {
            Some("it is not known who is behind every mapped role")
        } else if !is_iam && all.iter().any(|row| row.kind() == AssumerKind::OidcGroup) {
            Some("it may be in a group of the cluster's OIDC provider")
        } else if routes.limits().any(may_hide_it) {
            Some("IAM policies that were not read may let it in")
        } else if routes.entrants().iter().any(may_be_named) {
            Some("RBAC binds that name, and the cluster's OIDC providers were not read")
        } else {
            None
        };
        picked
    }

    pub(super) fn is_iam(&self) -> bool {
        self.query.arn.is_some() || !self.named.is_empty()
    }

    /// Whether the principal may act as a role or user of this account. The roles of a person are
    /// not all known if the policies that make them matter are not.
    pub(super) fn may_have_role_in(&self, account: AccountId) -> bool {
        self.reach.contains_key(&account) || !(self.is_iam() || self.query.is_username())
    }

    /// If the query is an ARN, replaces the rows for whole accounts by what `mapAccounts` gives it.
    fn narrow_accounts(&self, rows: &mut Vec<AccessRow>, routes: Routes<'_>) {
        let Some(caller) = &self.query.arn else { return };
        let is_listed = routes.access.get(&caller.key()).is_some()
            || rows.iter().any(|row| row.works && row.visit.is_none() && row.is_of(caller));
        let may_admit = !is_listed && !routes.access.is_out_of_reach(caller);
        rows.retain_mut(|row| {
            let Identity::Account(anyone) = &row.identity else { return true };
            let admits = may_admit && anyone.account == caller.account;
            let own = through_account(caller, routes.cluster, routes.access);
            if let Some(own) = own.filter(|_| admits && row.visit.is_none()) {
                *row = AccessRow::new(own, routes);
            }
            admits
        });
    }

    /// Returns false if the row has nothing to do with the name.
    fn add(&mut self, row: &AccessRow, picked: &mut Picked) -> bool {
        // A name may be that of any role in an account that `mapAccounts` admits.
        let is_account = matches!(row.identity, Identity::Account(_)) && !self.query.is_username();
        if is_account || self.query.names_identity(&row.identity) {
            self.is_name_known |= !is_account;
            picked.rows.push(username::for_session(self.query, row));
            return true;
        }
        if self.query.is_username() {
            return false;
        }
        let behind = |assumable_by: Vec<(Arc<Assumer>, LastUse)>| {
            let one = assumable_by.iter().map(|(assumer, _)| assumer).unique_by(|it| &it.name);
            let mut row = one.exactly_one().map_or(row, |person| row.as_used_by(person)).clone();
            (row.assumable_by, row.is_assumed) = (assumable_by, true);
            row
        };
        let mut named = Vec::new();
        let mut sets = BTreeSet::new();
        for (assumer, last_use) in &row.assumable_by {
            // Hundreds of roles may have one pattern. Its callers are listed for the nearest of
            // those roles, and one caller is enough to name each of the others.
            let is_repeat = assumer
                .trustee()
                .is_some_and(|trustee| !sets.insert((trustee, assumer.role().account)));
            let found = self.among(assumer, if is_repeat { 1 } else { usize::MAX });
            named.extend(found.into_iter().map(|found| (found, *last_use)));
        }
        let named: Vec<_> = (named.into_iter())
            .unique_by(|(it, _)| {
                let group = it.group().map(str::to_owned);
                (it.label(), it.role().to_string(), group, it.own_conditions.clone())
            })
            .collect();
        if !named.is_empty() {
            self.is_name_known = true;
            let mut row = behind(named);
            if row.is_only_assigned() {
                let why = if row.assumers().any(|it| it.kind == AssumerKind::Person) {
                    "regains this access if enabled in Identity Center"
                } else {
                    "is named for this role, but cannot assume it"
                };
                row.reasons.insert(0, why.to_owned());
                picked.possible.push(row);
            } else {
                picked.rows.push(row);
            }
        } else if let Some((reason, assumer)) = self.may_assume(row) {
            let mut row = behind(vec![(assumer, LastUse::Unknown)]);
            row.reasons.insert(0, reason);
            picked.possible.push(row);
        } else {
            // Only people can assume an Identity Center role, so it hides no IAM role or user.
            let is_iam = self.is_iam();
            let hiding = row.assumable_by.iter().map(|(assumer, _)| assumer).filter(|assumer| {
                assumer.kind == AssumerKind::Unknown
                    && !(is_iam && assumer.role().is_of_identity_center())
            });
            self.unknown.extend(hiding.cloned());
            return false;
        }
        true
    }

    /// Returns the assumer if the query names it. If the assumer is a set of callers, returns up to
    /// `most` of the queried ones that it names by a pattern, or that it certainly admits.
    pub(super) fn among(&self, assumer: &Arc<Assumer>, most: usize) -> Vec<Arc<Assumer>> {
        let (query, graph) = (self.query, self.graph);
        if query.names(assumer, graph) {
            let subject = assumer.trustee().and_then(|trustee| query.as_subject_of(trustee));
            let one = subject.filter(|_| assumer.can_assume != Decision::Yes);
            let one = one.and_then(|subject| graph.narrowed(assumer, subject));
            let one = one.filter(|one| one.can_assume == Decision::Yes);
            return vec![one.map_or_else(|| Arc::clone(assumer), Arc::new)];
        }
        if matches!(assumer.kind, AssumerKind::Role | AssumerKind::User) {
            return Vec::new();
        }
        let others = candidates(&self.named, assumer).filter(|it| *it != assumer.role());
        let admitted = others.filter_map(|caller| graph.narrowed(assumer, caller));
        let is_pattern = assumer.kind == AssumerKind::Pattern;
        let named = admitted.filter(|one| is_pattern || one.can_assume == Decision::Yes);
        named.take(most).map(Arc::new).collect()
    }

    /// Finds a trustee of the row's role that admits a role in reach without naming it, such as a
    /// whole account whose policies were not read. Returns the reason to show, and that assumer.
    fn may_assume(&self, row: &AccessRow) -> Option<(String, Arc<Assumer>)> {
        row.assumable_by.iter().find_map(|(assumer, _)| {
            let mut others = candidates(&self.reach, assumer).filter(|it| *it != assumer.role());
            let (caller, one) =
                others.find_map(|caller| Some((caller, self.graph.narrowed(assumer, caller)?)))?;
            let why = if self.graph.policies.has_read(caller.account) {
                one.conditions().iter().map(|condition| format!(", {condition}")).join("")
            } else {
                ". Its IAM policies were not read".to_owned()
            };
            let reason = format!(
                "{} of account {} may be able to assume {}{why}",
                caller.short(),
                caller.account,
                assumer.role().short()
            );
            Some((reason, Arc::clone(assumer)))
        })
    }
}
