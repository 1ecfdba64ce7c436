//! The organization's own policies: who may hold some access, and which mode clusters must have.

mod assess;
mod config;
#[cfg(test)]
mod tests;

use std::fmt;

use jiff::civil::Date;

pub(crate) use assess::{Assessment, Violation, assess};
pub(crate) use config::PolicyOptions;

use crate::access::PrincipalPattern;
use crate::access::listing::Level;
use crate::model::report::{ClusterSummary, Compliance, PolicySummary};
use crate::model::{ClusterFilter, Mode, Severity};

#[derive(Debug, Clone)]
pub(crate) struct Policy {
    pub id: String,
    pub filter: ClusterFilter,
    pub requirement: Requirement,
    by: Option<Date>,
    severity: Severity,
}

#[derive(Debug, Clone)]
pub(crate) enum Requirement {
    Access(Level, Principals),
    /// This one, or one after it.
    Mode(Mode),
}

/// Who may hold the access.
#[derive(Debug, Clone)]
pub(crate) struct Principals {
    only: Option<Vec<PrincipalPattern>>,
    never: Vec<PrincipalPattern>,
}

impl Policy {
    /// For the IDs that a mute or a route names.
    pub(crate) fn check_ids<'a>(
        ids: impl IntoIterator<Item = &'a String>,
        policies: &[Self],
    ) -> Result<(), String> {
        let known: Vec<_> = policies.iter().map(|it| it.id.as_str()).collect();
        match ids.into_iter().find(|id| !known.contains(&id.as_str())) {
            Some(id) => {
                Err(format!("there is no policy {id:?}; use one of [{}]", known.join(", ")))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn summary(&self, clusters: &[ClusterSummary]) -> PolicySummary {
        let results =
            || clusters.iter().flat_map(|it| &it.policies).filter(|it| it.policy == self.id);
        let count = |result| results().filter(|it| it.result == result).count();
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

/// Such as "In every cluster, the mode must be API by 2027-03-31."
impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |all: &[PrincipalPattern], joint| {
            all.iter().map(ToString::to_string).collect::<Vec<_>>().join(joint)
        };
        let (demand, since) = match &self.requirement {
            Requirement::Mode(Mode::Api) => (format!("the mode must be {}", Mode::Api), "by"),
            Requirement::Mode(mode) => (format!("the mode must be {mode} or {}", Mode::Api), "by"),
            Requirement::Access(level, Principals { only, never }) => {
                let only = only.as_deref().map(|only| match only {
                    [] => format!("nobody may {level}"),
                    _ => format!("only {} may {level}", list(only, " and ")),
                });
                let never = (!never.is_empty())
                    .then(|| format!("{} may never {level}", list(never, " and ")));
                (only.into_iter().chain(never).collect::<Vec<_>>().join(", and "), "from")
            }
        };
        let by = self.by.map(|day| format!(" {since} {day}")).unwrap_or_default();
        write!(f, "In {}, {demand}{by}.", self.filter)
    }
}
