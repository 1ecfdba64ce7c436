//! Answers a question about the selected clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::of_principal::PrincipalSearch;
use super::principal_query::Usernames;
use super::relevance::{Need, Relevance};
use super::username::is_of_kubernetes;
use super::{
    Diagnosis, Fault, NoAccess, NotCovered, PrincipalQuery, Question, blind_spots, diagnose,
};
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
    /// Each way in which that principal may try to get into each cluster, step by step. Within a
    /// cluster, the one that explains most comes first.
    pub diagnoses: Vec<Diagnosis>,
    /// Access that this answer cannot show. With a principal, this and `gaps` hold only what could
    /// change the answer.
    pub not_covered: Vec<NotCovered>,
    pub gaps: Vec<Gap>,
    /// The labels of each selected cluster.
    pub labels: BTreeMap<ClusterArn, Labels>,
    /// Whether anyone has the name that was asked for.
    pub is_name_known: bool,
    /// The name that was asked for, if nobody has it and it was matched as part of a name instead.
    pub part_of_name: Option<String>,
    /// The text of `--principal`.
    pub asked_for: Option<String>,
}

/// Answers the question. A name is matched as part of other names only if nobody has the whole
/// name or that username, so that asking for `Dev` does not also list `DevOps`.
pub(crate) fn answer(question: &Question, selected: &Selected<'_>, fleet: &Snapshot) -> Answer {
    let graph = &Graph::new(fleet);
    let Some(query) = &question.principal else { return answer_exactly(question, selected, graph) };
    let ask = |query: PrincipalQuery| {
        let question = Question { principal: Some(query), ..question.clone() };
        Search::run(&question, selected, graph, Need::Access)
    };
    let (exact, is_only_username) = ask(query.with(Usernames::Included));
    if is_only_username && !query.is_username() && !query.may_be_person() {
        // What is unknown about people and trust policies cannot hide a username. Text that may
        // also be a person's name keeps those doubts.
        return ask(query.as_username()).0;
    }
    if exact.is_name_known {
        return exact;
    }
    let by_part = || {
        let (mut wider, _) = ask(query.as_part()?);
        // An unread source may still hold the whole name.
        wider.gaps = wider.gaps.into_iter().chain(exact.gaps.clone()).sorted().dedup().collect();
        wider.is_name_known.then(|| Answer { part_of_name: Some(query.text.clone()), ..wider })
    };
    // Across a fleet, every misspelt name would match each role whose callers choose their name.
    let by_choice = || {
        let (wider, _) =
            (selected.clusters.len() == 1).then(|| ask(query.with(Usernames::IncludingChosen)))?;
        wider.is_name_known.then_some(Answer { is_name_known: false, ..wider })
    };
    by_part().or_else(by_choice).unwrap_or(exact)
}

/// Answers for the whole name alone, as `revoke` needs.
pub(crate) fn answer_exactly(
    question: &Question,
    selected: &Selected<'_>,
    graph: &Graph<'_>,
) -> Answer {
    Search::run(question, selected, graph, Need::EveryMapping).0
}

impl Answer {
    /// Returns the name that was asked for, if nobody has it.
    pub(crate) fn unknown_name(&self) -> Option<&str> {
        self.asked_for.as_deref().filter(|name| !self.is_name_known && !is_of_kubernetes(name))
    }

    /// Gives the unknown name as the reason, wherever everything was read that could hold it.
    fn blame_the_name(&mut self, name: &str) {
        let is_certain = |it: &&mut Diagnosis| it.fault == Some(Fault::NoWayIn);
        for diagnosis in self.diagnoses.iter_mut().filter(is_certain) {
            *diagnosis = Diagnosis::of_unknown_name(&diagnosis.cluster, name);
            let denials = self.no_access.iter_mut().filter(|it| it.cluster == diagnosis.cluster);
            denials.for_each(|denial| denial.reason.clone_from(&diagnosis.steps[0].reason));
        }
    }
}

struct Search<'a> {
    question: &'a Question,
    graph: &'a Graph<'a>,
    principal: Option<PrincipalSearch<'a>>,
    relevance: Relevance,
    /// Who is behind each role. Most roles are mapped in several clusters.
    assumers: BTreeMap<PrincipalKey, Vec<Arc<Assumer>>>,
    /// The same for each group of an account's administrators.
    administrators: BTreeMap<Vec<Principal>, Vec<Arc<Assumer>>>,
    answer: Answer,
}

impl<'a> Search<'a> {
    /// Returns the answer, and whether the name was found only as a username.
    fn run(
        question: &'a Question,
        selected: &Selected<'_>,
        graph: &'a Graph<'a>,
        need: Need,
    ) -> (Answer, bool) {
        let fleet = graph.fleet;
        let labels = |cluster: &&Cluster| (cluster.arn.clone(), Labels::of(cluster, fleet));
        let answer = Answer {
            as_of: fleet.taken_at,
            access: Vec::new(),
            indirect: Vec::new(),
            no_access: Vec::new(),
            diagnoses: Vec::new(),
            not_covered: Vec::new(),
            gaps: Vec::new(),
            labels: selected.clusters.iter().map(labels).collect(),
            is_name_known: false,
            part_of_name: None,
            asked_for: question.principal.as_ref().map(|query| query.text.clone()),
        };
        let principal = question.principal.as_ref().map(|query| PrincipalSearch::new(query, graph));
        let (assumers, administrators) = Default::default();
        let relevance = Relevance::new(need);
        let mut search =
            Search { question, graph, principal, relevance, assumers, administrators, answer };
        for cluster in &selected.clusters {
            search.add(cluster);
        }
        let Search { mut answer, principal, relevance, .. } = search;
        let relevance = principal.as_ref().map(|_| &relevance);
        answer
            .not_covered
            .splice(..0, blind_spots::everywhere(question, selected, fleet, relevance));
        let Some((principal, relevance)) = principal.zip(relevance) else {
            answer.gaps.extend(selected.gaps.iter().cloned());
            return (answer, false);
        };
        answer.is_name_known = principal.is_name_known || principal.is_username_known;
        answer.gaps.extend(relevance.fleet_gaps(&principal, selected, fleet));
        answer.not_covered.extend(blind_spots::unknown_assumers(&principal.unknown, &answer.gaps));
        if !answer.is_name_known && principal.query.arn.is_none() {
            answer.blame_the_name(&principal.query.text);
            answer.not_covered.extend(blind_spots::unassigned_people(principal.query, fleet));
        }
        (answer, principal.is_username_known && !principal.is_name_known)
    }

    fn add(&mut self, cluster: &Cluster) {
        let Ok(analysis) = ClusterAnalysis::new(cluster, self.graph) else {
            self.answer.gaps.extend(cluster.gaps());
            if self.principal.is_some() {
                let diagnosis = [Diagnosis::undescribed(&cluster.arn)];
                self.answer.no_access.extend(NoAccess::of(&diagnosis, None));
                self.answer.diagnoses.extend(diagnosis);
            }
            return;
        };
        let access = analysis.access();
        let routes = analysis.routes();
        let listed = analysis.rows().iter().filter(|row| row.via != Entrance::PossiblyOidc);
        let mut rows: Vec<_> = listed.cloned().collect();
        for row in &mut rows {
            self.add_assumers(row, routes);
        }
        let mut indirect = Vec::new();
        let (mut diagnoses, mut doubt) = (Vec::new(), None);
        if let Some(principal) = &mut self.principal {
            let picked = principal.pick(rows, routes);
            let concerns = self.relevance.add(principal, &picked, routes);
            self.answer.gaps.extend(analysis.gaps().into_iter().filter(|gap| concerns.has(gap)));
            self.answer.not_covered.extend(blind_spots::for_principal(&analysis, &concerns));
            diagnoses = diagnose::all(principal, &picked, &self.question.level(), routes);
            (rows, indirect, doubt) = (picked.rows, picked.possible, picked.doubt);
        } else {
            self.answer.gaps.extend(analysis.gaps());
            self.answer.not_covered.extend(blind_spots::in_cluster(self.question, &analysis));
        }
        indirect.extend(rows.extract_if(.., |row| row.visit.is_some()));
        // Whoever gets in by other means is not said to have no access.
        let mut has_other_way = rows.iter().any(|row| row.as_administrator.is_some());
        if self.question.admins_only {
            if rows.iter().any(|row| row.escalation.decision() == Decision::Unknown) {
                doubt = Some("it may be able to become admin");
            }
            has_other_way |= rows.iter().any(|row| row.escalation.route().is_some());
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
                }
            }
        }
        for row in rows.iter_mut().chain(&mut indirect) {
            keep_matching_people(row, self.question, routes);
        }
        has_other_way |= indirect.iter().any(|row| row.visit.is_some());
        if indirect.iter().any(|row| row.can == Some(Decision::Unknown) && !row.is_only_assigned())
        {
            doubt = doubt.or(Some("it may be able to get the same result in another way"));
        }
        if !has_other_way && !rows.iter().any(|row| row.works) {
            self.answer.no_access.extend(NoAccess::of(&diagnoses, doubt));
        }
        self.answer.diagnoses.extend(diagnoses);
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
    let caveat = own.filter(|_| decision == Decision::Yes).and_then(|own| action.caveat(own));
    row.can_reasons.extend(verdict.into_iter().flat_map(|verdict| verdict.reasons));
    row.can_reasons.extend(caveat.map(|caveat| format!("but {caveat}")));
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
