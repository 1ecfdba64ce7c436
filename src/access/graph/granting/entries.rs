//! Finds how a caller can give admin to one principal, through that principal's access entry.

use super::offers::{Offer, Offers, POLICIES};
use crate::access::Decision;
use crate::access::graph::means::Means;
use crate::access::iam::pattern::is_exact;
use crate::access::iam::{Action, Caller, Given, Request, Tags, Verdict};
use crate::model::{AccessEntry, AccessPolicy, Cluster, PolicyScope, Principal, RbacSubject};

pub(super) const PRINCIPAL_KEY: &str = "eks:principalArn";
/// EKS ends an entry's ARN with a random ID.
const ANY_ID: &str = "0f3a9c7e-1b0f-3a9c-7e1b-0f3a9c7e1b00";

/// The groups and the username of an entry.
#[derive(Clone)]
struct Names(Given, Given);

const ANY_NAMES: Names = Names(Given::ANY_LIST, Given::Choice);

pub(super) struct EntryEdit<'a> {
    pub offers: &'a Offers<'a>,
    pub caller: &'a Caller,
    pub principal: &'a Principal,
    /// `None` if the caller has to create the entry.
    pub entry: Option<&'a AccessEntry>,
    /// How a sentence names the principal.
    pub name: &'a str,
}

/// Returns a request to EKS about the cluster itself.
pub(super) fn on_cluster(action: Action, cluster: &Cluster) -> Request<'_> {
    let tags = cluster.details.value().map_or(Tags::Unknown, |details| Tags::Known(&details.tags));
    let arn = &cluster.arn;
    Request::new(action, arn, arn.account, Given::text(&arn.region), tags)
}

impl EntryEdit<'_> {
    pub(super) fn best(&self) -> Option<Means> {
        Means::or(self.by_editing(), || self.by_deleting())
    }

    /// Without its entry, the principal has its aws-auth row, or can be given a new entry.
    fn by_deleting(&self) -> Option<Means> {
        self.entry.filter(|_| self.caller.may(Action::DeleteAccessEntry))?;
        let deletion =
            self.allows_on_entry(&self.on_entry(Action::DeleteAccessEntry, self.names()));
        let action = format!("delete {}", self.entry_name());
        let row = self.offers.rows().iter().find(|row| row.what.key() == self.principal.key());
        let by_row = row.and_then(|row| {
            let words = || format!("{action}, so that its aws-auth row applies");
            Some(row.taken_by(Means::new(deletion.clone(), words)?))
        });
        Means::or(by_row, || Self { entry: None, ..*self }.by_editing()?.after(deletion, &action))
    }

    fn by_editing(&self) -> Option<Means> {
        let exists = if self.entry.is_some() { Verdict::YES } else { self.create(ANY_NAMES) };
        if exists.is_no() {
            return None;
        }
        let by_policy = |offer: &Offer<AccessPolicy>| {
            let verdict =
                exists.clone().and(|| self.associate(&offer.what.name, Some(&offer.what.scope)));
            Some(offer.taken_by(Means::new(verdict, || self.action(&offer.what))?))
        };
        let other_policies = || {
            let allowed =
                (0..POLICIES.len()).filter(|at| !self.associate(POLICIES[*at], None).is_no());
            Means::best(allowed.flat_map(|at| self.offers.scopes(at)).map(by_policy))
        };
        let as_admin = by_policy(&Offer::of_admin(AccessPolicy::cluster_admin()));
        Means::or(Means::or(as_admin, || self.by_names(&exists)), other_policies)
    }

    fn by_names(&self, exists: &Verdict) -> Option<Means> {
        if self.entry.is_some() && !self.caller.may(Action::UpdateAccessEntry) {
            return None;
        }
        Means::best(self.offers.names().iter().map(|offer| {
            let (names, what) = match &offer.what {
                Some(subject @ RbacSubject::Group(name)) => (
                    Names(Given::ListChoice(vec![name.clone()]), Given::Choice),
                    format!("the {subject}"),
                ),
                Some(RbacSubject::User(name)) => {
                    (Names(Given::ANY_LIST, Given::text(name)), format!("the username {name}"))
                }
                None => (ANY_NAMES, "the groups of its choice".to_owned()),
            };
            let created = self.entry.is_none().then(|| self.create(names.clone()));
            let updated = std::iter::once_with(|| exists.clone().and(|| self.update(names)));
            let verdict = Verdict::best(created.into_iter().chain(updated));
            Some(offer.taken_by(Means::new(verdict, || self.action(&what))?))
        }))
    }

    fn action(&self, what: &impl std::fmt::Display) -> String {
        match self.entry {
            None => format!("create an access entry for {} with {what}", self.name),
            Some(_) => format!("give {} {what}", self.entry_name()),
        }
    }

    fn entry_name(&self) -> String {
        if *self.principal == self.caller.arn {
            return "its access entry".to_owned();
        }
        format!("the access entry of {}", self.name)
    }

    fn create(&self, names: Names) -> Verdict {
        let request = on_cluster(Action::CreateAccessEntry, self.offers.cluster);
        self.caller.allows(&self.describing_entry(request, names))
    }

    fn update(&self, new: Names) -> Verdict {
        let [by_old, by_new] = [self.names(), new]
            .map(|names| self.allows_on_entry(&self.on_entry(Action::UpdateAccessEntry, names)));
        if by_old.decision == by_new.decision {
            return by_new;
        }
        let (better, values) =
            if by_old.decision > by_new.decision { (by_old, "old") } else { (by_new, "new") };
        let why = format!("if IAM judges an update by the entry's {values} groups and username");
        let is_certain = better.decision == Decision::Yes;
        better.doubting(is_certain.then_some(why))
    }

    /// Without a scope, this decides whether any scope is allowed.
    fn associate(&self, policy: &str, scope: Option<&PolicyScope>) -> Verdict {
        let (kind, namespaces) = match scope {
            None => (Given::Choice, Given::ANY_LIST),
            Some(PolicyScope::Cluster) => (Given::text("cluster"), Given::ABSENT),
            Some(PolicyScope::Namespaces(names)) => {
                // IAM takes a star in a request for a plain character, so it must not count as a
                // wildcard.
                let plain = names.iter().map(|name| name.replace('*', "∗"));
                (Given::text("namespace"), Given::ListChoice(plain.collect()))
            }
        };
        let policy = AccessPolicy { name: policy.to_owned(), scope: PolicyScope::Cluster };
        let request = self
            .on_entry(Action::AssociateAccessPolicy, self.names())
            .with("eks:policyArn", Given::text(&policy.arn(&self.principal.partition)))
            .with("eks:accessScope", kind)
            .with("eks:namespaces", namespaces);
        self.allows_on_entry(&request)
    }

    /// The ID of an entry that exists is not read, so it may be any that a policy names.
    fn allows_on_entry(&self, request: &Request<'_>) -> Verdict {
        let verdict = self.caller.allows(request);
        if self.entry.is_none() || verdict.decision == Decision::Yes {
            return verdict;
        }
        let patterns = self.caller.resource_patterns(request.action);
        let ids = patterns.iter().filter_map(|pattern| pattern.rsplit('/').next());
        let with_id = ids.filter(|id| id.len() == ANY_ID.len() && is_exact(id)).map(|id| {
            let resource = request.resource.replace(ANY_ID, id);
            self.caller.allows(&Request { resource, ..request.clone() })
        });
        Verdict::best([verdict].into_iter().chain(with_id))
    }

    fn names(&self) -> Names {
        self.entry.map_or(ANY_NAMES, |it| Names(Given::list(&it.groups), Given::text(&it.username)))
    }

    fn on_entry(&self, action: Action, names: Names) -> Request<'_> {
        let cluster = self.offers.cluster;
        let (head, name) = (cluster.arn.to_string(), &cluster.arn.name);
        let head = head.rsplit_once(':').map_or("", |(head, _)| head);
        let principal =
            self.principal.short().replacen('/', &format!("/{}/", self.principal.account), 1);
        let request = Request {
            resource: format!("{head}:access-entry/{name}/{principal}/{ANY_ID}"),
            tags: if self.entry.is_some() { Tags::Unknown } else { Tags::Chosen },
            ..on_cluster(action, cluster)
        };
        self.describing_entry(request.with("eks:clusterName", Given::text(name)), names)
    }

    fn describing_entry<'r>(
        &self,
        request: Request<'r>,
        Names(groups, username): Names,
    ) -> Request<'r> {
        request
            .with(PRINCIPAL_KEY, Given::text(self.principal))
            .with("eks:accessEntryType", Given::text("STANDARD"))
            .with("eks:kubernetesGroups", groups)
            .with("eks:username", username)
    }
}
