//! Plans how to remove one principal's access from every cluster. The auditor prints the plan and
//! never runs it.

mod cluster;
mod commands;
mod hidden_steps;
mod part;
mod person;
mod policies;
mod rows;
mod sessions;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::Timestamp;

use self::cluster::ClusterPlanner;
use self::hidden_steps::HiddenSteps;
pub(crate) use self::part::Part;
use crate::access::graph::AssumerKind;
use crate::access::listing::AccessRow;
use crate::access::who::{Answer, NotCovered, PrincipalQuery, Question, answer_exactly};
use crate::access::{Bound, ClusterAnalysis, Decision, Entrance, Graph, Identity};
use crate::drift::declared::Declared;
use crate::model::text_safety::some_of;
use crate::model::{ClusterArn, Gap, Principal, Selected, Snapshot};

#[derive(Debug)]
pub(crate) struct Revocation {
    pub principal: String,
    pub as_of: Timestamp,
    pub parts: Vec<Part>,
    /// What to do first if the principal's credentials have leaked. It is not among the parts,
    /// because it interrupts everything that uses the principal.
    pub if_leaked: Option<Part>,
    pub not_covered: Vec<NotCovered>,
    pub gaps: Vec<Gap>,
    /// Those of the gaps that hide no row or entry, but may hide another step.
    pub gaps_hiding_steps: Vec<Gap>,
    /// Whether the principal may have a way in for which there is no step.
    may_get_in_otherwise: bool,
}

/// Why `--principal` does not say whose access to revoke.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TargetError {
    #[error(
        "nobody is named {0:?}; give an ARN or a whole name, or search for part of a name with \
         `who --principal`"
    )]
    Unknown(String),
    #[error(
        "IAM has no {0}, and the scan found no mapping for it; check the spelling, or scan again \
         if it is new"
    )]
    NotInIam(Principal),
    #[error(
        "that is one person's session of a role that others share; give the person's username, or \
         give {0} to revoke the role from everyone"
    )]
    Session(Principal),
    #[error(
        "{name:?} matches several principals; give one of these, or a pattern with * to revoke \
         them all: {}",
        some_of(all)
    )]
    Ambiguous { name: String, all: Vec<String> },
}

impl Revocation {
    pub(crate) fn plan(
        query: &PrincipalQuery,
        selected: &Selected<'_>,
        fleet: &Snapshot,
        declared: &BTreeMap<ClusterArn, Declared>,
    ) -> Result<Self, TargetError> {
        let question = Question { principal: Some(query.clone()), ..Question::default() };
        let graph = &Graph::new(fleet);
        let mut answer = answer_exactly(&question, selected, graph);
        // A disabled person cannot sign in, but still has assignments to remove.
        answer.access.extend(answer.indirect.extract_if(.., |row| row.is_only_assigned()));
        // The rows of those who get in through IAM say whom to take out of which role or policy.
        let is_through_iam = |row: &mut AccessRow| {
            matches!(row.via, Entrance::IamPermission | Entrance::Administrator)
        };
        answer.access.extend(answer.indirect.extract_if(.., is_through_iam));
        let targets = targets(query, &answer)?;
        let own = answer
            .access
            .iter()
            .filter(|row| !row.is_assumed)
            .filter_map(|row| row.identity.iam().cloned());
        let mut principals: Vec<_> = own.chain(query.arn.clone()).collect();
        let callers = query.callers(graph);
        let matching = callers.iter().filter(|caller| query.matches(caller));
        // Even if no row or entry names the principal, `mapAccounts` may admit it.
        if principals.is_empty() {
            principals.extend(matching.clone().cloned());
        }
        let principals: BTreeMap<_, _> =
            principals.into_iter().rev().map(|it| (it.key(), it)).collect();
        let holders: BTreeSet<_> =
            matching.filter(|caller| graph.policies.is_holder(caller)).cloned().collect();
        let named: Vec<_> = principals.values().cloned().collect();
        let mut hidden_steps = HiddenSteps::new(query, &callers, &named, graph);
        let mut parts = Vec::new();
        for cluster in &selected.clusters {
            // The answer already has a gap for any cluster that could not be described.
            let Ok(analysis) = ClusterAnalysis::new(cluster, graph) else { continue };
            parts.extend(
                ClusterPlanner::new(&analysis, &principals).plan(declared.get(&cluster.arn)),
            );
            hidden_steps.add(&analysis);
        }
        let within_selection = |part: Part| part.within(selected, fleet);
        parts.extend(policies::plan(&holders, selected, graph).into_iter().map(within_selection));
        parts.extend(bindings(query, &answer));
        parts.extend(trust_policies(&answer, &holders));
        parts.extend(person::plan(&targets, &answer, graph).map(within_selection));
        let if_leaked = match &callers[..] {
            [only] if query.matches(only) => sessions::plan(only),
            _ => None,
        };
        let Answer { as_of, mut not_covered, mut gaps, indirect, .. } = answer;
        let gaps_hiding_steps = hidden_steps.gaps();
        let unlisted = gaps_hiding_steps.iter().filter(|gap| !gaps.contains(gap));
        gaps.extend(unlisted.cloned().collect_vec());
        let unread = principals.values().filter(|who| graph.lacks_policies(who.account));
        not_covered.extend(unread.map(|who| NotCovered {
            cluster: None,
            what: format!("The IAM policies of {who} were not read, and may let it back in."),
        }));
        let (visits, indirect): (Vec<_>, Vec<_>) =
            indirect.into_iter().partition(|row| row.visit.is_some());
        not_covered.extend(visits.iter().map(|row| NotCovered {
            cluster: Some(row.cluster.clone()),
            what: format!(
                "{} {}. That ends only with its access to that cluster.",
                row.identity.short(),
                row.reasons.iter().join("; ")
            ),
        }));
        let by_cluster = indirect.chunk_by(|row, next| row.cluster == next.cluster);
        not_covered.extend(by_cluster.map(assumable_roles_note));
        let principal = query.arn.as_ref().map_or_else(|| query.text.clone(), ToString::to_string);
        // A way in through another cluster ends only if that cluster is in the plan too.
        let is_whole_fleet =
            selected.is_open_ended && selected.clusters.len() == fleet.clusters.len();
        Ok(Self {
            principal,
            as_of,
            parts,
            if_leaked,
            not_covered,
            gaps,
            gaps_hiding_steps,
            may_get_in_otherwise: !indirect.is_empty() || (!visits.is_empty() && !is_whole_fleet),
        })
    }

    /// Whether the plan may lack a step. A gap that the config accepts does not count.
    pub(crate) fn may_lack_steps(&self) -> bool {
        self.may_get_in_otherwise
            || self.gaps.iter().any(Gap::blocks_all_clear)
            || self.gaps_hiding_steps.iter().any(|gap| gap.accepted.is_none())
    }

    /// Whether the plan lacks no step, and the simulation of every part shows that the access is
    /// gone.
    pub(crate) fn is_proved(&self) -> bool {
        !self.may_lack_steps() && self.parts.iter().all(|part| part.is_revoked == Decision::Yes)
    }
}

/// Returns the ARN or name of everyone whom the query means. A plain name must match only one of
/// them, so that nobody loses access by sharing a name.
fn targets(query: &PrincipalQuery, answer: &Answer) -> Result<BTreeSet<String>, TargetError> {
    let shared = query.arn.as_ref().filter(|role| role.permission_set().is_some());
    if let Some(role) = shared.filter(|_| query.is_session()) {
        return Err(TargetError::Session(role.clone()));
    }
    if !answer.is_name_known {
        let unknown = || TargetError::Unknown(query.text.clone());
        return Err(query.arn.clone().map_or_else(unknown, TargetError::NotInIam));
    }
    let name_of = |principal: &Principal| principal.as_caller().to_string();
    let mut all = BTreeMap::new();
    for row in &answer.access {
        let own = row.identity.iam().into_iter().filter(|_| !row.is_assumed).map(name_of);
        let own = own.chain(
            row.identity.iam().is_none().then(|| row.identity.tag()).filter(|tag| !tag.is_empty()),
        );
        let behind =
            row.assumers().filter(|assumer| row.is_assumed && assumer.kind != AssumerKind::Group);
        let behind = behind
            .map(|assumer| assumer.principal().map_or(assumer.name.clone(), |arn| name_of(&arn)));
        all.extend(own.chain(behind).map(|name| (name.to_lowercase(), name)));
    }
    // Text with a colon is an ARN or a token's subject. One subject is not ambiguous, although it
    // may match the patterns of several trust policies.
    if all.len() > 1 && !query.is_pattern() && !query.text.contains(':') {
        return Err(TargetError::Ambiguous {
            name: query.text.clone(),
            all: all.into_values().collect(),
        });
    }
    Ok(all.into_values().collect())
}

/// Returns a part for each cluster in which RBAC binds an OIDC user or group, or the anonymous
/// user. These parts have no commands, because a binding may have other subjects too.
fn bindings(query: &PrincipalQuery, answer: &Answer) -> Vec<Part> {
    let rows =
        answer.access.iter().filter(|row| matches!(row.via, Entrance::Oidc | Entrance::Anonymous));
    // RBAC tells upper case from lower.
    let is_exact = |row: &&AccessRow| row.principal == query.text;
    let has_exact = rows.clone().any(|row| is_exact(&row));
    let parts = rows.filter(|row| !has_exact || is_exact(row)).map(|row| {
        let own = row.effective.iter().flat_map(|own| own.bindings.iter());
        let is_own = |bound: &&Bound| {
            !bound.is_default_discovery()
                && (!bound.is_for_everyone() || bound.subject.name() == row.principal)
        };
        let step = |bound: &Bound| {
            format!("By hand: remove the {} from the {}.", bound.subject, bound.binding)
        };
        let warning = match &row.identity {
            _ if row.kind() == AssumerKind::OidcUser => Some(
                "An OIDC user also has the access of its groups, which only its provider knows.",
            ),
            Identity::Oidc(group) if group.claim == row.principal => Some(
                "This group has no prefix, so IAM principals that are in it lose that access too.",
            ),
            _ => None,
        };
        let has = if row.works { row.rights().to_string() } else { row.reasons.join("; ") };
        Part {
            has: vec![format!("{}: {has}", row.identity.short())],
            steps: own.filter(is_own).map(step).collect(),
            warnings: Vec::from_iter(warning.map(str::to_owned)),
            is_revoked: Decision::No,
            result: "The bindings remain until they are edited.".to_owned(),
            ..Part::new(&row.cluster, vec![row.cluster.clone()])
        }
    });
    parts.collect()
}

/// Returns a part for each role whose trust policy admits the principal. These parts have no
/// commands, because the same statement may admit others too.
fn trust_policies(answer: &Answer, holders: &BTreeSet<Principal>) -> Vec<Part> {
    let mut parts = BTreeMap::new();
    for row in answer.access.iter().filter(|row| row.is_assumed) {
        for assumer in row.assumers().filter(|assumer| {
            // Removing a caller's own permission ends its way in, and touches nobody else.
            let is_by_own_policy = assumer.principal().is_some_and(|it| holders.contains(&it))
                && assumer.trustee().is_none_or(|it| it.is_delegated);
            !matches!(assumer.kind, AssumerKind::Person | AssumerKind::Group) && !is_by_own_policy
        }) {
            let part = parts.entry(assumer.role()).or_insert_with(|| Part {
                is_revoked: Decision::No,
                result: "The principal keeps this access until those steps are done.".to_owned(),
                warnings: vec![
                    "Sessions that have already started can sign in to the cluster until they \
                     expire, even if you revoke them in IAM."
                        .to_owned(),
                ],
                ..Part::new(assumer.role(), Vec::new())
            });
            let step = match assumer.trustee() {
                Some(_) => {
                    format!("By hand: edit the trust policy, which admits {}.", assumer.label())
                }
                None => {
                    format!("By hand: delete the Pod Identity association of {}.", assumer.name)
                }
            };
            if !part.steps.contains(&step) {
                part.steps.push(step);
            }
            if !part.clusters.contains(&row.cluster) {
                part.clusters.push(row.cluster.clone());
                let has = match assumer.can_assume {
                    Decision::No => "trust, which it cannot use today, to act",
                    _ => "access",
                };
                part.has.push(format!("{}: {has} as {}", row.cluster, row.principal));
            }
        }
    }
    parts.into_values().collect()
}

/// Warns about the roles of one cluster that the principal's own IAM policies may let it assume.
fn assumable_roles_note(rows: &[AccessRow]) -> NotCovered {
    let roles = rows.iter().map(|row| &row.principal).join(", ");
    NotCovered {
        cluster: rows.first().map(|row| row.cluster.clone()),
        what: format!(
            "The principal's IAM policies may let it assume {roles}. Remove that permission too."
        ),
    }
}
