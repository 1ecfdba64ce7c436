//! Describes someone who is behind a role, as an access review names them.

use std::sync::Arc;

use super::path::{WITHOUT_SCPS, abridged};
use super::{Graph, Hop};
use crate::access::permissions::Decision;
use crate::access::trust::{Callers, Provider, Trustee};
use crate::model::{AccountId, PersonStatus, Principal, PrincipalKind, Reading, word_enum};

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
        /// The roles and users of one account that can edit their own permissions.
        AccountAdmins,
        Organization,
        Anyone,
        Service,
        /// A user that a cluster's OIDC provider signs in.
        OidcUser,
        OidcGroup,
        Anonymous,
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
            Self::OidcUser => "OIDC user ",
            Self::OidcGroup => "OIDC group ",
            Self::AccountAdmins => "the ",
            _ => "",
        };
        format!("{kind}{name}")
    }
}

/// Someone who can assume a mapped role.
#[derive(Clone)]
pub(crate) struct Assumer {
    pub kind: AssumerKind,
    pub name: String,
    pub can_assume: Decision,
    /// The first role that this assumer assumes on the way to the mapped role.
    pub hop: Hop,
    /// What could not be decided about that first step, or why the answer is no or unknown.
    pub own_conditions: Vec<String>,
    pub origin: Origin,
    /// Whether an SCP that was not read may deny the first step.
    pub(super) lacks_scps: bool,
    /// The administrator at which the hops end, if they do not end at a mapped role.
    pub(super) administrator: Option<Arc<Principal>>,
}

/// What puts an assumer behind its first role.
#[derive(Clone)]
pub(crate) enum Origin {
    Trustee(Arc<Trustee>),
    /// An assignment in Identity Center. `group` is the group through which a person has it.
    Assignment {
        group: Option<String>,
        status: Option<PersonStatus>,
    },
    /// A Pod Identity association of the service account with this username. If the association
    /// has a target role, `first_role` is its own role.
    Association {
        account: String,
        first_role: Option<Box<Principal>>,
    },
    /// Being this administrator of an account.
    Administrator(Box<Principal>),
    /// Nothing that admits anyone, or nothing that was read.
    Nothing,
}

impl Assumer {
    /// `hop` has the role that it assumes first.
    pub(super) fn new(kind: AssumerKind, name: String, hop: &Hop, origin: Origin) -> Self {
        let can_assume = if hop.is_certain() { Decision::Yes } else { Decision::Unknown };
        let (hop, own_conditions) = (hop.clone(), Vec::new());
        let (lacks_scps, administrator) = (false, None);
        Self { kind, name, can_assume, hop, own_conditions, origin, lacks_scps, administrator }
    }

    /// Limits the answer to `most`, for this reason.
    pub(super) fn limited(mut self, most: Decision, why: impl Into<String>) -> Self {
        self.can_assume = self.can_assume.min(most);
        self.own_conditions.push(why.into());
        self
    }

    pub(crate) fn role(&self) -> &Principal {
        self.hop.role()
    }

    pub(crate) fn label(&self) -> String {
        self.kind.label(&self.name)
    }

    pub(crate) fn trustee(&self) -> Option<&Trustee> {
        if let Origin::Trustee(trustee) = &self.origin { Some(trustee) } else { None }
    }

    /// `None` unless the assumer is one role or user.
    pub(crate) fn principal(&self) -> Option<Principal> {
        match &self.origin {
            Origin::Administrator(who) => Some(Principal::clone(who)),
            _ => self.trustee()?.principal(&self.role().partition),
        }
    }

    /// Returns the Identity Center group through which a person is assigned.
    pub(crate) fn group(&self) -> Option<&str> {
        if let Origin::Assignment { group, .. } = &self.origin { group.as_deref() } else { None }
    }

    /// Returns a person's status, if Identity Center gives one.
    pub(crate) fn status(&self) -> Option<PersonStatus> {
        if let Origin::Assignment { status, .. } = self.origin { status } else { None }
    }

    /// Lists the group and the roles between this assumer and the mapped role, in the order of
    /// their use. The middle of a long chain is only counted.
    pub(crate) fn via(&self) -> Vec<String> {
        let first = match &self.origin {
            Origin::Association { first_role, .. } => first_role.as_deref(),
            _ => None,
        };
        let roles: Vec<_> =
            first.into_iter().chain(self.hop.via()).chain(self.administrator.as_deref()).collect();
        let group = self.group().map(|name| AssumerKind::Group.label(name));
        group.into_iter().chain(abridged(&roles, ToString::to_string)).collect()
    }

    /// Describes what could not be decided, or why the answer is no or unknown.
    pub(crate) fn conditions(&self) -> Vec<String> {
        let mut later = self.hop.conditions();
        later.retain(|later| !self.own_conditions.iter().any(|own| later.ends_with(own)));
        let lacks_scps =
            self.can_assume == Decision::Yes && (self.lacks_scps || self.hop.lacks_scps());
        later.extend(lacks_scps.then(|| WITHOUT_SCPS.to_owned()));
        [self.own_conditions.clone(), later].concat()
    }
}

impl std::fmt::Debug for Assumer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.label(), self.can_assume)
    }
}

impl Graph<'_> {
    pub(super) fn assumer(&self, trustee: Arc<Trustee>, hop: &Hop) -> Assumer {
        let (kind, name) = self.describe(&trustee, hop.role());
        let (most, own_conditions, lacks_scps) = match trustee.principal(&hop.role().partition) {
            Some(caller) => {
                let verdict = self.assumption(&trustee, &caller, hop.role());
                (verdict.decision, verdict.reasons, verdict.lacks_scps)
            }
            None if trustee.is_certain() => (Decision::Yes, trustee.undecided(), false),
            None => (Decision::Unknown, trustee.undecided(), false),
        };
        let assumer = Assumer::new(kind, name, hop, Origin::Trustee(trustee));
        Assumer { can_assume: assumer.can_assume.min(most), own_conditions, lacks_scps, ..assumer }
    }

    /// Narrows an assumer that is a set of callers to one caller. Returns `None` if the trust
    /// policy or the caller's own policies refuse it.
    pub(crate) fn narrowed(&self, set: &Assumer, caller: impl Into<Callers>) -> Option<Assumer> {
        let one = self.trust.limited_to(set.trustee()?, caller, set.role())?;
        let one = Assumer {
            administrator: set.administrator.clone(),
            ..self.assumer(Arc::new(one), &set.hop)
        };
        (one.can_assume != Decision::No).then_some(one)
    }

    /// Whether the scan listed the IAM of every account in which a pattern can match.
    pub(crate) fn has_listed(&self, pattern: &Assumer) -> bool {
        let Some(trustee) = pattern.trustee() else { return false };
        let is_listed =
            |id: &AccountId| self.fleet.accounts.get(id).is_some_and(|it| it.iam.value().is_some());
        if let Callers::Iam { account: Some(id), .. } = &trustee.callers {
            return is_listed(id);
        }
        let own = self.fleet.organization.as_ref().and_then(Reading::value);
        own.zip(trustee.organizations()).is_some_and(|(own, paths)| {
            paths.iter().all(|path| path.split('/').next() == own.id.as_deref())
                && own.members.iter().all(is_listed)
        })
    }

    /// Returns a name for a trustee of `role` that can be used in a sentence.
    pub(crate) fn name_of(&self, trustee: &Trustee, role: &Principal) -> String {
        let (kind, name) = self.describe(trustee, role);
        kind.label(&name)
    }

    pub(super) fn describe(&self, trustee: &Trustee, role: &Principal) -> (AssumerKind, String) {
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
                match Provider::of_subject(issuer, subject) {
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
            Callers::Service { .. } if trustee.is_pod_identity() => (
                Kind::PodIdentity,
                format!("the pods that an association in account {} names", role.account),
            ),
            Callers::Service { name } => (Kind::Service, name.clone()),
        }
    }
}
