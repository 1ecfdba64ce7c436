//! Works out which gains a hub must announce, and which must stay open. Like the oracle, this file
//! must not use the product's code.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::testing::simulation::oracle::{ADMIN, Abilities, JOIN, SIGN_IN};
use crate::testing::simulation::world::{Who, World};

/// The principals whose mappings are edited. None has a standard grant that AWS makes.
pub(super) const PEOPLE: [Who; 3] = ["Admin", "Dev", "sam"];

/// The auditor's member role has this principal's name, which must not exempt its other gains.
pub(super) const MEMBER_ROLE: Who = "Dev";

/// What one finding is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fact {
    /// A principal's mapping, and what RBAC gives it.
    Access(Who),
    TrustPolicy(Who),
    /// The IAM permissions of an unmapped role.
    Permissions(&'static str),
    /// A version of aws-auth that nobody can compare with the one before.
    UnknownRows,
}

/// A gain that happened after `since`, and that a scan saw at `seen_at`.
#[derive(Debug)]
pub(super) struct Gain {
    pub fact: Fact,
    pub what: Abilities,
    pub since: Timestamp,
    pub seen_at: Timestamp,
}

#[derive(Default)]
struct Principal {
    /// Getting these abilities back is no gain.
    accepted: Abilities,
    /// The username and groups that every scan since the last complete one has seen.
    subjects: BTreeSet<String>,
    /// Each binding that was added to a subject that the principal had, and is not accepted.
    disputed: BTreeSet<(String, &'static str)>,
    /// The worlds since the last complete scan in which the principal's mapping was explained.
    explained: Vec<World>,
}

pub(super) struct Expected {
    /// The world at the last complete scan, and the time of that scan.
    last: (World, Timestamp),
    principals: BTreeMap<Who, Principal>,
    /// The callers and holders that a role was seen without, while it was in use.
    lacked: BTreeSet<(Fact, &'static str)>,
    /// The unexplained gains that last. Each fact must have an open finding.
    pub open: BTreeMap<Fact, Abilities>,
    pub gains: Vec<Gain>,
}

pub(super) const CALLERS: [&str; 2] = ["Eve", "Mallory"];
pub(super) const HOLDERS: [&str; 2] = ["ci", "bot"];

fn bindings(world: &World) -> BTreeSet<(String, &'static str)> {
    let rights = world.rights.iter().map(|(subject, right)| ((*subject).to_owned(), *right));
    rights.chain(world.admin_subjects.iter().map(|subject| (subject.clone(), ADMIN))).collect()
}

impl Expected {
    pub(super) fn new(world: &World, at: Timestamp) -> Self {
        let mut expected = Self {
            last: (world.clone(), at),
            principals: PEOPLE.map(|who| (who, Principal::default())).into(),
            lacked: BTreeSet::new(),
            open: BTreeMap::new(),
            gains: Vec::new(),
        };
        expected.observe_mappings(world, |_| true);
        expected.observe_all(world, at, |_| false);
        expected
    }

    /// Records a saved scan. `is_explained` says whether a principal's mapping is declared, or a
    /// trusted writer's.
    pub(super) fn observe_mappings(&mut self, world: &World, is_explained: impl Fn(Who) -> bool) {
        for (who, known) in &mut self.principals {
            known.subjects = &known.subjects & &world.subjects(who);
            known.explained.extend(is_explained(who).then(|| world.clone()));
        }
    }

    /// Records that someone accepted a fact as a scan saw it in this world.
    pub(super) fn acknowledge(&mut self, fact: Fact, seen: &World) {
        let accepted = self.open.remove(&fact).unwrap_or_default();
        match fact {
            Fact::Access(who) => {
                let known = self.principals.get_mut(who).unwrap();
                known.explained.push(seen.clone());
                known.accepted.extend(accepted.into_iter().chain(seen.abilities(who)));
                known.disputed.clear();
            }
            _ => self.lacked.retain(|(other, _)| *other != fact),
        }
    }

    /// Records a saved scan that read every source. `has_finding` is asked only about facts with no
    /// unexplained gain, to learn whether the product has accepted them.
    pub(super) fn observe_all(
        &mut self,
        world: &World,
        at: Timestamp,
        has_finding: impl Fn(Fact) -> bool,
    ) {
        let mut unexplained = BTreeMap::<_, Abilities>::new();
        for who in PEOPLE {
            unexplained.insert(Fact::Access(who), self.unexplained_access(who, world));
        }
        for (fact, name, is_in_use, has_it) in ways_in(world) {
            if is_in_use && !has_it {
                self.lacked.insert((fact, name));
            } else if is_in_use && self.lacked.contains(&(fact, name)) {
                unexplained.entry(fact).or_default().insert(name.to_owned());
            }
        }
        unexplained.retain(|_, all| !all.is_empty());
        for (fact, all) in &unexplained {
            let known = self.open.get(fact).cloned().unwrap_or_default();
            let what = all - &known;
            // A way in that comes back with its role's access may have been announced before.
            let since = if matches!(fact, Fact::Access(_)) { self.last.1 } else { Timestamp::MIN };
            self.gains.extend((!what.is_empty()).then_some(Gain {
                fact: *fact,
                what,
                since,
                seen_at: at,
            }));
        }
        for (who, known) in &mut self.principals {
            let fact = Fact::Access(who);
            let mut accepted =
                &world.abilities(who) - &unexplained.get(&fact).cloned().unwrap_or_default();
            if unexplained.contains_key(&fact) || has_finding(fact) {
                accepted.append(&mut known.accepted);
            } else {
                known.disputed.clear();
            }
            *known = Principal {
                accepted,
                subjects: world.subjects(who),
                disputed: std::mem::take(&mut known.disputed),
                explained: Vec::new(),
            };
        }
        self.open = unexplained;
        self.last = (world.clone(), at);
    }

    /// Returns the abilities that are neither accepted, nor given by an explained mapping under the
    /// accepted RBAC.
    fn unexplained_access(&mut self, who: Who, world: &World) -> Abilities {
        let known = self.principals.get_mut(who).unwrap();
        known.disputed.extend(&bindings(world) - &bindings(&self.last.0));
        known.disputed.retain(|(subject, _)| known.subjects.contains(subject));
        for seen in &known.explained {
            let is_accepted =
                |subject: &str, right| !known.disputed.contains(&(subject.to_owned(), right));
            let mut explained = seen.clone();
            explained.rights.extend(&world.rights);
            explained.admin_subjects.extend(world.admin_subjects.iter().cloned());
            explained.rights.retain(|(subject, right)| is_accepted(subject, right));
            explained.admin_subjects.retain(|subject| is_accepted(subject, ADMIN));
            known.accepted.extend(explained.abilities(who));
        }
        let mut gained = &world.abilities(who) - &known.accepted;
        // `onboard` begins by giving the member role an entry that allows nothing.
        if who == MEMBER_ROLE && world.entries.contains_key(who) {
            gained.remove(SIGN_IN);
        }
        // A row for nodes waits until the node groups are known to lack it.
        if world.abilities(who).contains(JOIN) {
            gained.retain(|ability| ![JOIN, SIGN_IN].contains(&&**ability));
        }
        gained
    }
}

/// Lists each way in that a role may have: its fact, its name, whether the role is in use, and
/// whether the way exists.
fn ways_in(world: &World) -> Vec<(Fact, &'static str, bool, bool)> {
    let mut ways = Vec::new();
    for (who, callers) in &world.trusted {
        let is_mapped = world.abilities(who).iter().any(|ability| ability != SIGN_IN);
        ways.extend(
            CALLERS.map(|it| (Fact::TrustPolicy(who), it, is_mapped, callers.contains(it))),
        );
        ways.extend(HOLDERS.map(|holder| {
            let has_it = world.takeovers.contains(&(holder, who));
            (Fact::Permissions(holder), *who, world.is_admin(who), has_it)
        }));
    }
    ways
}
