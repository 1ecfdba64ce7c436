//! Decides whether a cluster could switch to `API` mode today, by comparing its access now with its
//! access after the switch.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::evidence::{self, Unverified, is_unverified};
use super::node::{self, NodeRole};
use crate::access::{Access, Admin, Effective, Existence, Limit, PrincipalAccess, Purpose, Via};
use crate::model::report::{Blocker, Migration, Stage, Verdict};
use crate::model::{AccessPolicy, AccountId, Cluster, Mode, Principal, Snapshot, Source, Unread};

pub(crate) fn verdict(
    cluster: &Cluster,
    access: Result<&Access, &Unread>,
    fleet: &Snapshot,
) -> Migration {
    let (blockers, unknowns) = match access {
        Ok(now) if now.mode == Mode::Api => {
            return Migration {
                verdict: Verdict::Done,
                stage: Stage::Done,
                blockers: vec![],
                unknowns: vec![],
            };
        }
        Ok(now) => ApiModeCheck::run(cluster, now, fleet),
        Err(unread) => (Vec::new(), vec![evidence::describe(Source::Cluster, unread)]),
    };
    let verdict = match (blockers.is_empty(), unknowns.is_empty()) {
        (false, _) => Verdict::Blocked,
        (true, false) => Verdict::Unknown,
        (true, true) => Verdict::Ready,
    };
    let stage = match verdict {
        Verdict::Done => Stage::Done,
        Verdict::Ready => Stage::Ready,
        Verdict::Unknown => Stage::Unknown,
        Verdict::Blocked if blockers.iter().any(|blocker| blocker.needs_decision) => {
            Stage::NeedsDecision
        }
        Verdict::Blocked if cluster.mode() == Some(Mode::ConfigMap) => Stage::NotStarted,
        Verdict::Blocked => Stage::InProgress,
    };
    Migration { verdict, stage, blockers, unknowns }
}

/// Returns the accounts that `mapAccounts` admits. An item that is not an account ID matches no
/// caller, and is skipped.
pub(super) fn mapped_accounts(access: &Access) -> BTreeSet<AccountId> {
    let rows = access.live_aws_auth().into_iter().flat_map(|aws_auth| &aws_auth.accounts);
    rows.filter_map(|row| row.account.parse().ok()).collect()
}

struct ApiModeCheck<'a> {
    cluster: &'a Cluster,
    now: &'a Access,
    /// The access that the cluster would have in `API` mode.
    then: Access,
    blockers: Vec<Blocker>,
    unknowns: Vec<String>,
    unverified: Unverified,
}

impl<'a> ApiModeCheck<'a> {
    /// Returns the blockers, and the descriptions of any missing evidence.
    fn run(cluster: &'a Cluster, now: &'a Access, fleet: &Snapshot) -> (Vec<Blocker>, Vec<String>) {
        let mut check = Self {
            cluster,
            now,
            then: now.without_aws_auth(cluster, fleet),
            blockers: Vec::new(),
            unknowns: evidence::unread_sources(cluster, now),
            unverified: Unverified::default(),
        };
        check.check_mode_and_accounts();
        check.check_hidden_rows();
        if check.then.complete().is_ok() {
            let nodes = node::roles(now, fleet);
            for node in nodes.values() {
                check.check_node(node);
            }
            for (who, effective) in now.working() {
                if !nodes.contains_key(&who.principal.key()) {
                    check.check_principal(who, effective);
                }
            }
            // Without entries there is no admin to look for, and the mode is already a blocker.
            if now.mode.uses_entries() {
                check.check_admin();
            }
        }
        check.unknowns.extend(check.unverified.describe(fleet));
        (check.blockers, check.unknowns)
    }

    fn check_mode_and_accounts(&mut self) {
        if !self.now.mode.uses_entries() {
            self.blockers.push(Blocker {
                principal: None,
                reason: "The mode is CONFIG_MAP, so nobody has an access entry".to_owned(),
                fix: "Go to API_AND_CONFIG_MAP first; EKS does not let you skip it.".to_owned(),
                needs_decision: false,
            });
        }
        self.blockers.extend(mapped_accounts(self.now).into_iter().map(|account| {
            Blocker {
                principal: None,
                reason: format!(
                    "mapAccounts admits all of account {account}, which no entry can do"
                ),
                fix: "Give an entry to each of its roles and users that signs in, then remove the \
                  account from mapAccounts."
                    .to_owned(),
                needs_decision: true,
            }
        }));
    }

    /// Blocks on rows that do not load. The switch would make their loss of access permanent.
    fn check_hidden_rows(&mut self) {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for problem in self.now.hidden_rows() {
            by_key.entry(&problem.data_key).or_default().push(problem);
        }
        self.blockers.extend(by_key.into_iter().map(|(key, problems)| Blocker {
            principal: None,
            reason: format!(
                "{key} holds rows that do not load, so who needs an entry is not known. {}",
                problems[0].message
            ),
            fix: format!("Repair {key}, or remove what does not load, and scan again."),
            needs_decision: true,
        }));
    }

    fn check_principal(&mut self, who: &PrincipalAccess, now: &Effective) {
        let then = self.then.get(&who.principal.key());
        if then.is_some_and(|then| then.effective.is_some()) {
            // The principal has an entry. If IAM could not confirm the principal, that entry may be
            // stale, and then only the row works. Without a row, the switch changes nothing either
            // way.
            if who.row.is_some() && is_unverified(&who.principal, &who.existence) {
                self.unverified.add(&who.principal);
            }
            return;
        }
        let (state, fix) = match (now.via, &who.entry) {
            (Via::MapAccounts, _) => ("gets in through mapAccounts alone", "Create its entry."),
            (_, Some(_)) => (
                "has a row, and the entry of a deleted principal with the same name",
                "Delete the entry and create it again.",
            ),
            (_, None) => ("has a live aws-auth row and no entry", "Create its entry."),
        };
        let limits = Limit::of_row(&who.principal, &now.grant, false, &self.cluster.arn);
        let reason = format!("{} {state}", who.principal.short());
        self.blockers.push(blocker(who.true_arn(), reason, fix.to_owned(), &limits));
    }

    fn check_node(&mut self, node: &NodeRole<'_>) {
        let entry_type = node.kind.entry_type();
        let recreate = format!("Delete the entry and create it again, with type {entry_type}.");
        let (state, fix) = if node.existence == Existence::Deleted {
            ("no longer exists".to_owned(), "Create the role again, then its entry.".to_owned())
        } else if node.is_shared {
            let fix = "Give the Fargate profiles a role of their own.".to_owned();
            ("also serves Fargate, and an entry has one type".to_owned(), fix)
        } else if node.is_covered() {
            if is_unverified(&node.role, &node.existence) {
                self.unverified.add(&node.role);
            }
            return;
        } else if let Some(entry) = node.working_entry() {
            (format!("cannot join: {}", node.kind.faults(entry).join("; ")), recreate)
        } else if node.who.is_some_and(|who| who.entry.is_some()) {
            ("has the entry of a deleted role with the same name".to_owned(), recreate)
        } else if node.managed_as == Some(node.kind) && !self.now.mode.uses_entries() {
            ("has no entry".to_owned(), "EKS creates it when entries are turned on.".to_owned())
        } else {
            ("has no entry".to_owned(), format!("Create one of type {entry_type}."))
        };
        let row = node.who.and_then(PrincipalAccess::row_grant);
        let limits = row.map(|row| Limit::of_row(&node.role, &row, true, &self.cluster.arn));
        let reason = format!("{}, the role of {}, {state}", node.role.short(), node.serves);
        let mut blocker = blocker(&node.role, reason, fix, &limits.unwrap_or_default());
        blocker.needs_decision |= node.existence == Existence::Deleted || node.is_shared;
        self.blockers.push(blocker);
    }

    /// Checks that at least one person would still be admin after the switch.
    fn check_admin(&mut self) {
        let mut unknowns = BTreeSet::new();
        let mut unverified = Vec::new();
        for (who, effective) in self.then.working() {
            if who.purpose != Purpose::People || !self.might_be_admin(effective) {
                continue;
            }
            let unknown = self.why_admin_is_unknown(who, effective);
            if is_unverified(&who.principal, &who.existence) {
                unverified.push(&who.principal);
            } else if unknown.is_none() {
                return;
            }
            unknowns.extend(unknown);
        }
        if unknowns.is_empty() && unverified.is_empty() {
            self.blockers.push(Blocker {
                principal: None,
                reason: "No admin would be left".to_owned(),
                fix: "Create an entry with AmazonEKSClusterAdminPolicy for a role that your team \
                      can assume."
                    .to_owned(),
                // If someone is admin through a row today, the plan gives them an entry, so no
                // decision is needed.
                needs_decision: !self.now.working().any(|(who, effective)| {
                    who.purpose == Purpose::People && effective.admin != Admin::No
                }),
            });
        }
        self.unknowns.extend(unknowns);
        for principal in unverified {
            self.unverified.add(principal);
        }
    }

    fn might_be_admin(&self, effective: &Effective) -> bool {
        effective.admin != Admin::No || self.cluster.rbac.live().is_err()
    }

    fn why_admin_is_unknown(&self, who: &PrincipalAccess, effective: &Effective) -> Option<String> {
        let unknown = |why| Some(format!("The cluster might be left without an admin. {why}"));
        let grant = &effective.grant;
        if let Err(unread) = self.cluster.rbac.live()
            && !grant.is_admin_outright()
        {
            return unknown(evidence::describe(Source::Rbac, unread));
        }
        if !effective.is_admin() {
            return unknown(format!(
                "This release does not know what the entry of {} allows. Give a role that your \
                 team can assume AmazonEKSClusterAdminPolicy.",
                who.principal.short()
            ));
        }
        // The role of an EKS capability is not an admin that a person can use. EKS gives such a
        // role a capability policy, so an entry with one counts only if the capabilities were read.
        let is_marked = grant.policies.iter().any(AccessPolicy::is_for_capability);
        let unread = self.cluster.capability_roles.live().err().filter(|_| is_marked)?;
        unknown(evidence::describe(Source::Capabilities, unread))
    }
}

fn blocker(principal: &Principal, reason: String, fix: String, limits: &[Limit]) -> Blocker {
    let mut reasons = std::iter::once(reason).chain(limits.iter().map(Limit::reason));
    let can_have_entry = !limits.iter().any(Limit::prevents_entry);
    let fixes = can_have_entry.then_some(fix).into_iter();
    Blocker {
        principal: Some(principal.to_string()),
        reason: reasons.join("; "),
        fix: fixes.chain(limits.iter().map(Limit::workaround)).join(" "),
        needs_decision: !limits.iter().all(Limit::is_fixed_by_renaming),
    }
}
