//! Those behind a role, as a review names them: roles, pipelines, services, groups and people.

use serde::Serialize;

use super::provider::Provider;
use super::{Callers, Hop, Trust, Trustee};
use crate::access::permissions::Decision;
use crate::model::{PersonStatus, Principal, PrincipalKind, Reading, word_enum};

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
        /// Whoever is behind a role for which that could not be read.
        Unknown,
    }
}

impl AssumerKind {
    /// The name, with the kind if the name does not show it.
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

/// Someone who can assume a mapped role. The serialized fields are public.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Assumer {
    pub kind: AssumerKind,
    pub name: String,
    /// The group and the roles between it and the mapped role, in the order that they are used.
    pub via: Vec<String>,
    pub can_assume: Decision,
    /// What could not be decided, or why the answer is no or unknown.
    pub conditions: Vec<String>,
    /// Of a person, if Identity Center gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<PersonStatus>,
    /// The role that it assumes first.
    #[serde(skip)]
    pub role: Principal,
    /// `None` for a person, a group or an unknown.
    #[serde(skip)]
    pub trustee: Option<Trustee>,
}

impl Trust<'_> {
    /// Everyone behind a mapped role, nearest first.
    pub(crate) fn assumers(self, mapped: &Principal) -> Vec<Assumer> {
        let mut assumers = Vec::new();
        for hop in self.behind(mapped) {
            if hop.role.is_of_identity_center() {
                assumers.extend(self.people(&hop));
                continue;
            }
            match &hop.trustees {
                Ok(trustees) => assumers.extend(trustees.iter().map(|it| self.assumer(it, &hop))),
                Err(why) => assumers.push(hop.unknown(&why.to_string())),
            }
        }
        // A cycle leads back to the role itself.
        assumers
            .retain(|it| it.name.parse::<Principal>().map_or(true, |it| it.key() != mapped.key()));
        assumers
    }

    fn assumer(self, trustee: &Trustee, hop: &Hop) -> Assumer {
        let (kind, name) = self.describe(trustee, &hop.role);
        let mut assumer = hop.assumer(kind, name);
        assumer.conditions.splice(0..0, trustee.undecided());
        if !trustee.is_certain() {
            assumer.can_assume = Decision::Unknown;
        }
        Assumer { trustee: Some(trustee.clone()), ..assumer }
    }

    /// One caller in place of the set that takes it in, if that decides every condition.
    pub(crate) fn surely_among(self, set: &Assumer, caller: Callers) -> Option<Assumer> {
        let wide = set.trustee.as_ref()?;
        let is_rest_certain = set.conditions.len() == wide.undecided().len();
        let one = self
            .limited_to(wide, caller, &set.role)
            .filter(|it| is_rest_certain && it.is_certain())?;
        let ((kind, name), conditions) = (self.describe(&one, &set.role), one.undecided());
        Some(Assumer {
            kind,
            name,
            conditions,
            can_assume: Decision::Yes,
            trustee: Some(one),
            ..set.clone()
        })
    }

    /// A trustee of `role`, for a sentence.
    pub(crate) fn name_of(self, trustee: &Trustee, role: &Principal) -> String {
        let (kind, name) = self.describe(trustee, role);
        kind.label(&name)
    }

    fn describe(self, trustee: &Trustee, role: &Principal) -> (AssumerKind, String) {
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
                        let mut clusters = self.fleet.clusters.iter();
                        let cluster = clusters.find(|it| it.oidc_issuer() == Some(issuer));
                        let place = cluster.map_or_else(|| issuer.clone(), |it| it.arn.to_string());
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

    /// Only Identity Center writes the trust policy of its roles, and it admits those assigned.
    fn people(self, hop: &Hop) -> Vec<Assumer> {
        let directory = match self.fleet.directory.as_ref().map(Reading::known) {
            Some(Ok(Some(directory))) => directory,
            Some(Err(unread)) => return vec![hop.unknown(&unread.cause)],
            _ => {
                return vec![
                    hop.unknown("Identity Center was not read; scan with --identity-center"),
                ];
            }
        };
        let assignment = match directory.roles.get(&hop.role.key()).map(Reading::known) {
            Some(Ok(Some(assignment))) => assignment,
            Some(Ok(None)) => {
                return vec![hop.unknown("Identity Center has no such permission set")];
            }
            Some(Err(unread)) => return vec![hop.unknown(&unread.cause)],
            None => return vec![hop.unknown("its assignments have not been read yet")],
        };
        let groups = directory.groups_of(assignment);
        let groups = groups.map(|(_, group)| hop.assumer(AssumerKind::Group, group.name.clone()));
        let people = directory.members(assignment).map(|member| {
            let mut assumer = hop.assumer(AssumerKind::Person, member.person.name.clone());
            assumer
                .via
                .splice(0..0, member.group.map(|(_, group)| format!("group {}", group.name)));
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

impl Hop {
    fn assumer(&self, kind: AssumerKind, name: String) -> Assumer {
        Assumer {
            kind,
            name,
            via: self.via.iter().map(ToString::to_string).collect(),
            can_assume: if self.conditions.is_empty() { Decision::Yes } else { Decision::Unknown },
            conditions: self.conditions.clone(),
            status: None,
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
