//! Tests one trust policy, or two versions of one, apart from any fleet.

mod changes;
mod exposure;
mod large;

use serde_json::Value;

use super::callers::PolicyContext;
use super::trustee::{Trustee, trustees};
use super::{Callers, Exposure, newly_admitted};
use crate::model::{Organization, Principal};
use crate::parse::iam_policy::parse_trust;
use crate::testing::trust::{
    GITHUB, ORGANIZATION, Statement, allow, deny, issuer, policy, subject,
};
use crate::testing::{HUB, MEMBER, principal, role, role_in};

const ACCOUNT: &str = "aws:PrincipalAccount";
const ARN: &str = "aws:PrincipalArn";
const ORG: &str = "aws:PrincipalOrgID";
const PATHS: &str = "aws:PrincipalOrgPaths";
const OUTSIDER: &str = "999999999999";

/// The role `Admin` of the hub, in an organization with one other member.
struct Admin {
    role: Principal,
    organization: Organization,
}

impl Admin {
    fn new() -> Self {
        let members = [HUB, MEMBER].map(|id| id.parse().unwrap()).into();
        let organization = Organization { id: Some(ORGANIZATION.to_owned()), members };
        Self { role: principal(&role("Admin")), organization }
    }

    fn context(&self) -> PolicyContext<'_> {
        PolicyContext { role: &self.role, organization: Some(&self.organization) }
    }

    fn trustees(&self, statements: &[Value]) -> Vec<Trustee> {
        trustees(&parse_trust(&policy(statements)).unwrap(), self.context(), &|named| named)
    }

    /// Returns how the first trustee that admits the caller does so.
    fn admitting(&self, trustees: &[Trustee], arn: &str) -> Option<Trustee> {
        let caller = Callers::from(&principal(arn));
        trustees.iter().find_map(|trustee| trustee.limited_to(caller.clone(), self.context()))
    }
}

/// Describes the policy's exposures. The answer is `nobody` if it has no trustee, and `limited` if
/// no trustee is exposed.
fn verdict(statements: &[Value]) -> String {
    let admin = Admin::new();
    let trustees = admin.trustees(statements);
    let exposures = trustees.iter().filter_map(|trustee| trustee.exposure(admin.context()));
    let described = exposures.map(|exposure| match exposure {
        Exposure::Strangers(_) => "strangers".to_owned(),
        Exposure::Account(id) if admin.organization.members.contains(&id) => "member".to_owned(),
        Exposure::Account(_) => "external account".to_owned(),
        Exposure::Broad(callers, _) => callers,
    });
    let described: std::collections::BTreeSet<_> = described.collect();
    match Vec::from_iter(described).join(", ") {
        _ if trustees.is_empty() => "nobody".to_owned(),
        none if none.is_empty() => "limited".to_owned(),
        some => some,
    }
}

fn admits_more(before: &[Value], after: &[Value]) -> bool {
    let Admin { role, organization } = Admin::new();
    !newly_admitted(&role, &policy(before), &policy(after), Some(&organization)).unwrap().is_empty()
}
