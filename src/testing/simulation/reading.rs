//! Simulates a scan that reads each source at a different time, while the world keeps changing.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::dice::Dice;
use super::world::{Who, World, arn};
use crate::model::{Reading, Snapshot, Source};
use crate::testing::{MEMBER, denied};

pub(super) const SOURCES: [Source; 9] = [
    Source::AccessEntries,
    Source::AwsAuth,
    Source::Rbac,
    Source::Iam,
    Source::NodeGroups,
    Source::FargateProfiles,
    Source::Capabilities,
    Source::OidcProviders,
    Source::PodIdentities,
];

#[derive(Clone)]
pub(super) struct Scan {
    pub began: Timestamp,
    /// The world as it was when the scan described the cluster.
    pub described: World,
    /// A source is missing here if its read failed or has not happened yet.
    reads: BTreeMap<Source, Read>,
    /// A rescan reads the IAM of the cluster's own account only.
    is_rescan: bool,
}

#[derive(Clone)]
struct Read {
    /// When the call began.
    at: Timestamp,
    /// When the server answered the call.
    answered: Timestamp,
    /// When the last reply arrived.
    until: Timestamp,
    /// The world as it was when the server answered.
    world: World,
}

impl Scan {
    pub(super) fn begin(world: &World, at: Timestamp) -> Self {
        Self { began: at, described: world.clone(), reads: BTreeMap::new(), is_rescan: false }
    }

    /// Builds a scan that reads every source at one instant, except those in `unread`.
    pub(super) fn instant(world: &World, at: Timestamp, unread: &[Source]) -> Self {
        let read = |source| (source, Read { at, answered: at, until: at, world: world.clone() });
        let reads =
            SOURCES.into_iter().filter(|source| !unread.contains(source)).map(read).collect();
        Self { reads, ..Self::begin(world, at) }
    }

    pub(super) fn as_rescan(&self) -> Self {
        Self { is_rescan: true, ..self.clone() }
    }

    /// Reads a random part of the sources, or all the rest if some have been read. Returns true if
    /// an earlier call had already read them all, so that the world can change between a scan's
    /// last read and its save.
    pub(super) fn advance(&mut self, world: &World, now: Timestamp, dice: &mut Dice) -> bool {
        let is_done = self.reads.len() == SOURCES.len();
        let is_last = !self.reads.is_empty();
        for source in SOURCES {
            if is_last || dice.below(2) == 0 {
                // A call may wait for its rate limit from the start of the scan.
                let at = dice.pick(&[self.began, now]);
                self.reads.entry(source).or_insert_with(|| Read {
                    at,
                    answered: now,
                    until: now,
                    world: world.clone(),
                });
            }
        }
        is_done
    }

    /// Reads the remaining sources, with calls that have been waiting since the scan began.
    pub(super) fn finish(mut self, world: &World, now: Timestamp) -> Self {
        for source in SOURCES {
            self.reads.entry(source).or_insert_with(|| Read {
                at: self.began,
                answered: now,
                until: now,
                world: world.clone(),
            });
        }
        self
    }

    pub(super) fn has_read(&self, source: Source) -> bool {
        self.reads.contains_key(&source)
    }

    pub(super) fn has_read_all_iam(&self) -> bool {
        self.has_read(Source::Iam) && !self.is_rescan
    }

    pub(super) fn is_instant(&self) -> bool {
        self.reads.values().all(|read| read.until == self.began)
    }

    pub(super) fn is_complete(&self) -> bool {
        self.is_instant() && self.reads.len() == SOURCES.len() && !self.is_rescan
    }

    /// Whether the mode and IAM stayed the same while the scan ran.
    pub(super) fn is_consistent_with(&self, now: &World) -> bool {
        let mut worlds = self.reads.values().map(|read| &read.world).chain([now]);
        worlds.all(|world| world.mode == self.described.mode && world.iam == self.described.iam)
    }

    /// Whether this scan read the source before `other` did, and saw different contents.
    pub(super) fn is_older_than(&self, other: &Self, source: Source) -> bool {
        self.reads.get(&source).zip(other.reads.get(&source)).is_some_and(|(own, other)| {
            let differs = match source {
                Source::AwsAuth => own.world.aws_auth != other.world.aws_auth,
                _ => own.world.entries != other.world.entries,
            };
            own.answered < other.answered && differs
        })
    }

    /// Returns the sources whose calls began after every earlier reading of them had ended. Also
    /// records in `read_until` when this scan's readings ended.
    pub(super) fn fresh_sources(
        &self,
        read_until: &mut BTreeMap<Source, Timestamp>,
    ) -> BTreeSet<Source> {
        let mut fresh = BTreeSet::new();
        for (source, read) in &self.reads {
            let until = read_until.entry(*source).or_insert(Timestamp::MIN);
            fresh.extend((read.at > *until).then_some(*source));
            *until = read.until.max(*until);
        }
        fresh
    }

    /// Updates `seen` with what this scan read from these sources.
    pub(super) fn copy_into(&self, seen: &mut World, sources: &BTreeSet<Source>) {
        seen.mode = seen.mode.max(self.described.mode);
        for (source, Read { world, .. }) in
            self.reads.iter().filter(|(source, _)| sources.contains(source))
        {
            match source {
                Source::AccessEntries => seen.entries.clone_from(&world.entries),
                Source::AwsAuth => seen.aws_auth.clone_from(&world.aws_auth),
                Source::Rbac => {
                    seen.admin_subjects.clone_from(&world.admin_subjects);
                    seen.rights.clone_from(&world.rights);
                }
                Source::Iam => {
                    let is_covered = |who: Who| !self.is_rescan || !arn(who).contains(MEMBER);
                    seen.iam.retain(|who, _| !is_covered(who));
                    seen.iam.extend(world.iam.iter().filter(|(who, _)| is_covered(who)));
                }
                _ => {}
            }
        }
    }

    /// Returns a world with each source as this scan read it. If IAM was listed before aws-auth was
    /// read, the principals that were created in between exist too.
    pub(super) fn world_as_read(&self, now: &World) -> World {
        let mut world = World { mode: self.described.mode, ..now.clone() };
        self.copy_into(&mut world, &SOURCES.into());
        if let Some((iam, rows)) =
            self.reads.get(&Source::Iam).zip(self.reads.get(&Source::AwsAuth))
            && iam.answered < rows.answered
        {
            world.iam = rows.world.iam.clone().into_iter().chain(world.iam).collect();
        }
        world
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let mut fleet = self.described.snapshot(self.began);
        for source in SOURCES {
            let Some(read) = self.reads.get(&source) else {
                let accounts = fleet.accounts.values_mut().filter(|_| source == Source::Iam);
                accounts.for_each(|account| account.iam = Reading::Unread(denied()));
                fleet.clusters[0].mark_unread(source, denied());
                continue;
            };
            fleet.clusters[0].read_until.insert(source, read.until);
            if read.until == self.began {
                continue;
            }
            let mut then =
                World { mode: self.described.mode, ..read.world.clone() }.snapshot(read.at);
            let cluster = &mut fleet.clusters[0];
            let then_cluster = then.clusters.remove(0);
            match source {
                Source::AccessEntries => cluster.entries = then_cluster.entries,
                Source::AwsAuth => cluster.aws_auth = then_cluster.aws_auth,
                Source::Rbac => cluster.rbac = then_cluster.rbac,
                Source::NodeGroups => cluster.node_groups = then_cluster.node_groups,
                Source::FargateProfiles => cluster.fargate_profiles = then_cluster.fargate_profiles,
                Source::Capabilities => cluster.capability_roles = then_cluster.capability_roles,
                Source::OidcProviders => cluster.oidc_providers = then_cluster.oidc_providers,
                Source::PodIdentities => cluster.pod_identities = then_cluster.pod_identities,
                _ => fleet.accounts = then.accounts,
            }
        }
        fleet.accounts.retain(|id, _| !self.is_rescan || id.to_string() != MEMBER);
        fleet
    }
}
