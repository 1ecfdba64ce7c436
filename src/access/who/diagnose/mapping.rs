//! Checks the step that gives Unauthorized: whether an access entry or a row admits the role.

use crate::access::entrants::has_hidden_creator;
use crate::access::near_mapping::{Flaw, NearMapping};
use crate::access::trust::Callers;
use crate::access::who::diagnosis::{Diagnosis, Fault, Stage};
use crate::access::{Effective, Entrance, PrincipalAccess, Routes, Via};
use crate::model::{Mode, Principal, PrincipalKind};

pub(super) const UNREAD: &str = "not every mapping was read";

/// The service that assumes the role of an EKS capability, such as Argo CD.
const CAPABILITIES: &str = "capabilities.eks.amazonaws.com";

/// Names the kinds of mapping that a mode uses.
pub(super) fn sources(mode: Mode) -> &'static str {
    match mode {
        Mode::ConfigMap => "aws-auth row",
        Mode::ApiAndConfigMap => "access entry or aws-auth row",
        Mode::Api => "access entry",
    }
}

pub(super) struct MappingCheck<'a> {
    pub role: &'a Principal,
    /// A mapped role that this one can assume.
    pub host: Option<&'a Principal>,
    pub near: &'a [NearMapping<'a>],
    pub routes: Routes<'a>,
}

impl MappingCheck<'_> {
    /// Adds the step, and returns what the role gets if it is admitted.
    pub(super) fn run(&self, diagnosis: &mut Diagnosis) -> Option<Effective> {
        let (role, access) = (self.role, self.routes.access);
        let mapped = access.get(&role.key());
        if let Some((who, own)) = mapped.and_then(|who| Some((who, who.effective.as_ref()?))) {
            diagnosis.pass(Stage::Mapping, admission(who, own));
            return Some(own.clone());
        }
        let mut entrants = self.routes.entrants().iter();
        let seen = entrants.find(|it| it.via == Entrance::Log && it.works && it.is_of(role));
        if let Some(seen) = seen {
            let passes = if seen.is_creator { Diagnosis::pass } else { Diagnosis::doubt };
            passes(diagnosis, Stage::Mapping, seen.reasons.join("; "));
            return seen.effective.clone();
        }
        if access.complete().is_err() {
            diagnosis.doubt(Stage::Mapping, UNREAD);
            return None;
        }
        let has_row = mapped.is_some_and(|who| who.row.is_some() && who.true_user_arn().is_none());
        if !has_row && access.maps_account(role.account) && !access.is_out_of_reach(role) {
            diagnosis.pass(Stage::Mapping, format!("mapAccounts admits account {}", role.account));
            return Some(access.unnamed(&role.as_caller()));
        }
        let (fault, reason) = self.broken(mapped).unwrap_or_else(|| {
            diagnosis.nearest_miss = nearest_miss(role, self.routes);
            self.unmapped()
        });
        diagnosis.fail(Stage::Mapping, fault, reason);
        None
    }

    /// Finds the mapping that was meant for the role, and says what is wrong with it.
    fn broken(&self, mapped: Option<&PrincipalAccess>) -> Option<(Fault, String)> {
        let (role, name) = (self.role, self.role.short());
        if let Some(who) = mapped.filter(|who| who.configured().1.excludes(role)) {
            let reason = format!("{name} is mapped, but {}", who.why_no_access());
            return Some((Fault::WrongNodeGrant, reason));
        }
        let Some(near) = self.near.iter().find(|it| it.is_for(role, self.routes.cluster)) else {
            let near = self.near.iter().find(|near| near.is_misspelling_of(role))?;
            let Flaw::Gone(who) = near.flaw else { return None };
            let reason = format!(
                "nothing maps {name}, and the {} for {} names nobody in IAM",
                who.configured().0,
                near.arn
            );
            return Some((Fault::Misspelt(who.principal.clone()), reason));
        };
        let arn = &near.arn;
        Some(match &near.flaw {
            Flaw::NeverMatches => {
                let why = match arn.parse::<Principal>() {
                    Ok(named) if self.routes.access.is_out_of_reach(&named) => {
                        "the cluster is in another partition"
                    }
                    Ok(named) if named.kind == PrincipalKind::Role => {
                        "a role's ARN in aws-auth must not have a path"
                    }
                    Ok(_) => "the user has another path in IAM",
                    Err(_) => "that names no role or user",
                };
                let reason = format!("the aws-auth row for {arn:?} never matches, because {why}");
                (Fault::NeverMatches(arn.clone()), reason)
            }
            Flaw::DoesNotLoad(problem) => {
                let (key, line) = (&problem.data_key, problem.span.line);
                let reason = format!(
                    "the row for {name} does not load, because of line {line} of {key}: {}",
                    problem.message.trim_end_matches('.')
                );
                (Fault::Malformed(problem.fix.clone()), reason)
            }
            Flaw::IgnoredRow(grant) => (
                Fault::IgnoredRow(grant.clone()),
                format!("{name} has no access entry, and API mode ignores its aws-auth row"),
            ),
            Flaw::IgnoredEntry => (
                Fault::IgnoredEntry,
                format!("{name} has no aws-auth row, and CONFIG_MAP mode ignores its access entry"),
            ),
            Flaw::Stale => (
                Fault::Recreated,
                format!(
                    "the access entry of {name} belongs to a deleted role or user with the same \
                     name"
                ),
            ),
            Flaw::Gone(who) => {
                let reason = format!(
                    "the {} is for {}, which Identity Center has replaced with {name}",
                    who.configured().0,
                    who.principal.short()
                );
                (Fault::Replaced(who.principal.clone()), reason)
            }
        })
    }

    fn unmapped(&self) -> (Fault, String) {
        let (access, name) = (self.routes.access, self.role.short());
        let sources = sources(access.mode);
        match self.host {
            Some(_) if self.is_of_capability() => (
                Fault::UnmappedCapability,
                format!("{name} has no access entry of its own, which an EKS capability needs"),
            ),
            Some(host) => (
                Fault::MustAssume(host.clone()),
                format!("{name} has no {sources} of its own, and gets in only as {}", host.short()),
            ),
            None if self.role.account == self.routes.cluster.arn.account
                && has_hidden_creator(access, self.routes.entrants()) =>
            {
                let creator = "only as the cluster's creator would it get in";
                (Fault::Unmapped, format!("no {sources} admits {name}; {creator}"))
            }
            None => (Fault::Unmapped, format!("no {sources} admits {name}")),
        }
    }

    fn is_of_capability(&self) -> bool {
        let graph = self.routes.graph;
        let policy = graph.trust.policy(self.role);
        let mut trustees = policy.known_trustees().iter();
        let clusters = graph.fleet.clusters.iter();
        let mut roles = clusters.flat_map(|it| it.capability_roles.items().unwrap_or_default());
        trustees.any(|it| matches!(&it.callers, Callers::Service { name } if name == CAPABILITIES))
            || roles.any(|role| role.key() == self.role.key())
    }
}

fn admission(who: &PrincipalAccess, own: &Effective) -> String {
    let name = who.principal.short();
    match (own.via, &who.entry, &who.row) {
        (Via::AccessEntry, _, Some(_)) => {
            format!("an access entry admits {name}, and overrides its aws-auth row")
        }
        (Via::AccessEntry, ..) => format!("an access entry admits {name}"),
        (via, Some(_), _) => {
            format!("the access entry of {name} is stale, so {via} probably applies")
        }
        (Via::AwsAuth, ..) => format!("an aws-auth row admits {name}"),
        (Via::MapAccounts, ..) => format!("mapAccounts admits account {}", who.principal.account),
    }
}

/// Finds a mapped role that the caller may have meant to use in place of `role`.
pub(super) fn nearest_miss(role: &Principal, routes: Routes<'_>) -> Option<String> {
    let trust = &routes.graph.trust;
    let mapped = || routes.access.working().map(|(who, _)| who.true_arn());
    let others = || mapped().filter(|other| other.key() != role.key());
    let namesake = others().find_map(|other| {
        let set = role.permission_set();
        let how = if other.account != role.account && other.name.eq_ignore_ascii_case(&role.name) {
            "has the same name in another account"
        } else if set.is_some() && set == other.permission_set() {
            "is another role of the same permission set"
        } else {
            return None;
        };
        Some(format!("{other} is mapped, and {how}"))
    });
    let is_refused_by = |other: &&Principal| {
        let policy = trust.policy(other);
        let mut trustees = policy.known_trustees().iter();
        routes.graph.policies.has_read(role.account)
            && trustees.any(|trustee| trust.limited_to(trustee, role, other).is_some())
            && !routes.behind(other).iter().any(|hop| hop.role().key() == role.key())
    };
    namesake.or_else(|| {
        let other = others().find(is_refused_by)?.short();
        let name = role.short();
        Some(format!("{other} is mapped and trusts {name}, but IAM refuses it sts:AssumeRole"))
    })
}
