//! Defines the organization's own policies, which say who may have some access and which
//! authentication mode clusters must have.

mod assess;
mod config;
mod people;
#[cfg(test)]
mod tests;

use std::fmt;

use itertools::Itertools;
use jiff::civil::Date;

pub(crate) use assess::{Assessment, Violation, assess};
pub(crate) use config::PolicyOptions;
pub(crate) use people::Offender;

use crate::access::IdentityPattern;
use crate::access::listing::Level;
use crate::model::report::{ClusterSummary, Compliance, PolicySummary};
use crate::model::{ClusterFilter, Mode, Severity};

#[derive(Debug, Clone)]
pub(crate) struct Policy {
    pub id: String,
    pub filter: ClusterFilter,
    pub requirement: Requirement,
    /// The day from which a violation has its full severity.
    by: Option<Date>,
    severity: Severity,
}

#[derive(Debug, Clone)]
pub(crate) enum Requirement {
    Access(Level, Principals),
    /// The cluster must have this authentication mode, or one that is further along towards `API`.
    Mode(Mode),
}

/// The principals that may, and may not, have the access.
#[derive(Debug, Clone)]
pub(crate) struct Principals {
    only: Option<Vec<IdentityPattern>>,
    never: Vec<IdentityPattern>,
    /// Whether the administrators of an account are judged too.
    counts_administrators: bool,
}

impl Policy {
    /// Checks that each policy ID in a mute or a route names one of `policies`.
    pub(crate) fn check_ids<'a>(
        ids: impl IntoIterator<Item = &'a String>,
        policies: &[Self],
    ) -> Result<(), String> {
        let known: Vec<_> = policies.iter().map(|policy| policy.id.as_str()).collect();
        match ids.into_iter().find(|id| !known.contains(&id.as_str())) {
            Some(id) => {
                Err(format!("there is no policy {id:?}; use one of [{}]", known.join(", ")))
            }
            None => Ok(()),
        }
    }

    /// Lists the items that name groups of Identity Center.
    pub(crate) fn group_patterns(&self) -> impl Iterator<Item = &IdentityPattern> {
        let lists = match &self.requirement {
            Requirement::Access(_, Principals { only, never, .. }) => [only.as_ref(), Some(never)],
            Requirement::Mode(_) => [None, None],
        };
        lists.into_iter().flatten().flatten().filter(|pattern| pattern.is_about_groups())
    }

    /// Counts the clusters that pass this policy, that fail it, and whose result is unknown.
    pub(crate) fn summary(&self, clusters: &[ClusterSummary]) -> PolicySummary {
        let results = || {
            clusters
                .iter()
                .flat_map(|cluster| &cluster.policies)
                .filter(|outcome| outcome.policy == self.id)
        };
        let count = |result| results().filter(|outcome| outcome.result == result).count();
        PolicySummary {
            id: self.id.clone(),
            requirement: self.to_string(),
            severity: self.severity,
            pass: count(Compliance::Pass),
            fail: count(Compliance::Fail),
            unknown: count(Compliance::Unknown),
        }
    }
}

/// Writes the policy as a sentence, such as "In every cluster, the mode must be API by 2027-03-31."
impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (demand, preposition) = match &self.requirement {
            Requirement::Mode(Mode::Api) => (format!("the mode must be {}", Mode::Api), "by"),
            Requirement::Mode(mode) => (format!("the mode must be {mode} or {}", Mode::Api), "by"),
            Requirement::Access(level, Principals { only, never, .. }) => {
                let only = only.as_deref().map(|only| match only {
                    [] => format!("nobody may {level}"),
                    _ => format!("only {} may {level}", only.iter().join(" and ")),
                });
                let never = (!never.is_empty())
                    .then(|| format!("{} may never {level}", never.iter().join(" and ")));
                (only.into_iter().chain(never).join(", and "), "from")
            }
        };
        let by = self.by.map(|day| format!(" {preposition} {day}")).unwrap_or_default();
        write!(f, "In {}, {demand}{by}.", self.filter)
    }
}
