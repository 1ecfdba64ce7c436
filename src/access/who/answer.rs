//! Answers a question about the selected clusters.

use std::collections::BTreeMap;

use super::{NoAccess, NotCovered, PrincipalQuery, Question, blind_spots};
use crate::access::listing::{self, AccessRow, Action};
use crate::access::trust::{Assumer, AssumerKind, Callers, TrustIndex};
use crate::access::{
    Access, Admin, ClusterAnalysis, Decision, Escalation, LastUse, Purpose, Routes,
};
use crate::model::{Cluster, ClusterArn, Gap, Labels, Principal, PrincipalKey, Selected, Snapshot};

#[derive(Debug)]
pub(crate) struct Answer {
    pub as_of: jiff::Timestamp,
    pub access: Vec<AccessRow>,
    /// The rows that match only indirectly, or only possibly. Each row's first reason says how.
    pub indirect: Vec<AccessRow>,
    /// The clusters in which the principal that was asked about lacks the access.
    pub no_access: Vec<NoAccess>,
    /// Access that this answer cannot show.
    pub not_covered: Vec<NotCovered>,
    pub gaps: Vec<Gap>,
    /// The labels of each selected cluster.
    pub labels: BTreeMap<ClusterArn, Labels>,
    /// Whether anyone has the name that was asked for.
    pub is_name_known: bool,
    /// The name that was asked for, if nobody has it and it was matched as part of a name instead.
    pub part_of_name: Option<String>,
}

/// Answers the question. A name is matched as part of other names only if nobody has the whole
/// name, so that asking for `Dev` does not also list `DevOps`.
pub(crate) fn answer(question: &Question, selected: &Selected<'_>, fleet: &Snapshot) -> Answer {
    let trust = &TrustIndex::new(fleet);
    let exact = answer_exactly(question, selected, trust);
    let Some(part) = question
        .principal
        .as_ref()
        .filter(|_| !exact.is_name_known)
        .and_then(PrincipalQuery::as_part)
    else {
        return exact;
    };
    let part_of_name = Some(part.text.clone());
    let wider =
        answer_exactly(&Question { principal: Some(part), ..question.clone() }, selected, trust);
    if wider.is_name_known { Answer { part_of_name, ..wider } } else { exact }
}

pub(crate) fn answer_exactly(
    question: &Question,
    selected: &Selected<'_>,
    trust: &TrustIndex<'_>,
) -> Answer {
    let fleet = trust.fleet;
    let query = question.principal.as_ref();
    let callers = query.map(|query| query.callers(trust)).unwrap_or_default();
    let reach = query.map(|query| query.reach(&callers, trust)).unwrap_or_default();
    let answer = Answer {
        as_of: fleet.taken_at,
        access: Vec::new(),
        indirect: Vec::new(),
        no_access: Vec::new(),
        not_covered: blind_spots::everywhere(question, selected, fleet),
        gaps: Vec::new(),
        labels: selected
            .clusters
            .iter()
            .map(|cluster| (cluster.arn.clone(), Labels::of(cluster, fleet)))
            .collect(),
        is_name_known: !reach.is_empty(),
        part_of_name: None,
    };
    let mut search = Search {
        question,
        trust,
        callers,
        reach,
        assumers: BTreeMap::new(),
        answer,
        unknown: Vec::new(),
    };
    for cluster in &selected.clusters {
        search.add(cluster);
    }
    let Search { mut answer, unknown, .. } = search;
    answer.not_covered.extend(blind_spots::unknown_assumers(&unknown));
    answer.gaps.extend(selected.gaps.iter().cloned());
    answer
}

struct Search<'a> {
    question: &'a Question,
    trust: &'a TrustIndex<'a>,
    /// See [`PrincipalQuery::callers`].
    callers: Vec<Principal>,
    /// See [`PrincipalQuery::reach`].
    reach: Vec<Principal>,
    /// Who is behind each role. Most roles are mapped in several clusters.
    assumers: BTreeMap<PrincipalKey, Vec<Assumer>>,
    answer: Answer,
    /// The mapped roles' unknown assumers, any of which may be the principal that was asked about.
    unknown: Vec<Assumer>,
}

impl Search<'_> {
    fn add(&mut self, cluster: &Cluster) {
        let query = self.question.principal.as_ref();
        let Ok(analysis) = ClusterAnalysis::new(cluster, self.trust) else {
            self.answer.gaps.extend(cluster.gaps());
            self.answer.no_access.extend(query.map(|_| NoAccess::undescribed(&cluster.arn)));
            return;
        };
        self.answer.gaps.extend(analysis.gaps());
        let access = analysis.access();
        let routes = analysis.routes();
        let mut rows = analysis.rows().to_vec();
        for row in &mut rows {
            self.add_assumers(row, routes);
        }
        if let Some(caller) = query.and_then(|query| query.arn.as_ref()) {
            listing::narrow_accounts_to(caller, &mut rows, routes);
        }
        self.answer.not_covered.extend(blind_spots::in_cluster(
            self.question,
            cluster,
            access,
            &rows,
        ));
        let mut indirect = Vec::new();
        if let Some(query) = query {
            (rows, indirect) = self.of_principal(query, cluster, access, &rows);
        }
        if self.question.admins_only {
            indirect.retain(|row| row.escalation.decision() != Decision::No);
            indirect.extend(self.keep_admins(cluster, &mut rows));
        }
        if let Some(action) = &self.question.can {
            indirect.retain_mut(|row| {
                decide(action, row, access) != Decision::No || detour(action, row, routes).is_some()
            });
            for mut row in rows.extract_if(.., |row| decide(action, row, access) == Decision::No) {
                if let Some(detour) = detour(action, &row, routes) {
                    row.reasons.insert(0, detour);
                    indirect.push(row);
                } else if query.is_some() {
                    self.answer.no_access.push(NoAccess::denied(action, &row));
                }
            }
        }
        self.answer.access.extend(rows);
        self.answer.indirect.extend(indirect);
    }

    fn add_assumers(&mut self, row: &mut AccessRow, routes: Routes<'_>) {
        let Some(role) = row.identity.as_ref().filter(|_| row.works) else { return };
        let known = self.assumers.entry(role.key());
        let assumers = known.or_insert_with(|| self.trust.assumers(&routes.behind(role)));
        row.set_assumers(assumers, routes.cluster.sign_in_log());
    }

    /// Picks the rows of the queried principal. The first list has its own rows and those of roles
    /// that it can assume. The second has the roles that it may be able to assume.
    fn of_principal(
        &mut self,
        query: &PrincipalQuery,
        cluster: &Cluster,
        access: &Access,
        all: &[AccessRow],
    ) -> (Vec<AccessRow>, Vec<AccessRow>) {
        let trust = self.trust;
        let mut rows = Vec::new();
        let mut possible = Vec::new();
        let known_unknowns = self.unknown.len();
        for row in all {
            // A name may be that of any role in an account that `mapAccounts` admits.
            if row.identity.as_ref().is_none_or(|own| query.matches(own)) {
                self.answer.is_name_known |= row.identity.is_some();
                rows.push(row.clone());
                continue;
            }
            let behind = |assumable_by| AccessRow { assumable_by, is_assumed: true, ..row.clone() };
            let mut named = Vec::new();
            for (assumer, last_use) in &row.assumable_by {
                let own =
                    query.among(assumer, &self.callers, trust).map(|found| (found, *last_use));
                named.extend(own.filter(|found| !named.contains(found)));
            }
            if !named.is_empty() {
                self.answer.is_name_known = true;
                let mut row = behind(named);
                if row.is_only_assigned() {
                    row.reasons
                        .insert(0, "regains this access if enabled in Identity Center".to_owned());
                    possible.push(row);
                } else {
                    rows.push(row);
                }
            } else if let Some((reason, assumer)) = self.may_assume(row, trust) {
                let mut row = behind(vec![(assumer.clone(), LastUse::Unknown)]);
                row.reasons.insert(0, reason);
                possible.push(row);
            } else {
                // Only people can assume an Identity Center role, so it hides no IAM role or user.
                let may_hide = |assumer: &&Assumer| {
                    let is_iam = query.arn.is_some()
                        || self.callers.iter().any(|caller| query.matches(caller));
                    assumer.kind == AssumerKind::Unknown
                        && !(is_iam && assumer.role.is_of_identity_center())
                };
                let hiding: Vec<_> = row.assumers().filter(may_hide).cloned().collect();
                self.unknown.extend(hiding);
            }
        }
        if rows.is_empty() {
            let doubt = match (
                possible.iter().all(AccessRow::is_only_assigned),
                self.unknown.len() == known_unknowns,
            ) {
                (false, _) => Some("it may be able to assume a mapped role"),
                (_, false) => Some("it is not known who is behind every mapped role"),
                _ => None,
            };
            let people = all
                .iter()
                .flat_map(AccessRow::assumers)
                .filter(|assumer| assumer.kind == AssumerKind::Person);
            let people: Vec<_> = people.map(|assumer| assumer.name.as_str()).collect();
            self.answer.no_access.push(NoAccess::explain(
                query,
                &cluster.arn,
                access,
                doubt,
                &people,
            ));
        }
        (rows, possible)
    }

    /// Finds a trustee of the row's role that admits one of the callers without naming it, such as
    /// a whole account. Returns the reason to show, and that assumer.
    fn may_assume<'r>(
        &self,
        row: &'r AccessRow,
        trust: &TrustIndex<'_>,
    ) -> Option<(String, &'r Assumer)> {
        row.assumers().find_map(|assumer| {
            let trustee = assumer.trustee.as_ref()?;
            let Callers::Iam { account, .. } = trustee.callers else { return None };
            let admitted =
                |caller: &&Principal| trust.limited_to(trustee, *caller, &assumer.role).is_some();
            let others =
                self.reach.iter().filter(|caller| account.is_none_or(|id| id == caller.account));
            let caller =
                others.filter(|caller| caller.key() != assumer.role.key()).find(admitted)?;
            Some((
                format!(
                    "{} of account {} may be able to assume {}, depending on IAM policies that \
                     are not read",
                    caller.short(),
                    caller.account,
                    assumer.role.short()
                ),
                assumer,
            ))
        })
    }

    /// Keeps only the admins in `rows`. Returns the removed rows that have a route to admin.
    fn keep_admins(&mut self, cluster: &Cluster, rows: &mut Vec<AccessRow>) -> Vec<AccessRow> {
        // AWS does not publish the permissions of its own components, so their routes are always
        // unknown and are not worth reporting.
        let is_unsure = |row: &&AccessRow| {
            row.escalation.decision() == Decision::Unknown
                && (row.admin == Admin::Unknown || row.purpose == Purpose::People)
        };
        let unsure: Vec<_> =
            rows.iter().filter(is_unsure).map(|row| row.principal.as_str()).collect();
        if !unsure.is_empty() {
            let what = format!(
                "Unread RBAC or an unknown grant may make these admin: {}.",
                unsure.join(", ")
            );
            self.answer.not_covered.push(NotCovered { cluster: Some(cluster.arn.clone()), what });
        }
        let others = rows.extract_if(.., |row| row.admin != Admin::Yes);
        others.filter(|row| row.escalation.route().is_some()).collect()
    }
}

/// Decides whether the row allows the action, and records the answer and its reasons in the row.
fn decide(action: &Action, row: &mut AccessRow, access: &Access) -> Decision {
    let verdict =
        row.effective.as_ref().map(|effective| action.verdict(effective, access.rbac.as_ref()));
    let decision = verdict.as_ref().map_or(Decision::No, |verdict| verdict.decision);
    // A row from the log may have access policies too.
    let decision =
        if row.admin == Admin::Unknown { decision.max(Decision::Unknown) } else { decision };
    row.reasons.extend(verdict.into_iter().flat_map(|verdict| verdict.reasons));
    *row.can.insert(decision)
}

/// Describes how a principal that is not allowed the request can still get its result.
fn detour(action: &Action, row: &AccessRow, routes: Routes<'_>) -> Option<String> {
    let effective = row.effective.as_ref()?;
    let as_admin = || {
        matches!(row.escalation, Escalation::Route(_))
            .then(|| format!("can {action} once it is admin"))
    };
    let as_other = || Some(format!("can {}, and then {action}", action.route(effective, routes)?));
    action.workaround(effective).or_else(as_admin).or_else(as_other)
}
