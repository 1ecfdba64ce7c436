//! Answers a question about the selected clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::of_principal::PrincipalSearch;
use super::{NoAccess, NotCovered, PrincipalQuery, Question, blind_spots};
use crate::access::graph::{Assumer, AssumerKind};
use crate::access::listing::{AccessRow, Action};
use crate::access::{
    Access, Admin, ClusterAnalysis, Decision, Entrance, Escalation, Graph, Routes,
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
    let graph = &Graph::new(fleet);
    let exact = answer_exactly(question, selected, graph);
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
        answer_exactly(&Question { principal: Some(part), ..question.clone() }, selected, graph);
    if wider.is_name_known { Answer { part_of_name, ..wider } } else { exact }
}

pub(crate) fn answer_exactly(
    question: &Question,
    selected: &Selected<'_>,
    graph: &Graph<'_>,
) -> Answer {
    let fleet = graph.fleet;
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
        is_name_known: false,
        part_of_name: None,
    };
    let principal = question.principal.as_ref().map(|query| PrincipalSearch::new(query, graph));
    let (assumers, administrators) = Default::default();
    let mut search = Search { question, graph, principal, assumers, administrators, answer };
    for cluster in &selected.clusters {
        search.add(cluster);
    }
    let Search { mut answer, principal, .. } = search;
    if let Some(principal) = principal {
        answer.is_name_known = principal.is_name_known;
        answer.not_covered.extend(blind_spots::unknown_assumers(&principal.unknown));
    }
    answer.gaps.extend(selected.gaps.iter().cloned());
    answer
}

struct Search<'a> {
    question: &'a Question,
    graph: &'a Graph<'a>,
    principal: Option<PrincipalSearch<'a>>,
    /// Who is behind each role. Most roles are mapped in several clusters.
    assumers: BTreeMap<PrincipalKey, Vec<Arc<Assumer>>>,
    /// The same for each group of an account's administrators.
    administrators: BTreeMap<Vec<Principal>, Vec<Arc<Assumer>>>,
    answer: Answer,
}

impl Search<'_> {
    fn add(&mut self, cluster: &Cluster) {
        let has_query = self.principal.is_some();
        let Ok(analysis) = ClusterAnalysis::new(cluster, self.graph) else {
            self.answer.gaps.extend(cluster.gaps());
            self.answer.no_access.extend(has_query.then(|| NoAccess::undescribed(&cluster.arn)));
            return;
        };
        self.answer.gaps.extend(analysis.gaps());
        self.answer.not_covered.extend(blind_spots::in_cluster(self.question, &analysis));
        let access = analysis.access();
        let routes = analysis.routes();
        let listed = analysis.rows().iter().filter(|row| row.via != Entrance::PossiblyOidc);
        let mut rows: Vec<_> = listed.cloned().collect();
        for row in &mut rows {
            self.add_assumers(row, routes);
        }
        let mut indirect = Vec::new();
        if let Some(principal) = &mut self.principal {
            let found = principal.pick(rows, routes);
            self.answer.no_access.extend(found.no_access);
            (rows, indirect) = (found.rows, found.possible);
        }
        indirect.extend(rows.extract_if(.., |row| row.visit.is_some()));
        if self.question.admins_only {
            self.answer.not_covered.extend(blind_spots::possible_admins(&rows, &indirect));
            indirect.retain(|row| match row.escalation.decision() {
                Decision::Unknown => row.via != Entrance::OtherCluster,
                decision => decision == Decision::Yes,
            });
            let others = rows.extract_if(.., |row| row.admin() != Admin::Yes);
            indirect.extend(others.filter(|row| row.escalation.route().is_some()));
        }
        if let Some(action) = &self.question.can {
            indirect.retain_mut(|row| {
                decide(action, row, access) != Decision::No || detour(action, row, routes).is_some()
            });
            for mut row in rows.extract_if(.., |row| decide(action, row, access) == Decision::No) {
                if let Some(detour) = detour(action, &mut row, routes) {
                    row.reasons.insert(0, detour);
                    indirect.push(row);
                } else if has_query && row.as_administrator.is_none() {
                    self.answer.no_access.push(NoAccess::denied(action, &row));
                }
            }
        }
        for row in rows.iter_mut().chain(&mut indirect) {
            keep_matching_people(row, self.question, routes);
        }
        self.answer.access.extend(rows);
        self.answer.indirect.extend(indirect);
    }

    fn add_assumers(&mut self, row: &mut AccessRow, routes: Routes<'_>) {
        if !row.administrators().is_empty() {
            let known = self.administrators.entry(row.administrators().to_vec());
            let all = known.or_insert_with_key(|members| self.graph.behind_administrators(members));
            return row.set_assumers(all, None);
        }
        let Some(role) = row.identity.iam().filter(|_| row.works) else { return };
        let known = self.assumers.entry(role.key());
        let assumers = known.or_insert_with(|| self.graph.assumers(&self.graph.behind(role)));
        row.set_assumers(assumers, routes.cluster.sign_in_log());
        row.set_own_rows(assumers, routes);
    }
}

/// Leaves out the people who lack what was asked for, because another person's binding gives it.
fn keep_matching_people(row: &mut AccessRow, question: &Question, routes: Routes<'_>) {
    let matches = |own: &AccessRow| {
        let can = |action| {
            let own = &mut own.clone();
            decide(action, own, routes.access) != Decision::No
                || detour(action, own, routes).is_some()
        };
        (!question.admins_only || own.escalation.decision() != Decision::No)
            && question.can.as_ref().is_none_or(can)
    };
    if row.own_rows.is_empty() {
        return;
    }
    let all = std::mem::take(&mut row.assumable_by).into_iter();
    row.assumable_by =
        all.filter(|(assumer, _)| row.own_row(assumer).is_none_or(matches)).collect();
    let groups: BTreeSet<_> =
        row.assumers().filter_map(Assumer::group).map(str::to_owned).collect();
    row.assumable_by.retain(|(it, _)| it.kind != AssumerKind::Group || groups.contains(&it.name));
}

/// Decides whether the row allows the action, and records the answer and its reasons in the row.
fn decide(action: &Action, row: &mut AccessRow, access: &Access) -> Decision {
    let own = row.effective.as_ref().filter(|_| row.works);
    let verdict = own.map(|own| action.verdict(own, access.rbac.as_ref()));
    let decision = verdict.as_ref().map_or(Decision::No, |verdict| verdict.decision);
    // A row from the log may have access policies too.
    let decision =
        if row.admin() == Admin::Unknown { decision.max(Decision::Unknown) } else { decision };
    row.can_reasons.extend(verdict.into_iter().flat_map(|verdict| verdict.reasons));
    *row.can.insert(decision)
}

/// Describes how an identity that is not allowed the request can still get its result. If it is
/// unknown whether it can, so is the row's answer.
fn detour(action: &Action, row: &mut AccessRow, routes: Routes<'_>) -> Option<String> {
    if !row.works {
        return None;
    }
    if let Some(how) = row.effective.as_ref().and_then(|own| action.workaround(own)) {
        return Some(how);
    }
    if row.escalation.route().is_some() {
        return Some(format!("can {action} once it is admin"));
    }
    match action.route(row, routes) {
        Escalation::Route(route) => Some(format!("can {route}, and then {action}")),
        Escalation::Unknown(doubts) => {
            row.can = Some(Decision::Unknown);
            Some(format!("may be able to {action}: {}", doubts.join("; ")))
        }
        Escalation::Admin | Escalation::None => None,
    }
}
