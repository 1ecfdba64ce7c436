//! The break-glass roles, each of whose sign-ins is worth an alert.

use serde::Deserialize;

use crate::access::{Decision, Existence, PrincipalPattern};
use crate::model::{Principal, Snapshot};

#[derive(Debug, Clone, Default, Deserialize)]
pub(crate) struct EmergencyRoles(Vec<EmergencyRole>);

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
struct EmergencyRole(PrincipalPattern);

impl TryFrom<String> for EmergencyRole {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pattern = PrincipalPattern::parse_exempt(&text);
        pattern.map(Self).map_err(|problem| format!("in emergency_roles, {problem}"))
    }
}

impl EmergencyRoles {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn patterns(&self) -> impl Iterator<Item = &PrincipalPattern> {
        self.0.iter().map(|role| &role.0)
    }

    /// Logs and aws-auth leave out a role's path, so IAM supplies it. If IAM was not read, a role
    /// counts whenever some path would make it match.
    pub(crate) fn has(&self, who: &Principal, fleet: &Snapshot) -> bool {
        match Existence::of(who, None, fleet) {
            Existence::Exists(real) => self.0.iter().any(|role| role.0.matches(&real.arn)),
            _ => self.may_have(who),
        }
    }

    pub(crate) fn may_have(&self, who: &Principal) -> bool {
        self.0.iter().any(|role| role.0.decide(who, !who.path.is_empty()) != Decision::No)
    }
}
