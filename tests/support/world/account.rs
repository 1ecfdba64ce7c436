//! An account, with its Regions and IAM principals.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::support::builders::policies::Policies;
use crate::support::builders::{Cluster, PRINCIPALS_CREATED, principal_name};

pub(crate) struct Account {
    pub name: String,
    /// As Organizations spells it: `ACTIVE`, `SUSPENDED` and so on.
    pub state: &'static str,
    pub in_organization: bool,
    /// The IDs of the organizational units above the account, from the root down.
    pub units: Vec<&'static str>,
    /// The one role that may be assumed, if any.
    pub auditor_role: Option<&'static str>,
    pub external_id: Option<&'static str>,
    /// The enabled Regions.
    pub regions: BTreeMap<String, Region>,
    /// By the role's name. Any other role trusts EC2.
    pub trust_policies: BTreeMap<String, String>,
    /// By the ARN of a role or user.
    pub policies: BTreeMap<String, Policies>,
    /// By kind and lower-case name. `None` marks a deleted principal.
    principals: BTreeMap<(&'static str, String), Option<Principal>>,
}

#[derive(Default)]
pub(crate) struct Region {
    pub clusters: BTreeMap<String, Cluster>,
    pub trail: Vec<Value>,
    /// EKS refuses the Fargate calls of every caller there.
    pub lacks_fargate: bool,
}

pub(crate) struct Principal {
    pub arn: String,
    pub created: Timestamp,
    is_implied: bool,
}

impl Account {
    pub(super) fn new(id: &str, home_region: &str) -> Self {
        Self {
            name: format!("account-{id}"),
            state: "ACTIVE",
            in_organization: true,
            units: Vec::new(),
            auditor_role: Some("EksAccessAuditor"),
            external_id: None,
            regions: BTreeMap::from([(home_region.to_owned(), Region::default())]),
            trust_policies: BTreeMap::new(),
            policies: BTreeMap::new(),
            principals: BTreeMap::new(),
        }
    }

    /// Enables the Region if it is new.
    pub(crate) fn region(&mut self, name: &str) -> &mut Region {
        self.regions.entry(name.to_owned()).or_default()
    }

    /// `kind` is `role` or `user`.
    pub(crate) fn principals(&self, kind: &str) -> impl Iterator<Item = &Principal> {
        let of_kind = self.principals.iter().filter(move |((its_kind, _), _)| *its_kind == kind);
        of_kind.filter_map(|(_, principal)| principal.as_ref())
    }

    pub(crate) fn principal(&self, arn: &str) -> Option<&Principal> {
        self.principals.get(&key(arn)?)?.as_ref()
    }

    pub(super) fn set_principal(&mut self, arn: &str, created: Option<Timestamp>) {
        let principal =
            created.map(|created| Principal { arn: arn.to_owned(), created, is_implied: false });
        self.principals.insert(key(arn).expect("the ARN of a role or user"), principal);
    }

    /// aws-auth names roles without their paths, so of two spellings the longer is the true one.
    pub(super) fn imply_principal(&mut self, arn: &str) {
        let Some(key) = key(arn) else { return };
        let implied =
            || Principal { arn: arn.to_owned(), created: PRINCIPALS_CREATED, is_implied: true };
        if let Some(known) = self.principals.entry(key).or_insert_with(|| Some(implied()))
            && known.is_implied
            && known.arn.len() < arn.len()
        {
            *known = implied();
        }
    }
}

fn key(arn: &str) -> Option<(&'static str, String)> {
    let ["arn", _, "iam", "", _, resource] = arn.split(':').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (kind, _) = resource.split_once('/')?;
    let kind = ["role", "user"].into_iter().find(|known| *known == kind)?;
    Some((kind, principal_name(arn).to_lowercase()))
}
