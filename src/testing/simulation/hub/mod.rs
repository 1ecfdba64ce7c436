//! Mixes gains from every source with what can excuse or lose an alert: declarations, trusted
//! writers, mutes, `ack`, clusters that only the log shows, narrowed scans, scans by hand, and
//! failed reads, saves and deliveries. Every unexplained gain must reach the person on call, and
//! stay open while it lasts.

mod expected;
mod reader;
mod runs;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use self::expected::{CALLERS, Expected, Fact, Gain, HOLDERS};
use self::reader::{News, fact_of};
use self::runs::{Fault, Runner};
use super::dice::Dice;
use super::edit::toggle;
use super::oracle::ADMIN;
use super::world::{ModelRow, RIGHTS, Typo, Who, World, is_user};
use crate::model::{Mode, Status};
use crate::parse::log_event::{LATE_DELIVERY, Target};
use crate::state::watch::WatchIndex;
use crate::state::{ClusterState, FleetState};
use crate::testing::NOW;
use crate::testing::logs::{self, Journal};

const STEPS: usize = 120;

/// Counts how often each property was checked, so that the test cannot pass by checking nothing.
type Tally = BTreeMap<&'static str, usize>;

struct Hub {
    seed: u64,
    dice: Dice,
    now: Timestamp,
    world: World,
    /// The resource version of aws-auth.
    version: u32,
    journal: Journal,
    has_audit_log: bool,
    is_private: bool,
    is_sam_muted: bool,
    /// The rows of `mapRoles` that the user's code declares.
    declared: Vec<ModelRow>,
    /// The principals whose mappings the trusted writer has edited since the last complete scan.
    by_pipeline: BTreeSet<Who>,
    state: ClusterState,
    fleet_state: FleetState,
    index: WatchIndex,
    /// The world at the last saved scan.
    seen: World,
    expected: Expected,
    /// The time of each saved scan by the hub that read everything.
    complete_scans: Vec<Timestamp>,
    news: Vec<News>,
    tally: Tally,
    /// What has happened, for the message of a failure.
    trace: Vec<String>,
}

#[test]
fn every_unexplained_gain_reaches_the_reader_and_stays_open() {
    let mut tally = Tally::new();
    for seed in super::seeds(24) {
        let mut hub = Hub::new(seed, tally);
        (0..STEPS).for_each(|_| hub.step());
        tally = hub.finish();
    }
    println!("{tally:?}");
    assert!(tally.len() == 9 && tally.values().all(|count| *count >= 10), "{tally:?}");
}

impl Hub {
    fn new(seed: u64, tally: Tally) -> Self {
        let mut dice = Dice(seed);
        let mut world = World::new(dice.pick(&[Mode::ConfigMap, Mode::ApiAndConfigMap]));
        world.trusted = ["Admin", "Dev"].map(|who| (who, BTreeSet::new())).into();
        let dev = ModelRow { who: "Dev", username: "Dev".into(), groups: vec!["widgets"] };
        world.aws_auth.rows.push(dev);
        let mut hub = Self {
            seed,
            has_audit_log: dice.below(3) > 0,
            dice,
            now: NOW,
            version: 1,
            journal: Journal::default(),
            is_private: false,
            is_sam_muted: false,
            declared: Vec::new(),
            by_pipeline: BTreeSet::new(),
            state: ClusterState::new(world.cluster().arn()),
            fleet_state: FleetState::default(),
            index: WatchIndex::default(),
            seen: world.clone(),
            expected: Expected::new(&world, NOW),
            world,
            complete_scans: Vec::new(),
            news: Vec::new(),
            tally,
            trace: Vec::new(),
        };
        if hub.has_audit_log && hub.dice.below(2) == 0 {
            hub.start_private();
        }
        hub.scan(Runner::Hub, Fault::None, false);
        hub.finish_scan(false, hub.now);
        hub
    }

    /// Begins with a cluster that only its log shows, and whose log has no write yet.
    fn start_private(&mut self) {
        self.is_private = true;
        self.run(Runner::Hub, Fault::None, false);
        self.write_unseen(|hub| {
            hub.write("Mallory", |world, dice, _| world.edit_rows(dice, "sam"));
        });
        self.is_private = false;
        self.expected = Expected::new(&self.world, self.now);
    }

    /// Whether the reader's route states a severity. If not, a lesser gain waits for the summary.
    fn takes_every_alert(&self) -> bool {
        self.seed.is_multiple_of(2)
    }

    fn demand(&self, holds: bool, problem: &str) {
        assert!(holds, "seed {} at {}: {problem}\n{}", self.seed, self.now, self.trace.join("\n"));
    }

    fn count(&mut self, property: &'static str) {
        *self.tally.entry(property).or_default() += 1;
    }

    fn tick(&mut self) {
        self.now += SignedDuration::from_mins(self.dice.pick(&[1, 1, 5, 20]));
    }

    fn step(&mut self) {
        self.tick();
        let who = self.dice.pick(&["Dev", "Dev", "Dev", "Admin", "sam"]);
        let role = self.dice.pick(&["Admin", "Dev"]);
        match self.dice.below(50) {
            0..5 => self.edit_mapping("Ann", who),
            5..8 => {
                self.by_pipeline.insert(who);
                self.edit_mapping("Pipeline", who);
            }
            8..11 => {
                self.edit_mapping("Ann", who);
                self.declared = self.world.aws_auth.rows.clone();
                self.declared.retain(|row| !is_user(row.who));
            }
            11..18 => self.world.edit_rbac(&mut self.dice),
            18..20 => toggle(self.world.trusted.get_mut(role).unwrap(), self.dice.pick(&CALLERS)),
            20..22 => toggle(&mut self.world.takeovers, (self.dice.pick(&HOLDERS), role)),
            22..24 => {
                let typo = self.world.aws_auth.typo.xor(Some(Typo::StrayLine));
                self.write("Ann", |world, _, _| world.aws_auth.typo = typo);
            }
            24 => self.toggle_mute(),
            25 if self.has_audit_log => self.is_private ^= true,
            26 | 27 if self.is_private => {
                self.write_unseen(|hub| hub.journal.recreate("Mallory", hub.now));
                self.version += 1;
            }
            26 | 27 => self.watch(),
            28..31 => self.acknowledge(),
            31 | 32 => self.scan_narrowly(),
            33..36 => {
                let runner = self.dice.pick(&[Runner::ByHand, Runner::ByHandWithTestTopic]);
                self.scan(runner, Fault::None, false);
            }
            36..44 => {
                let faults = [Fault::RbacUnread, Fault::SaveFails, Fault::DeliveryFails];
                let fault = self.dice.pick(&[faults[0], faults[1], faults[2], faults[2]]);
                self.scan(Runner::Hub, fault, false);
            }
            _ => self.scan(Runner::Hub, Fault::None, false),
        }
    }

    fn edit_mapping(&mut self, by: &str, who: Who) {
        self.write(by, |world, dice, at| match dice.below(8) {
            0 => world.aws_auth.rows.retain(|row| row.who != who),
            1 => _ = world.entries.remove(who),
            2 if world.mode.uses_entries() => world.edit_entry(dice, who, at),
            3..6 => {
                // A small edit keeps most of the row's groups.
                let Some(row) = world.aws_auth.rows.iter_mut().rfind(|row| row.who == who) else {
                    return;
                };
                let mut groups = row.groups.drain(..).collect::<BTreeSet<_>>();
                toggle(&mut groups, dice.pick(&["gadgets", "spare"]));
                row.groups.extend(groups);
            }
            _ => world.edit_rows(dice, who),
        });
    }

    /// Makes an edit as the role named `by`, and logs its writes.
    fn write(&mut self, by: &str, edit: impl FnOnce(&mut World, &mut Dice, Timestamp)) {
        let old = self.world.clone();
        edit(&mut self.world, &mut self.dice, self.now);
        for target in logs::targets(&old.cluster(), &self.world.cluster()) {
            let target = match target {
                Target::AwsAuth { data, .. } if old.aws_auth != self.world.aws_auth => {
                    self.version += 1;
                    Target::AwsAuth { data, resource_version: Some(self.version.to_string()) }
                }
                Target::AwsAuth { .. } => continue,
                other => other,
            };
            self.journal.add(logs::write(by, self.now, target), self.now);
        }
    }

    /// Makes a write that the next scan cannot compare, and demands that the scan announces it.
    fn write_unseen(&mut self, write: impl FnOnce(&mut Self)) {
        self.tick();
        let since = self.now;
        write(self);
        self.tick();
        self.scan(Runner::Hub, Fault::None, false);
        let is_told =
            self.news.iter().any(|it| it.fact == Fact::UnknownRows && it.queued_at > since);
        self.demand(is_told, "nobody was told of an unreadable write");
        self.count("unreadable writes");
    }

    /// A mute excuses the gains that are seen or sent while it lasts, and no others.
    fn toggle_mute(&mut self) {
        self.is_sam_muted ^= true;
        let mut gains = std::mem::take(&mut self.expected.gains);
        gains.retain(|gain| gain.fact != Fact::Access("sam") || self.deadline(gain).is_some());
        self.expected.gains = gains;
    }

    /// Returns the scan by which an alert must be queued, since an alert may wait for a late log.
    fn deadline(&self, gain: &Gain) -> Option<Timestamp> {
        self.complete_scans.iter().copied().find(|at| *at > gain.seen_at + LATE_DELIVERY)
    }

    fn scan(&mut self, runner: Runner, fault: Fault, is_rescan: bool) {
        let findings = self.run(runner, fault, is_rescan);
        let changes = findings.iter().filter(|finding| finding.is_about_a_change());
        let changes: Vec<_> = changes.map(|it| format!("{} {}", it.status, it.summary)).collect();
        let Self { now, is_private, by_pipeline, world, declared, .. } = self;
        self.trace.push(format!(
            "{now} {runner:?} {fault:?} private={is_private} {by_pipeline:?}\n  {world:?}\n  \
             declared {declared:?}\n  {changes:?}"
        ));
        if matches!(fault, Fault::SaveFails | Fault::EndpointTimesOut) {
            return;
        }
        let grant = |row: &ModelRow| {
            (row.who, row.username.clone(), BTreeSet::from_iter(row.groups.clone()))
        };
        let is_declared = |who| {
            let row = self.world.aws_auth.rows.iter().rfind(|row| row.who == who);
            runner == Runner::Hub
                && !self.world.entries.contains_key(who)
                && row.is_some_and(|row| self.declared.iter().any(|it| grant(it) == grant(row)))
        };
        let is_explained = |who| is_declared(who) || self.by_pipeline.contains(who);
        self.expected.observe_mappings(&self.world, is_explained);
        self.seen = self.world.clone();
        if self.is_private || fault == Fault::RbacUnread || runner != Runner::Hub {
            return;
        }
        let open = findings.iter().filter(|finding| finding.status != Status::Resolved);
        let open: BTreeSet<_> = open.filter_map(fact_of).collect();
        let known = self.expected.gains.len();
        self.expected.observe_all(&self.world, self.now, |fact| open.contains(&fact));
        if self.is_sam_muted {
            self.expected
                .gains
                .extract_if(known.., |it| it.fact == Fact::Access("sam"))
                .for_each(drop);
        }
        self.by_pipeline.clear();
        self.complete_scans.push(self.now);
        for (fact, what) in &self.expected.open {
            self.demand(open.contains(fact), &format!("{fact:?} {what:?} is not open"));
        }
    }

    /// Acknowledges what the reader has heard of, as `ack` does without `--force`.
    fn acknowledge(&mut self) {
        let open = &self.state.open_findings;
        let heard = self.news.iter().filter(|news| !open.has_unsent_update(&news.id));
        let ids: BTreeSet<_> = heard.map(|news| news.id.clone()).collect();
        for finding in self.state.acknowledge(|finding| ids.contains(&finding.id), "", self.now) {
            let Some(fact) = fact_of(&finding) else { continue };
            let latest = self.expected.gains.iter().rfind(|gain| gain.fact == fact);
            let lasts = |gain: &&Gain| {
                self.expected.open.get(&fact).is_some_and(|open| !open.is_disjoint(&gain.what))
            };
            let is_told = latest.filter(lasts).is_none_or(|gain| self.is_told(gain));
            self.demand(is_told, &format!("{fact:?} was accepted unseen"));
            self.expected.acknowledge(fact, &self.seen);
            self.trace.push(format!("acknowledged {fact:?}"));
            self.count("acknowledgements");
        }
    }

    /// Edits a row, and lets the watch pass alone find it, although some rescans fail.
    fn watch(&mut self) {
        self.scan(Runner::Hub, Fault::None, false);
        self.tick();
        let version = self.version;
        self.write("Ann", |world, dice, _| world.edit_rows(dice, "Dev"));
        if self.version == version {
            return;
        }
        let fault =
            self.dice.pick(&[Fault::EndpointTimesOut, Fault::SaveFails, Fault::DeliveryFails]);
        for fault in std::iter::repeat_n(fault, self.dice.below(3)).chain([Fault::None]) {
            self.now += SignedDuration::from_mins(5);
            let is_due = self.check();
            self.demand(is_due, "the watch pass gave up");
            self.scan(Runner::Hub, fault, true);
        }
        self.count("watch passes");
    }

    /// Scans another cluster alone, and then the fleet. Only the second may send a summary.
    fn scan_narrowly(&mut self) {
        let is_summarised = self.finish_scan(true, self.now);
        self.demand(!is_summarised, "a narrowed scan spoke");
        self.tick();
        if self.finish_scan(false, self.now) {
            self.count("summaries");
        }
    }

    fn is_told(&self, gain: &Gain) -> bool {
        let until = self.deadline(gain).unwrap_or(Timestamp::MAX);
        let is_urgent = gain.what.contains(ADMIN) || matches!(gain.fact, Fact::Permissions(_));
        let may_wait = !is_urgent && !self.takes_every_alert();
        may_wait
            || self.news.iter().any(|news| {
                news.fact == gain.fact
                    && gain.since < news.queued_at
                    && news.queued_at <= until
                    && (news.tells_of_admin || !gain.what.contains(ADMIN))
            })
    }

    fn finish(mut self) -> Tally {
        self.is_private = false;
        for _ in 0..2 {
            self.now += LATE_DELIVERY * 2;
            self.scan(Runner::Hub, Fault::None, false);
        }
        for gain in std::mem::take(&mut self.expected.gains) {
            self.demand(self.is_told(&gain), &format!("nobody was told of {gain:?}"));
            self.count(match gain.fact {
                Fact::Access(_) if gain.what.contains(ADMIN) => "gains of admin",
                Fact::Access(_) if gain.what.iter().any(|it| RIGHTS.contains(&&**it)) => {
                    "gains of a right"
                }
                Fact::Access(_) | Fact::UnknownRows => "other gains",
                Fact::TrustPolicy(_) => "wider trust policies",
                Fact::Permissions(_) => "gains in IAM",
            });
        }
        self.tally
    }
}
