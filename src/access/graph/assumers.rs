//! Lists everyone behind a role: roles, pipelines, pods, services, groups and people.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::assumer::{Assumer, AssumerKind, Origin};
use super::fleet::associations;
use super::node::Session;
use super::path::WITHOUT_TAGS;
use super::{Graph, Hop};
use crate::access::Identity;
use crate::access::permissions::Decision;
use crate::access::trust::{Callers, DeadEnd};
use crate::model::{
    Cluster, PodIdentity, Principal, PrincipalKind, Reading, service_account_username,
};

pub(crate) const NO_DIRECTORY: &str = "Identity Center was not read; scan with --identity-center";

impl Graph<'_> {
    /// Lists everyone behind a mapped role. `hops` come from [`Self::behind`].
    pub(crate) fn assumers(&self, hops: &[Hop]) -> Vec<Arc<Assumer>> {
        let Some(mapped) = hops.first().map(Hop::role) else { return Vec::new() };
        let mut matches = BTreeMap::<_, Vec<_>>::new();
        let (administrators, hops): (Vec<_>, Vec<_>) =
            hops.iter().partition(|it| it.is_administrator());
        for hop in &hops {
            if let Some((trusting, position)) = hop.pattern() {
                matches.entry(trusting.role().clone()).or_default().push((position, hop));
            }
        }
        let with_tags = LazyCell::new(|| {
            let hops = self.behind_any([mapped], Session::TaggedPod).into_iter();
            hops.map(|hop| (hop.role().clone(), hop)).collect::<BTreeMap<_, _>>()
        });
        let tagged = |role: &Principal| with_tags.get(role).cloned();
        let mut all = Vec::new();
        for hop in &hops {
            if hop.role().is_of_identity_center() {
                all.extend(self.people(hop));
                continue;
            }
            let trustees = match &hop.policy.trustees {
                Ok(trustees) => trustees,
                Err(why) => {
                    all.push(unknown(hop, &why.to_string()));
                    continue;
                }
            };
            // If the policies of a trusted account were read, its members are named instead.
            let sets = hop.policy.patterns.iter().filter(|set| set.is_whole_account);
            let sets = sets.filter(|set| set.account.is_some_and(|id| self.policies.has_read(id)));
            let resolved: BTreeSet<_> = sets.map(|set| set.position).collect();
            let named = trustees.iter().enumerate();
            let named = named.filter(|(at, it)| !it.is_pod_identity() && !resolved.contains(at));
            let named = named.map(|(_, trustee)| Arc::clone(trustee));
            // A pattern's matches are listed once, however many roles have the pattern.
            let matched =
                matches.get(hop.role()).into_iter().flatten().filter_map(|(at, caller)| {
                    self.trust.limited_to(&trustees[*at], caller.role(), hop.role()).map(Arc::new)
                });
            for assumer in named.chain(matched).map(|trustee| self.assumer(trustee, hop)) {
                match assumer.principal() {
                    // A cycle leads back to the mapped role itself.
                    Some(caller) if caller.key() == mapped.key() => {}
                    Some(caller) if self.may_always_have_tags(&self.trust.policy(&caller)) => {
                        all.push(match tagged(&self.trust.policy(&caller).role) {
                            Some(_) => assumer,
                            None => assumer.limited(Decision::Unknown, WITHOUT_TAGS),
                        });
                    }
                    _ => all.push(assumer),
                }
            }
            all.extend(self.pods(hop, &tagged));
        }
        let groups = administrators.into_iter().filter_map(administrators_of);
        all.extend(groups.unique_by(|group| group.name.clone()));
        all.extend(hops.first().into_iter().flat_map(|hop| self.dead_ends(hop)));
        all.into_iter().map(Arc::new).collect()
    }

    /// Lists these administrators of an account, and everyone behind them.
    pub(crate) fn behind_administrators(&self, members: &[Principal]) -> Vec<Arc<Assumer>> {
        let mut all = Vec::new();
        for member in members {
            let hops = self.behind(member);
            let kind = if member.kind == PrincipalKind::Role {
                AssumerKind::Role
            } else {
                AssumerKind::User
            };
            let origin = || Origin::Administrator(Box::new(member.clone()));
            let own = hops.first().map(|hop| Assumer::new(kind, member.to_string(), hop, origin()));
            all.extend(own.map(Arc::new));
            let administrator = Arc::new(member.clone());
            all.extend(self.assumers(&hops).into_iter().map(|mut behind| {
                Arc::make_mut(&mut behind).administrator = Some(Arc::clone(&administrator));
                behind
            }));
        }
        all
    }

    /// Lists the service accounts that Pod Identity gives the hop's role. `tagged` returns the hop
    /// of a role from which a session with tags reaches the mapped role.
    fn pods(&self, hop: &Hop, tagged: &impl Fn(&Principal) -> Option<Hop>) -> Vec<Assumer> {
        let role = hop.role();
        let associated = self.associations_of(&role.key());
        let mut all: Vec<_> = associated
            .map(|(cluster, pods)| self.association(cluster, pods, hop, tagged))
            .collect();
        let are_all_read = LazyCell::new(|| {
            self.has_all_of(role.account)
                && self.clusters_in(role.account).all(|cluster| associations(cluster).is_some())
        });
        for trustee in hop.policy.known_trustees().iter().filter(|it| it.is_pod_identity()) {
            let any = |hop: &Hop| self.assumer(Arc::clone(trustee), hop);
            let is_unused = || {
                let mut all = self.clusters_in(role.account).filter_map(associations).flatten();
                !all.any(|pods| pods.role.key() == role.key())
            };
            if !*are_all_read {
                let untagged = || any(hop).limited(Decision::Unknown, WITHOUT_TAGS);
                all.push(tagged(role).map_or_else(untagged, |hop| any(&hop)));
            } else if is_unused() {
                all.push(any(hop).limited(Decision::No, "no association names this role"));
            }
        }
        all
    }

    fn association(
        &self,
        cluster: &Cluster,
        pods: &PodIdentity,
        hop: &Hop,
        tagged: &impl Fn(&Principal) -> Option<Hop>,
    ) -> Assumer {
        let account = service_account_username(&pods.namespace, &pods.service_account);
        let name = format!("{account} in {}", cluster.arn);
        let first_role = pods.target_role.as_ref().map(|_| Box::new(pods.role.clone()));
        let origin = Origin::Association { account, first_role };
        let way = if pods.has_session_tags { tagged(hop.role()) } else { Some(hop.clone()) };
        let assumer =
            Assumer::new(AssumerKind::PodIdentity, name, way.as_ref().unwrap_or(hop), origin);
        match (way, self.admission(cluster, pods, &hop.policy)) {
            (None, _) => assumer.limited(Decision::No, WITHOUT_TAGS),
            (_, None) => assumer.limited(
                Decision::No,
                "a trust policy refuses these pods, or does not allow them sts:TagSession",
            ),
            (_, Some(conditions)) => {
                conditions.into_iter().fold(assumer, |it, why| it.limited(Decision::Unknown, why))
            }
        }
    }

    /// Lists those whom the hop's trust policy seems to admit, each with the reason why it does
    /// not.
    fn dead_ends(&self, hop: &Hop) -> Vec<Assumer> {
        let assumer = |dead_end| {
            let ((kind, name), why) = match dead_end {
                DeadEnd::LiteralWildcard(trustee, why) => {
                    (self.describe(&trustee, hop.role()), why)
                }
                DeadEnd::Deleted(id) => {
                    let kind =
                        if id.starts_with("AIDA") { AssumerKind::User } else { AssumerKind::Role };
                    let why = "IAM shows this ID for a principal that was deleted";
                    ((kind, id), why.to_owned())
                }
            };
            Assumer::new(kind, name, hop, Origin::Nothing).limited(Decision::No, why)
        };
        self.trust.dead_ends(hop.role()).into_iter().map(assumer).collect()
    }

    /// Lists the groups and people that are assigned an Identity Center role. Only Identity Center
    /// writes such a role's trust policy, which admits exactly those.
    fn people(&self, hop: &Hop) -> Vec<Assumer> {
        let directory = match self.fleet.directory.as_ref().map(Reading::live_or_copy) {
            Some(Ok(Some(directory))) => directory,
            Some(Err(unread)) => return vec![unknown(hop, &unread.cause)],
            _ => {
                return vec![unknown(hop, NO_DIRECTORY)];
            }
        };
        let assignment = match directory.roles.get(&hop.role().key()).map(Reading::live_or_copy) {
            Some(Ok(Some(assignment))) => assignment,
            Some(Ok(None)) => {
                return vec![unknown(hop, "Identity Center has no such permission set")];
            }
            Some(Err(unread)) => return vec![unknown(hop, &unread.cause)],
            None => return vec![unknown(hop, "its assignments have not been read yet")],
        };
        let groups = directory.groups_of(assignment).map(|(_, group)| {
            let origin = Origin::Assignment { group: None, status: None };
            Assumer::new(AssumerKind::Group, group.name.clone(), hop, origin)
        });
        let people = directory.members(assignment).map(|member| {
            let group = member.group.map(|(_, group)| group.name.clone());
            let origin = Origin::Assignment { group, status: member.person.status };
            let person = Assumer::new(AssumerKind::Person, member.person.name.clone(), hop, origin);
            if member.person.is_enabled() {
                person
            } else {
                person.limited(Decision::No, "disabled in Identity Center")
            }
        });
        groups.chain(people).collect()
    }
}

/// Returns the group that stands for an administrator who can assume a role. Trust in a whole
/// organization has none, because its own line stands for the administrators of every account.
fn administrators_of(member: &Hop) -> Option<Assumer> {
    let (trusting, position) = member.pattern()?;
    let Callers::Iam { account, .. } = trusting.policy.known_trustees()[position].callers else {
        return None;
    };
    let name = Identity::Administrators(account?).to_string();
    let mut group = Assumer::new(AssumerKind::AccountAdmins, name, &trusting, Origin::Nothing);
    if !member.is_certain() {
        (group.can_assume, group.own_conditions) = (Decision::Unknown, member.conditions());
    }
    Some(Assumer { lacks_scps: member.lacks_scps(), ..group })
}

fn unknown(hop: &Hop, why: &str) -> Assumer {
    let role = hop.role();
    let name = match role.permission_set().filter(|_| role.is_of_identity_center()) {
        Some(set) => format!("whoever is assigned {set} in account {}", role.account),
        None => format!("whoever can assume {}", role.short()),
    };
    Assumer::new(AssumerKind::Unknown, name, hop, Origin::Nothing).limited(Decision::Unknown, why)
}
