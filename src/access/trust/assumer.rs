//! Lists who is behind a role, as an access review names them: roles, pipelines, services, groups
//! and people.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use super::provider::Provider;
use super::{Callers, Hop, TrustIndex, Trustee};
use crate::access::permissions::Decision;
use crate::model::{PersonStatus, Principal, PrincipalKey, PrincipalKind, Reading, word_enum};

word_enum! { "kebab-case",
    pub(crate) enum AssumerKind {
        Person,
        Group,
        Github,
        Gitlab,
        TerraformCloud,
        Irsa,
        PodIdentity,
        Oidc,
        Saml,
        User,
        Role,
        /// The roles and users, present or future, whose ARN matches.
        Pattern,
        Account,
        Organization,
        Anyone,
        Service,
        /// The unknown callers of a role whose trust policy or assignments could not be read.
        Unknown,
    }
}

impl AssumerKind {
    /// Returns the name, prefixed with the kind unless the name already shows it.
    pub(crate) fn label(self, name: &str) -> String {
        let kind = match self {
            Self::Group => "group ",
            Self::Github => "GitHub ",
            Self::Gitlab => "GitLab ",
            Self::TerraformCloud => "Terraform Cloud ",
            Self::Irsa => "IRSA ",
            Self::PodIdentity => "Pod Identity: ",
            Self::Oidc => "OIDC ",
            Self::Service => "service ",
            _ => "",
        };
        format!("{kind}{name}")
    }
}

/// Someone who can assume a mapped role. The serialized fields are part of the public JSON.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Assumer {
    pub kind: AssumerKind,
    pub name: String,
    /// The group and the roles between this assumer and the mapped role, in the order of their use.
    pub via: Vec<String>,
    pub can_assume: Decision,
    /// What could not be decided, or why the answer is no or unknown.
    pub conditions: Vec<String>,
    /// A person's status, if Identity Center gives one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<PersonStatus>,
    /// The Identity Center group through which a person is assigned.
    #[serde(skip)]
    pub group: Option<String>,
    /// The first role that this assumer assumes on the way to the mapped role.
    #[serde(skip)]
    pub role: Principal,
    /// `None` for the kinds `Person`, `Group` and `Unknown`.
    #[serde(skip)]
    pub trustee: Option<Trustee>,
}

impl Assumer {
    /// `None` unless the assumer is one role or user.
    pub(crate) fn principal(&self) -> Option<Principal> {
        self.trustee.as_ref()?.principal(&self.role.partition)
    }
}

impl TrustIndex<'_> {
    /// Lists everyone behind a mapped role, nearest first. `hops` come from [`Self::behind`].
    pub(crate) fn assumers(&self, hops: &[Arc<Hop>]) -> Vec<Assumer> {
        self.assumers_where(hops, |_| true)
    }

    /// Like [`Self::assumers`], but `is_listed` picks which matches of a pattern to list.
    pub(crate) fn assumers_where(
        &self,
        hops: &[Arc<Hop>],
        is_listed: impl Fn(&Principal) -> bool,
    ) -> Vec<Assumer> {
        let Some(mapped) = hops.first().map(|hop| hop.role.key()) else { return Vec::new() };
        let mut assumers = Vec::new();
        for hop in hops {
            let chain = self.chain_from(hop);
            if hop.role.is_of_identity_center() {
                assumers.extend(self.people(&chain));
                continue;
            }
            match hop.trustees() {
                Ok(trustees) => {
                    let mut trustees = trustees.to_vec();
                    for (position, matches) in &hop.policy.patterns {
                        let listed = matches.values().filter(|caller| is_listed(caller));
                        trustees.extend(
                            listed.filter_map(|caller| self.matched(hop, *position, caller)),
                        );
                    }
                    // A cycle leads back to the mapped role itself.
                    trustees.retain(|trustee| {
                        trustee
                            .principal(&hop.role.partition)
                            .is_none_or(|named| named.key() != mapped)
                    });
                    assumers.extend(trustees.iter().map(|trustee| self.assumer(trustee, &chain)));
                }
                Err(why) => assumers.push(chain.unknown(&why.to_string())),
            }
        }
        assumers
    }

    /// Lists which of the `wanted` roles and users are behind a mapped role, nearest first.
    pub(crate) fn assumers_among<'k>(
        &self,
        hops: &[Arc<Hop>],
        wanted: &'k BTreeSet<PrincipalKey>,
    ) -> Vec<(&'k PrincipalKey, Assumer)> {
        let Some(mapped) = hops.first().map(|hop| hop.role.key()) else { return Vec::new() };
        let mut assumers = Vec::new();
        for hop in hops.iter().filter(|hop| !hop.role.is_of_identity_center()) {
            let named = hop.policy.named.iter().filter_map(|(position, key, _)| {
                Some((wanted.get(key)?, hop.policy.known_trustees()[*position].clone()))
            });
            let matched = hop.policy.patterns.iter().flat_map(|(position, matches)| {
                wanted
                    .iter()
                    .filter_map(|key| Some((key, self.matched(hop, *position, matches.get(key)?)?)))
            });
            for (key, trustee) in named.chain(matched).filter(|(key, _)| **key != mapped) {
                assumers.push((key, self.assumer(&trustee, &self.chain_from(hop))));
            }
        }
        assumers
    }

    /// Narrows the pattern at `position` in the hop's trust policy to one of its matches.
    fn matched(&self, hop: &Hop, position: usize, caller: &Principal) -> Option<Trustee> {
        self.limited_to(&hop.policy.known_trustees()[position], caller, &hop.role)
    }

    fn chain_from(&self, hop: &Hop) -> Chain {
        Chain {
            role: Principal::clone(&hop.role),
            via: hop.via().map(ToString::to_string).collect(),
            conditions: hop.conditions(self),
        }
    }

    fn assumer(&self, trustee: &Trustee, chain: &Chain) -> Assumer {
        let (kind, name) = self.describe(trustee, &chain.role);
        let mut assumer = chain.assumer(kind, name);
        assumer.conditions.splice(0..0, trustee.undecided());
        if !trustee.is_certain() {
            assumer.can_assume = Decision::Unknown;
        }
        Assumer { trustee: Some(trustee.clone()), ..assumer }
    }

    /// Narrows an assumer that is a set of callers to one caller, if that caller can certainly
    /// assume the mapped role.
    pub(crate) fn surely_among(&self, set: &Assumer, caller: Callers) -> Option<Assumer> {
        let wide = set.trustee.as_ref()?;
        let is_rest_certain = set.conditions.len() == wide.undecided().len();
        let one = self
            .limited_to(wide, caller, &set.role)
            .filter(|trustee| is_rest_certain && trustee.is_certain())?;
        let (kind, name) = self.describe(&one, &set.role);
        Some(Assumer {
            kind,
            name,
            conditions: one.undecided(),
            can_assume: Decision::Yes,
            trustee: Some(one),
            ..set.clone()
        })
    }

    /// Returns a name for a trustee of `role` that can be used in a sentence.
    pub(crate) fn name_of(&self, trustee: &Trustee, role: &Principal) -> String {
        let (kind, name) = self.describe(trustee, role);
        kind.label(&name)
    }

    fn describe(&self, trustee: &Trustee, role: &Principal) -> (AssumerKind, String) {
        use AssumerKind as Kind;
        if let Some(named) = trustee.principal(&role.partition) {
            let kind = if named.kind == PrincipalKind::Role { Kind::Role } else { Kind::User };
            return (kind, named.to_string());
        }
        match &trustee.callers {
            Callers::Iam { resource, .. } if resource != "*" => {
                (Kind::Pattern, trustee.callers.arn(&role.partition).unwrap_or_default())
            }
            Callers::Iam { account: Some(id), .. } if trustee.is_delegated => {
                (Kind::Account, format!("whoever account {id} allows"))
            }
            Callers::Iam { account: Some(id), .. } => {
                (Kind::Account, format!("everyone in account {id}"))
            }
            Callers::Iam { account: None, .. } => match trustee.organizations() {
                Some(ids) => (
                    Kind::Organization,
                    format!("whoever an account in {} allows", ids.join(" or ")),
                ),
                None => (Kind::Anyone, "anyone with an AWS account".to_owned()),
            },
            Callers::Oidc { issuer, subject } => {
                let known = |kind| (kind, subject.clone());
                match Provider::of(issuer) {
                    Provider::Github => known(Kind::Github),
                    Provider::Gitlab => known(Kind::Gitlab),
                    Provider::TerraformCloud => known(Kind::TerraformCloud),
                    Provider::Eks => {
                        let cluster = self.cluster_with_issuer(issuer);
                        let place = cluster
                            .map_or_else(|| issuer.clone(), |cluster| cluster.arn.to_string());
                        (Kind::Irsa, format!("{subject} in {place}"))
                    }
                    Provider::Other => (Kind::Oidc, format!("{subject} from {issuer}")),
                }
            }
            Callers::Saml { provider } => (Kind::Saml, format!("whoever {provider} vouches for")),
            Callers::Service { name } if name == "pods.eks.amazonaws.com" => (
                Kind::PodIdentity,
                format!("the pods that an association in account {} names", role.account),
            ),
            Callers::Service { name } => (Kind::Service, name.clone()),
        }
    }

    /// Lists the groups and people that are assigned an Identity Center role. Only Identity Center
    /// writes such a role's trust policy, which admits exactly those.
    fn people(&self, chain: &Chain) -> Vec<Assumer> {
        let directory = match self.fleet.directory.as_ref().map(Reading::live_or_copy) {
            Some(Ok(Some(directory))) => directory,
            Some(Err(unread)) => return vec![chain.unknown(&unread.cause)],
            _ => {
                return vec![
                    chain.unknown("Identity Center was not read; scan with --identity-center"),
                ];
            }
        };
        let assignment = match directory.roles.get(&chain.role.key()).map(Reading::live_or_copy) {
            Some(Ok(Some(assignment))) => assignment,
            Some(Ok(None)) => {
                return vec![chain.unknown("Identity Center has no such permission set")];
            }
            Some(Err(unread)) => return vec![chain.unknown(&unread.cause)],
            None => return vec![chain.unknown("its assignments have not been read yet")],
        };
        let groups = directory.groups_of(assignment);
        let groups = groups.map(|(_, group)| chain.assumer(AssumerKind::Group, group.name.clone()));
        let people = directory.members(assignment).map(|member| {
            let mut assumer = chain.assumer(AssumerKind::Person, member.person.name.clone());
            assumer.group = member.group.map(|(_, group)| group.name.clone());
            let label = assumer.group.as_deref().map(|name| AssumerKind::Group.label(name));
            assumer.via.splice(0..0, label);
            assumer.status = member.person.status;
            if !member.person.is_enabled() {
                assumer.can_assume = Decision::No;
                assumer.conditions.insert(0, "disabled in Identity Center".to_owned());
            }
            assumer
        });
        groups.chain(people).collect()
    }
}

/// The chain from a hop's role to the mapped role. Everyone who can assume the hop's role shares
/// it.
struct Chain {
    role: Principal,
    via: Vec<String>,
    conditions: Vec<String>,
}

impl Chain {
    fn assumer(&self, kind: AssumerKind, name: String) -> Assumer {
        Assumer {
            kind,
            name,
            via: self.via.clone(),
            can_assume: if self.conditions.is_empty() { Decision::Yes } else { Decision::Unknown },
            conditions: self.conditions.clone(),
            status: None,
            group: None,
            role: self.role.clone(),
            trustee: None,
        }
    }

    fn unknown(&self, why: &str) -> Assumer {
        let name = match self.role.permission_set().filter(|_| self.role.is_of_identity_center()) {
            Some(set) => format!("whoever is assigned {set} in account {}", self.role.account),
            None => format!("whoever can assume {}", self.role.short()),
        };
        let mut assumer = self.assumer(AssumerKind::Unknown, name);
        assumer.conditions.insert(0, why.to_owned());
        Assumer { can_assume: Decision::Unknown, ..assumer }
    }
}
