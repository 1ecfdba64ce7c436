//! Sums up why a principal lacks access to one cluster.

use serde::Serialize;

use super::Diagnosis;
use crate::access::Decision;
use crate::model::ClusterArn;

#[derive(Debug, Serialize)]
pub(crate) struct NoAccess {
    pub cluster: ClusterArn,
    /// Either no or unknown.
    pub has_access: Decision,
    pub reason: String,
    pub nearest_miss: Option<String>,
    /// How the principal might get in, although each way that was tried fails.
    #[serde(skip)]
    pub doubt: Option<&'static str>,
}

impl NoAccess {
    /// Takes the reason from the first of a cluster's diagnoses that does not pass.
    pub(super) fn of(diagnoses: &[Diagnosis], doubt: Option<&'static str>) -> Option<Self> {
        let (first, step) = diagnoses.iter().find_map(|it| Some((it, it.deciding_step()?)))?;
        let is_open = diagnoses.iter().any(|it| it.passes() != Decision::No);
        let doubt = doubt.filter(|_| step.passes == Decision::No);
        let but = doubt.map(|doubt| format!(", but {doubt}")).unwrap_or_default();
        Some(Self {
            cluster: first.cluster.clone(),
            has_access: if is_open || doubt.is_some() { Decision::Unknown } else { Decision::No },
            reason: format!("{}{but}", step.reason),
            nearest_miss: first.nearest_miss.clone(),
            doubt,
        })
    }
}
