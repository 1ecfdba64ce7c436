//! Whether one cluster complies with each policy.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Policy, Principals, Requirement};
use crate::access::listing::{AccessRow, ClusterPrincipals, Level, LevelEvidence};
use crate::access::{ClusterAnalysis, Decision, PrincipalPattern};
use crate::model::report::{Compliance, PolicyResult};
use crate::model::text_safety::some_of;
use crate::model::{Finding, Labels, Principal, Selects, Severity, Source};

pub(crate) struct Assessment<'a> {
    pub policy: &'a Policy,
    pub scope: Selects,
    /// Of a violation today.
    pub severity: Severity,
    /// Also filled if the scope is unknown, where they are only what would be violations.
    pub violations: Vec<Violation>,
    /// By reason, the principals that may violate it.
    pub undecided: BTreeMap<String, Vec<String>>,
    /// Each reason why there may be violators that nothing shows.
    pub missing: Vec<String>,
    pub has_hidden_creator: bool,
}

pub(crate) enum Violation {
    Mode,
    Access {
        row: Box<AccessRow>,
        evidence: LevelEvidence,
        /// The item of `never` that it matches. `None` if it is missing from `only`.
        never: Option<String>,
    },
}

impl Violation {
    /// Who or what violates the policy.
    pub(crate) fn subject(&self) -> &str {
        match self {
            Self::Mode => "the mode",
            Self::Access { row, .. } => &row.principal,
        }
    }
}

/// `analysis` is `None` if the cluster could not be described.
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
        for &row in &listed.rows {
            let (is_banned, never) = principals.bans(row, listed);
            let is_unlisted = principals.leaves_out(row, listed);
            if is_banned.max(is_unlisted) == Decision::No {
                continue;
            }
            let Some(evidence) = listed.evidence(row, level) else { continue };
            let is_forbidden = match evidence.is_standard {
                // `never` names whom it means, so it has no exceptions that are certain.
                true if evidence.is_certain => is_banned,
                true => Decision::No,
                false => is_banned.max(is_unlisted),
            };
            let reason = match is_forbidden {
                Decision::No => continue,
                Decision::Yes if evidence.is_certain => {
                    let never =
                        never.filter(|_| is_banned == Decision::Yes).map(ToString::to_string);
                    let row = Box::new(row.clone());
                    self.violations.push(Violation::Access { row, evidence, never });
                    continue;
                }
                Decision::Yes => evidence.reasons.join("; "),
                Decision::Unknown => "the role's path is not known".to_owned(),
            };
            self.undecided.entry(reason).or_default().push(row.short_name());
        }
    }

    /// One line for each reason.
    pub(crate) fn undecided_principals(&self) -> impl Iterator<Item = String> {
        self.undecided.iter().map(|(why, names)| format!("{}: {why}", some_of(names)))
    }

    /// Whether an open violation that this scan does not raise again may be resolved. A creator is
    /// no less admin for having stayed away.
    pub(crate) fn can_resolve(&self, violation: &Finding) -> bool {
        let is_creator = violation.evidence.iter().any(|it| it.source == Source::SignIns);
        self.scope == Selects::Yes && !(is_creator && self.has_hidden_creator)
    }

    /// `None` if the policy is not for this cluster.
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
        Some(PolicyResult { policy: self.policy.id.clone(), result, unknowns })
    }
}

impl Principals {
    /// With the pattern that comes closest. Nothing in a mapped account stops a banned principal.
    fn bans(
        &self,
        row: &AccessRow,
        listed: &ClusterPrincipals<'_>,
    ) -> (Decision, Option<&PrincipalPattern>) {
        let all = self
            .never
            .iter()
            .map(|it| (fit(it, row, listed, PrincipalPattern::overlaps_account), it));
        all.max_by_key(|(fit, _)| *fit).map_or((Decision::No, None), |(fit, it)| (fit, Some(it)))
    }

    fn leaves_out(&self, row: &AccessRow, listed: &ClusterPrincipals<'_>) -> Decision {
        let Some(only) = &self.only else { return Decision::No };
        match only.iter().map(|it| fit(it, row, listed, PrincipalPattern::covers_account)).max() {
            Some(Decision::Yes) => Decision::No,
            Some(Decision::Unknown) => Decision::Unknown,
            Some(Decision::No) | None => Decision::Yes,
        }
    }
}

fn fit(
    pattern: &PrincipalPattern,
    row: &AccessRow,
    listed: &ClusterPrincipals<'_>,
    fits_account: fn(&PrincipalPattern, &Principal) -> bool,
) -> Decision {
    match (&row.identity, &row.whole_account) {
        (Some(who), _) => {
            let (arn, is_path_known) = listed.full_arn(who);
            pattern.decide(arn, is_path_known)
        }
        (None, Some(anyone)) if fits_account(pattern, anyone) => Decision::Yes,
        (None, _) => Decision::No,
    }
}
