//! Finds the users and groups that RBAC binds and a cluster's OIDC providers can assert.
//!
//! No API lists a provider's users, so the bound names under its prefixes stand for them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Entrance, Entrant, Identity, OidcIdentity};
use crate::access::bindings::EVERYONE;
use crate::access::{Access, MASTERS};
use crate::model::text_safety::some_of;
use crate::model::{AUDITOR_GROUP, Cluster, OidcProvider, RbacSubject};

/// Kubernetes, EKS and IAM name their own users and groups with these prefixes.
const BUILT_IN: [&str; 4] = ["system:", "eks:", "arn:", "kube-apiserver"];

impl OidcProvider {
    /// Returns what the API server puts before the username claim.
    fn prefix_of_users(&self) -> String {
        match self.username_prefix.as_deref() {
            Some("-") => String::new(),
            Some(prefix) => prefix.to_owned(),
            None if self.names_users_by_email() => String::new(),
            None => format!("{}#", self.issuer_url),
        }
    }

    fn names_users_by_email(&self) -> bool {
        self.username_claim.as_deref() == Some("email")
    }

    /// Returns what the API server puts before each group, or `None` if it reads no groups.
    fn prefix_of_groups(&self) -> Option<&str> {
        self.groups_claim.as_ref().map(|_| self.groups_prefix.as_deref().unwrap_or_default())
    }

    /// Whether the provider can assert any group at all, such as one that IAM mappings give.
    pub(crate) fn has_unprefixed_groups(&self) -> bool {
        self.prefix_of_groups() == Some("")
    }

    /// Returns the value of the claim that gives a caller this username or group, if one does.
    fn claim_for<'a>(&self, subject: &'a RbacSubject) -> Option<&'a str> {
        let claim = match subject {
            RbacSubject::User(name) => name
                .strip_prefix(&self.prefix_of_users())
                .filter(|claim| claim.contains('@') || !self.names_users_by_email()),
            RbacSubject::Group(name) => name.strip_prefix(self.prefix_of_groups()?),
        }?;
        let is_reserved = claim == subject.name() && is_built_in(subject);
        (!claim.is_empty() && !is_reserved).then_some(claim)
    }
}

fn is_built_in(subject: &RbacSubject) -> bool {
    let name = subject.name();
    name == AUDITOR_GROUP || BUILT_IN.iter().any(|prefix| name.starts_with(prefix))
}

pub(super) fn entrants(cluster: &Cluster, access: &Access) -> Vec<Entrant> {
    let Some(rbac) = &access.rbac else { return Vec::new() };
    let everyone = RbacSubject::Group(EVERYONE.to_owned());
    let entrant = |subject: RbacSubject, claim: &str, issuers, via, reason| {
        let subjects: Vec<_> = [subject.clone(), everyone.clone()].into_iter().dedup().collect();
        let identity = Identity::Oidc(OidcIdentity { claim: claim.to_owned(), subject, issuers });
        Entrant::of_subjects(identity, via, &subjects, rbac, reason)
    };
    let providers = match cluster.oidc_providers.items() {
        Ok([]) => return Vec::new(),
        Ok(providers) => providers,
        Err(_) => {
            let mapped = mapped_subjects(access);
            let unexplained =
                rbac.subjects().filter(|name| !is_built_in(name) && !mapped.contains(name));
            let possible = unexplained.map(|subject| {
                let reason = "the cluster's OIDC providers were not read".to_owned();
                entrant(subject.clone(), subject.name(), Vec::new(), Entrance::PossiblyOidc, reason)
            });
            return possible.collect();
        }
    };
    // Whoever a provider signs in gets the bindings of every authenticated caller.
    let has_open_bindings = rbac
        .bindings_of(&everyone)
        .is_some_and(|all| all.bound.iter().any(|bound| !bound.is_default_discovery()));
    let mapped = mapped_subjects(access);
    let asserted = rbac.subjects().filter_map(|subject| {
        let claims = providers.iter().filter_map(|provider| {
            let is_open = subject == everyone && has_open_bindings;
            Some((provider, provider.claim_for(&subject).or(is_open.then_some(EVERYONE))?))
        });
        let (by, claims): (Vec<_>, Vec<_>) = claims.unzip();
        let claim = claims.first()?;
        let names =
            by.iter().map(|provider| format!("{} ({})", provider.name, provider.issuer_url));
        let who = if subject == everyone { "everyone who signs in" } else { "signs in" };
        let reason = format!("{who} through the OIDC provider {}", { names }.join(" or "));
        let issuers = by.iter().map(|provider| provider.issuer_url.clone()).collect();
        let mut found = entrant(subject.clone(), claim, issuers, Entrance::Oidc, reason);
        if subject != everyone && mapped.contains(&subject) {
            found.reasons.push(format!("an IAM mapping gives the {subject} too"));
        }
        Some(found)
    });
    asserted.collect()
}

/// Returns the usernames and groups that IAM mappings give, bound or not.
fn mapped_subjects(access: &Access) -> BTreeSet<RbacSubject> {
    let mut all = BTreeSet::new();
    for who in access.principals() {
        let (_, grant) = who.configured();
        all.insert(RbacSubject::User(grant.username));
        all.extend(grant.groups.into_iter().map(RbacSubject::Group));
        let bound = who.effective.iter().flat_map(|effective| &effective.bindings.subjects);
        all.extend(bound.filter_map(|bindings| Some(bindings.bound.first()?.subject.clone())));
    }
    all
}

/// Describes each provider whose unprefixed claims can equal a name that IAM mappings give.
pub(crate) fn collisions(cluster: &Cluster, access: &Access) -> Vec<String> {
    let providers = cluster.oidc_providers.items().unwrap_or_default();
    providers.iter().filter_map(|provider| collision(provider, access)).collect()
}

pub(crate) fn collision(provider: &OidcProvider, access: &Access) -> Option<String> {
    let collides = |subject: &RbacSubject| {
        provider.claim_for(subject) == Some(subject.name()) && !subject.name().contains("{{")
    };
    let shared = mapped_subjects(access).into_iter().filter(collides).map(|it| it.to_string());
    // Kubernetes does not filter this group out of a token. Whether EKS does is not documented.
    let masters = provider.has_unprefixed_groups().then(|| format!("group {MASTERS}"));
    let names: Vec<_> = shared.chain(masters).collect();
    (!names.is_empty()).then(|| {
        format!(
            "The OIDC provider {} adds no prefix to a claim, so that claim can collide with names \
             that IAM mappings give: {}. Whoever can set it at the provider may get that access. \
             Associate the provider again, with a groupsPrefix and a usernamePrefix.",
            provider.name,
            some_of(&names)
        )
    })
}
