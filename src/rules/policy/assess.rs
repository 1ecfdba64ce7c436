//! Decides whether one cluster complies with each policy.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::people::{Named, Offender, Verdict};
use super::{Policy, Principals, Requirement};
use crate::access::graph::Assumer;
use crate::access::listing::{AccessRow, ClusterPrincipals, Level, LevelEvidence};
use crate::access::{ClusterAnalysis, Decision, Entrance, IdentityPattern, List};
use crate::model::report::{Compliance, PolicyResult};
use crate::model::text_safety::some_of;
use crate::model::{Finding, Labels, Selects, Severity, Source};

/// The result of checking one cluster against one policy.
pub(crate) struct Assessment<'a> {
    pub policy: &'a Policy,
    /// Whether the policy applies to the cluster.
    pub scope: Selects,
    /// The severity that a violation has today. It is at most low before the policy's `by` date.
    pub severity: Severity,
    /// The violations. If the scope is unknown, these would be violations if the policy applied.
    pub violations: Vec<Violation>,
    /// The principals that may violate the policy, grouped by the reason for the doubt.
    pub undecided: BTreeMap<String, Vec<String>>,
    /// The reasons why the cluster may have violators that the scan cannot see.
    pub missing: Vec<String>,
    /// Whether the cluster's creator may be admin without appearing in any mapping or sign-in.
    pub has_hidden_creator: bool,
    /// The administrators of accounts who have the access, and whom the policy does not judge.
    administrators: Vec<String>,
    /// The principals in `undecided`, as findings write them.
    in_doubt: Vec<String>,
    /// Whether it is unknown who is behind some role that has the access.
    has_unknown_people: bool,
}

pub(crate) enum Violation {
    Mode,
    Access {
        row: Box<AccessRow>,
        evidence: Box<LevelEvidence>,
        /// The pattern in `never` that matches the principal. This is `None` if the violation is
        /// that `only` leaves the principal out.
        never: Option<String>,
        /// The person or group behind the row's role, if the policy objects to them and not to it.
        offender: Option<Offender>,
    },
}

impl Violation {
    /// Who or what violates the policy.
    pub(crate) fn subject(&self) -> &str {
        match self {
            Self::Mode => "the mode",
            Self::Access { offender: Some(offender), .. } => &offender.assumer.name,
            Self::Access { row, .. } => &row.principal,
        }
    }
}

/// Checks a cluster against each policy. `analysis` is `None` if the cluster could not be
/// described.
pub(crate) fn assess<'a>(
    policies: &'a [Policy],
    labels: &Labels,
    analysis: Option<&ClusterAnalysis<'_>>,
    now: Timestamp,
) -> Vec<Assessment<'a>> {
    let today = now.to_zoned(TimeZone::UTC).date();
    let assess = |policy: &'a Policy| {
        let is_early = policy.by.is_some_and(|by| today < by);
        let mut result = Assessment {
            policy,
            scope: policy.filter.selects(labels),
            severity: if is_early { policy.severity.min(Severity::Low) } else { policy.severity },
            violations: Vec::new(),
            undecided: BTreeMap::new(),
            missing: Vec::new(),
            has_hidden_creator: false,
            administrators: Vec::new(),
            in_doubt: Vec::new(),
            has_unknown_people: false,
        };
        match (analysis, &policy.requirement) {
            _ if matches!(result.scope, Selects::No(_)) => {}
            (None, _) => result.missing.push("the cluster could not be described".to_owned()),
            (Some(analysis), Requirement::Mode(least)) => {
                result
                    .violations
                    .extend((analysis.access().mode < *least).then_some(Violation::Mode));
            }
            (Some(analysis), Requirement::Access(level, principals)) => {
                result.add_principals(&analysis.principals(), level, principals);
            }
        }
        result
    };
    policies.iter().map(assess).collect()
}

impl Assessment<'_> {
    fn add_principals(
        &mut self,
        listed: &ClusterPrincipals<'_>,
        level: &Level,
        principals: &Principals,
    ) {
        self.missing = listed.missing(level);
        self.has_hidden_creator = listed.has_hidden_creator;
        let names_oidc =
            |list: &[IdentityPattern]| list.iter().any(IdentityPattern::reaches_outside_iam);
        if principals.only.is_some() || names_oidc(&principals.never) {
            self.missing.extend(listed.missing_outside_iam(level));
        }
        if principals.only.as_deref().is_some_and(|only| !names_oidc(only))
            || principals.never.iter().any(IdentityPattern::names_all_oidc)
        {
            self.missing.extend(listed.unprefixed_groups());
        }
        let graph = listed.routes.graph;
        let only_people = principals.only.as_deref().and_then(|only| Named::new(only, graph));
        let never_people = Named::new(&principals.never, graph);
        let names_people = only_people.is_some() || never_people.is_some();
        let (groups, others): (Vec<&AccessRow>, Vec<_>) =
            listed.rows.iter().partition(|row| row.via == Entrance::Administrator);
        let mut administrators = Vec::new();
        if principals.counts_administrators {
            administrators = listed.administrators();
        } else {
            let groups = groups.into_iter().filter(|row| listed.evidence(row, level).is_some());
            let members = groups.flat_map(AccessRow::administrators);
            self.administrators = members.map(ToString::to_string).collect();
        }
        // `only` allows a role whoever is behind it, but `never` bans a principal from every role.
        let banned = listed.assuming(&principals.never);
        for row in others.into_iter().chain(&administrators).chain(&banned) {
            let (is_banned, never) = principals.bans(row, listed);
            let mut is_unlisted = principals.leaves_out(row, listed);
            if is_banned.max(is_unlisted) == Decision::No && !names_people {
                continue;
            }
            let Some(evidence) = listed.evidence(row, level) else { continue };
            // A standard grant is exempt from `only`. `never` names its principals on purpose, so
            // it applies even to a standard grant, if the access is certain.
            if evidence.is_standard {
                is_unlisted = Decision::No;
                if !evidence.is_certain {
                    continue;
                }
            }
            if let Some(role) = row.identity.iam().filter(|_| names_people) {
                let behind = graph.assumers(&listed.routes.behind(role));
                let mut row = row.clone();
                row.set_own_rows(&behind, listed.routes);
                let evidence_of = |person: &Assumer| listed.evidence(row.as_used_by(person), level);
                let has_level = |person: &Assumer| {
                    row.own_row(person).is_none() || evidence_of(person).is_some()
                };
                let only = only_people.as_ref().filter(|_| is_unlisted != Decision::No);
                if let Some(verdict) = only.and_then(|only| only.as_only(&behind, &has_level)) {
                    is_unlisted = Decision::No;
                    self.add_people(verdict, &row, &evidence_of, None);
                }
                if let Some(never) = &never_people {
                    let patterns = principals.never.iter().filter(|it| it.is_about_people());
                    let patterns = itertools::join(patterns, " or ");
                    let verdict = never.as_never(&behind, &has_level);
                    self.add_people(verdict, &row, &evidence_of, Some(&patterns));
                }
            }
            let reason = match is_banned.max(is_unlisted) {
                Decision::No => continue,
                Decision::Yes if evidence.is_certain => {
                    let never =
                        never.filter(|_| is_banned == Decision::Yes).map(ToString::to_string);
                    let row = Box::new(row.clone());
                    self.violations.push(Violation::Access {
                        row,
                        evidence: Box::new(evidence),
                        never,
                        offender: None,
                    });
                    continue;
                }
                Decision::Yes => evidence.reasons.join("; "),
                Decision::Unknown => "the role's path is not known".to_owned(),
            };
            self.add_doubt(reason, row);
        }
    }

    fn add_people(
        &mut self,
        Verdict { offenders, mut doubts }: Verdict,
        row: &AccessRow,
        evidence_of: &impl Fn(&Assumer) -> Option<LevelEvidence>,
        never: Option<&str>,
    ) {
        for offender in offenders {
            match evidence_of(&offender.assumer) {
                Some(evidence) if evidence.is_certain => self.violations.push(Violation::Access {
                    row: Box::new(row.as_used_by(&offender.assumer).clone()),
                    evidence: Box::new(evidence),
                    never: never.map(str::to_owned),
                    offender: Some(offender),
                }),
                evidence => doubts.extend(evidence.map(|it| it.reasons.join("; "))),
            }
        }
        if let Some(doubt) = doubts.into_iter().next() {
            self.has_unknown_people = true;
            self.add_doubt(doubt, row);
        }
    }

    fn add_doubt(&mut self, reason: String, row: &AccessRow) {
        let name = match row.via {
            Entrance::PossiblyOidc => row.principal.clone(),
            _ => row.identity.short(),
        };
        let names = self.undecided.entry(reason).or_default();
        if names.last() != Some(&name) {
            names.push(name);
        }
        self.in_doubt.push(row.principal.clone());
    }

    /// Lists the principals that may violate the policy, with one line for each reason.
    pub(crate) fn undecided_principals(&self) -> impl Iterator<Item = String> {
        self.undecided.iter().map(|(why, names)| format!("{}: {why}", some_of(names)))
    }

    /// Whether an open violation may be resolved if this scan does not raise it again. The
    /// cluster's creator stays admin even when it no longer signs in, so its violation stays open
    /// while the creator is hidden. So does a violation whose subject is now undecided.
    pub(crate) fn can_resolve(&self, violation: &Finding) -> bool {
        let is_creator =
            violation.evidence.iter().any(|evidence| evidence.source == Source::SignIns);
        let is_of_person =
            violation.evidence.iter().any(|evidence| evidence.source == Source::IdentityCenter);
        let may_be_hidden = (is_creator && self.has_hidden_creator)
            || (is_of_person && self.has_unknown_people)
            || self.in_doubt.iter().any(|principal| violation.is_about(principal));
        self.scope == Selects::Yes && !may_be_hidden
    }

    /// Returns the cluster's compliance, or `None` if the policy does not apply to the cluster.
    pub(crate) fn result(&self) -> Option<PolicyResult> {
        let unknowns: Vec<_> = match self.scope {
            Selects::No(_) => return None,
            Selects::Unknown(why) => vec![format!("the policy may apply, but {why}")],
            Selects::Yes => {
                self.missing.iter().cloned().chain(self.undecided_principals()).collect()
            }
        };
        let result = if self.scope == Selects::Yes && !self.violations.is_empty() {
            Compliance::Fail
        } else if unknowns.is_empty() {
            Compliance::Pass
        } else {
            Compliance::Unknown
        };
        Some(PolicyResult {
            policy: self.policy.id.clone(),
            result,
            unknowns,
            account_admins: self.administrators.clone(),
        })
    }
}

impl Principals {
    /// Decides whether `never` bans the principal, and returns the pattern that matches best. A
    /// whole account in `mapAccounts` is banned if it could hold a banned principal, because the
    /// cluster would admit that principal.
    fn bans(
        &self,
        row: &AccessRow,
        listed: &ClusterPrincipals<'_>,
    ) -> (Decision, Option<&IdentityPattern>) {
        let all = self
            .never
            .iter()
            .map(|pattern| (match_row(pattern, row, listed, List::Never), pattern));
        all.max_by_key(|(decision, _)| *decision)
            .map_or((Decision::No, None), |(decision, pattern)| (decision, Some(pattern)))
    }

    /// Decides whether the policy has an `only` list that leaves the principal out.
    fn leaves_out(&self, row: &AccessRow, listed: &ClusterPrincipals<'_>) -> Decision {
        let Some(only) = &self.only else { return Decision::No };
        let providers = listed.cluster.oidc_providers.items();
        let list = List::Only { has_one_provider: providers.is_ok_and(|all| all.len() <= 1) };
        let decide = |pattern| match_row(pattern, row, listed, list);
        match only.iter().map(decide).max() {
            Some(Decision::Yes) => Decision::No,
            Some(Decision::Unknown) => Decision::Unknown,
            Some(Decision::No) | None => Decision::Yes,
        }
    }
}

fn match_row(
    pattern: &IdentityPattern,
    row: &AccessRow,
    listed: &ClusterPrincipals<'_>,
    list: List,
) -> Decision {
    pattern.decide(&row.identity, |who| listed.full_arn(who), list)
}
