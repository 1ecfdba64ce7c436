//! Mixes random edits with scans of every kind, and checks what the person on call is told.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::dice::Dice;
use super::oracle::{Abilities, JOIN, SIGN_IN};
use super::reading::{SOURCES, Scan};
use super::world::{EVERYONE, Typo, Who, World, arn};
use crate::access::{Access, Graph};
use crate::drift::changes::Logs;
use crate::model::report::Verdict;
use crate::model::{
    AlertEvent, AlertKind, Cluster, Finding, Mode, Severity, Snapshot, Source, Status, Subject,
};
use crate::remediate::migrate::verdict;
use crate::state::config::{Destination, Overrides, RouteOptions, Routing};
use crate::state::upgrade;
use crate::state::{ClusterState, Config, Readings, evaluate};
use crate::testing::{NOW, PRINCIPALS_CREATED, report};

const STEPS: usize = 150;

/// A gain that some scan saw, and that an alert must therefore announce.
#[derive(Debug)]
struct Gain {
    who: Who,
    abilities: Abilities,
    /// The start time of each scan that could have raised that alert.
    scans: BTreeSet<Timestamp>,
}

/// Counts how often each property was checked, so that the test cannot pass by checking nothing.
#[derive(Debug, Default)]
struct Tally {
    gains: usize,
    resolutions: usize,
    ready: usize,
    steady: usize,
}

struct Run<'a> {
    seed: u64,
    dice: Dice,
    now: Timestamp,
    world: World,
    state: ClusterState,
    unfinished: Vec<Scan>,
    /// The world according to the latest reading of each source.
    seen: World,
    /// When the last reading of each source ended.
    read_until: BTreeMap<Source, Timestamp>,
    /// Each principal's abilities at the last complete scan, which is one that read every source at
    /// one instant.
    last_complete: BTreeMap<Who, Abilities>,
    /// The start time of each scan since then.
    scans_since: BTreeSet<Timestamp>,
    /// Each principal's abilities at the last complete scan that had no open finding about a change
    /// to them. Getting these back is not a gain.
    accepted: BTreeMap<Who, Abilities>,
    /// The scan that last reported each finding as new, by the finding's ID.
    raised_by: BTreeMap<String, Scan>,
    gains: Vec<Gain>,
    /// A principal's ARN and a scan's start time, for each change that was sent or acknowledged.
    announced: BTreeSet<(String, Timestamp)>,
    tally: &'a mut Tally,
}

#[test]
fn no_gain_is_silent_nothing_resolves_unseen_and_ready_loses_nobody() {
    let mut tally = Tally::default();
    for seed in super::seeds(24) {
        let mut run = Run::new(seed, &mut tally);
        (0..STEPS).for_each(|_| run.step());
        run.finish();
    }
    let Tally { gains, resolutions, ready, steady } = tally;
    println!("{tally:?}");
    assert!([gains, resolutions, ready, steady].iter().all(|count| *count >= 20), "{tally:?}");
}

fn config(has_destination: bool) -> Config {
    let topic =
        Vec::from_iter(has_destination.then(|| ("sns", Destination::Sns("topic".to_owned()))));
    Config {
        overrides: Overrides::default(),
        policies: None,
        routing: Routing::new(topic, RouteOptions::default(), Severity::Low).unwrap(),
        trusted_accounts: Vec::new(),
        lapse_after: None,
        summary_every: None,
        state: None,
    }
}

fn is_about(finding: &Finding, who: Who) -> bool {
    finding.rule == "access-changed" && finding.principal == Some(arn(who))
}

impl<'a> Run<'a> {
    fn new(seed: u64, tally: &'a mut Tally) -> Self {
        let mut dice = Dice(seed);
        let world = World::new(dice.pick(&[
            Mode::ConfigMap,
            Mode::ApiAndConfigMap,
            Mode::ApiAndConfigMap,
            Mode::ApiAndConfigMap,
            Mode::Api,
        ]));
        let abilities = EVERYONE.map(|who| (who, world.abilities(who)));
        let mut run = Self {
            seed,
            dice,
            now: NOW,
            state: ClusterState::new(world.snapshot(NOW).clusters[0].arn.clone()),
            unfinished: Vec::new(),
            seen: world.clone(),
            world,
            read_until: BTreeMap::new(),
            last_complete: abilities.clone().into(),
            scans_since: BTreeSet::new(),
            accepted: abilities.into(),
            raised_by: BTreeMap::new(),
            gains: Vec::new(),
            announced: BTreeSet::new(),
            tally,
        };
        run.scan_now(&[], true);
        run
    }

    fn tick(&mut self) -> Timestamp {
        self.now += SignedDuration::from_secs(5);
        self.now
    }

    fn step(&mut self) {
        let at = self.tick();
        let has_destination = self.dice.below(4) > 0;
        match self.dice.below(50) {
            0..20 => self.edit(),
            20 => self.overlap(),
            21..23 => self.check_nearly_migrated(),
            23..31 => _ = self.scan_now(&[], has_destination),
            31..35 => {
                let unread = [self.dice.pick(&SOURCES), self.dice.pick(&SOURCES)];
                self.scan_now(&unread, has_destination);
            }
            35 => {
                let scan = Scan::instant(&self.world, at, &[]).as_rescan();
                self.evaluate(&scan, has_destination);
            }
            36 => self.audit_from_the_future(),
            37..39 => self.acknowledge(has_destination),
            39 => self.check_steady(),
            40..42 => self.unfinished.push(Scan::begin(&self.world, at)),
            _ if self.unfinished.is_empty() => {}
            _ => {
                let index = self.dice.below(self.unfinished.len());
                if self.unfinished[index].advance(&self.world, at, &mut self.dice) {
                    let scan = self.unfinished.remove(index);
                    self.evaluate(&scan, has_destination);
                }
            }
        }
    }

    fn edit(&mut self) {
        let focus = EVERYONE[usize::try_from(self.seed % 8).unwrap()];
        let at = self.tick();
        self.world.edit(&mut self.dice, focus, at);
    }

    /// Runs two overlapping scans with an edit between them. The scan that begins first is answered
    /// last, and either one may save first.
    fn overlap(&mut self) {
        let first = self.tick();
        let second = self.tick();
        let mut scans = [Scan::begin(&self.world, first), Scan::instant(&self.world, second, &[])];
        self.edit();
        let now = self.tick();
        scans[0] = scans[0].clone().finish(&self.world, now);
        scans.rotate_left(self.dice.below(2));
        for scan in &scans {
            self.evaluate(scan, true);
        }
    }

    /// Checks the migration verdict on a world that is almost `ready`, which few random worlds are.
    /// One principal's row is written after the scan has listed IAM.
    fn check_nearly_migrated(&mut self) {
        let mut world = World { iam: self.world.iam.clone(), ..World::new(Mode::ApiAndConfigMap) };
        world.iam.extend(["Admin", "Nodes"].map(|who| (who, PRINCIPALS_CREATED)));
        let who = self.dice.pick(&EVERYONE);
        let listed = self.tick();
        let written = self.tick();
        let scan = Scan::instant(
            &world,
            listed,
            &SOURCES.into_iter().filter(|source| *source != Source::Iam).collect::<Vec<_>>(),
        );
        world.iam.entry(who).or_insert(written);
        world.edit_rows(&mut self.dice, who);
        world.aws_auth.typo =
            self.dice.pick(&[None, None, Some(Typo::StrayLine), Some(Typo::MisspeltKey)]);
        let scan = scan.finish(&world, written);
        let fleet = scan.snapshot();
        self.check_verdict(&scan, &fleet.clusters[0], &fleet);
    }

    fn scan_now(&mut self, unread: &[Source], has_destination: bool) -> Vec<String> {
        let at = self.tick();
        self.evaluate(&Scan::instant(&self.world, at, unread), has_destination)
    }

    /// Audits a snapshot that is dated in the future and shows the cluster before any edit. Later
    /// scans must not be ignored as older than that snapshot.
    fn audit_from_the_future(&mut self) {
        let fleet = &World::new(self.world.mode).snapshot(self.now + SignedDuration::from_mins(10));
        let readings = Readings {
            fleet_causes: None,
            graph: &Graph::new(fleet),
            cluster: Ok(&fleet.clusters[0]),
            declared: None,
            logs: &Logs::default(),
        };
        let (state, result) = evaluate(self.state.clone(), readings, &config(false), self.now);
        assert!(result.gaps.iter().any(|gap| gap.essential), "seed {}", self.seed);
        self.save(&state);
    }

    /// Saves and reloads the state, so that later steps use only what would really be stored.
    fn save(&mut self, state: &ClusterState) {
        self.state = serde_json::from_slice(&serde_json::to_vec(state).unwrap()).unwrap();
        upgrade::cluster_state(&mut self.state);
    }

    /// Evaluates a scan, checks the result, and returns the alerts that were delivered.
    fn evaluate(&mut self, scan: &Scan, has_destination: bool) -> Vec<String> {
        let fleet = &scan.snapshot();
        let was_open = self.open_ids();
        let readings = Readings {
            fleet_causes: None,
            graph: &Graph::new(fleet),
            cluster: Ok(&fleet.clusters[0]),
            declared: None,
            logs: &Logs::default(),
        };
        let (state, result) =
            evaluate(self.state.clone(), readings, &config(has_destination), self.now);
        self.save(&state);
        self.check_verdict(scan, &result.analysed.as_ref().unwrap().0, fleet);
        for finding in result
            .findings
            .iter()
            .filter(|finding| was_open.contains(&finding.id) && finding.status == Status::Resolved)
        {
            self.check_resolution(scan, finding);
        }
        for finding in result.findings.iter().filter(|finding| finding.status == Status::New) {
            self.raised_by.insert(finding.id.clone(), scan.clone());
        }
        self.note_gains(scan, &result.findings);
        if !has_destination {
            return Vec::new();
        }
        self.state.open_findings.mark_delivered(|_, _| true);
        let deliver = |alert: &AlertEvent| {
            if let (Subject::Finding(finding), AlertKind::New | AlertKind::Worse) =
                (&alert.subject, alert.kind)
            {
                self.mark_announced(finding);
            }
            format!("{} {:?}", alert.kind, alert.subject)
        };
        result.alerts.iter().map(|pending| &pending.alert).map(deliver).collect()
    }

    fn open_ids(&self) -> BTreeSet<String> {
        self.state.open_findings.findings().map(|finding| finding.id.clone()).collect()
    }

    /// Records that a person has heard of the finding. The announcement counts for the scan that
    /// saw the principal's access last change, whose time is in the evidence.
    fn mark_announced(&mut self, finding: &Finding) {
        let Some(who) = finding.principal.as_ref().filter(|_| finding.rule == "access-changed")
        else {
            return;
        };
        let since = finding
            .evidence
            .iter()
            .find_map(|evidence| evidence.text.strip_prefix("since ")?.split(": ").next());
        self.announced.insert((who.clone(), since.unwrap().parse().unwrap()));
    }

    /// Records each gain that this scan saw, so that `finish` can check that it was announced.
    fn note_gains(&mut self, scan: &Scan, findings: &[Finding]) {
        self.scans_since.insert(scan.began);
        let mut fresh = scan.fresh_sources(&mut self.read_until);
        let is_complete = scan.is_complete();
        let has_grants =
            [Source::AwsAuth, Source::AccessEntries].iter().all(|source| fresh.contains(source));
        // A reading of IAM or RBAC counts only if the same scan also read the rows and entries.
        fresh.retain(|source| has_grants || !matches!(source, Source::Iam | Source::Rbac));
        scan.copy_into(&mut self.seen, &fresh);
        if !has_grants || !scan.is_consistent_with(&self.world) {
            return;
        }
        let mut seen = self.seen.clone();
        seen.aws_auth.maps_member &= fresh.contains(&Source::Rbac);
        for who in EVERYONE {
            let now = seen.abilities(who);
            let mut gained = &(&now - &self.last_complete[who]) - &self.accepted[who];
            // The standard grants of AWS's roles need no alert. Nor does any node grant while the
            // node groups may be unread.
            if matches!(who, "Nodes" | "EksCluster") || (now.contains(JOIN) && !is_complete) {
                gained.remove(SIGN_IN);
            }
            if who == "Nodes" || !is_complete {
                gained.remove(JOIN);
            }
            if !gained.is_empty() {
                self.gains.push(Gain { who, abilities: gained, scans: self.scans_since.clone() });
            }
            if is_complete {
                let mut open = findings.iter().filter(|finding| finding.is_active());
                if !open.any(|finding| is_about(finding, who) || finding.rule == "aws-auth-deleted")
                {
                    self.accepted.insert(who, now.clone());
                }
                self.last_complete.insert(who, now);
            }
        }
        if is_complete {
            self.scans_since.clear();
        }
    }

    /// Checks that the scan read enough to resolve the finding, and that the problem is really
    /// gone.
    fn check_resolution(&mut self, scan: &Scan, finding: &Finding) {
        self.tally.resolutions += 1;
        let context = format!("seed {} at {}: {} resolved", self.seed, self.now, finding.summary);
        if finding.rule == "access-changed" {
            for source in [Source::AccessEntries, Source::AwsAuth] {
                assert!(
                    !scan.is_older_than(&self.raised_by[&finding.id], source),
                    "{context} on older {source}"
                );
            }
            assert!(scan.has_read(Source::AccessEntries), "{context} unseen");
        }
        // A scan that could not read IAM uses the last listing, and assumes that a new admin
        // exists. It may then resolve a finding that still holds.
        let is_about_iam = !scan.has_read_all_iam()
            && (finding.rule == "no-admin-left" || self.seen.iam != scan.described.iam);
        if scan.is_instant() && !finding.is_about_a_change() && !is_about_iam {
            let fleet = scan.described.snapshot(self.now);
            let all = report::findings(&fleet.clusters[0], &fleet, None);
            assert!(all.iter().all(|other| other.id != finding.id), "{context}, and still holds");
        }
    }

    /// If the verdict is `ready`, checks that API mode would cost nobody access and leave an admin.
    fn check_verdict(&mut self, scan: &Scan, cluster: &Cluster, fleet: &Snapshot) {
        if verdict(cluster, Access::resolve(cluster, fleet).as_ref(), fleet).verdict
            != Verdict::Ready
        {
            return;
        }
        self.tally.ready += 1;
        let mut meant = scan.world_as_read(&self.world);
        meant.aws_auth.typo = None;
        let switched = World { mode: Mode::Api, ..meant.clone() };
        for who in EVERYONE {
            let lost = &meant.abilities(who) - &switched.abilities(who);
            assert!(
                lost.is_empty(),
                "seed {} at {}: ready, and {who} loses {lost:?}",
                self.seed,
                self.now
            );
        }
        assert!(
            EVERYONE.iter().any(|who| switched.is_admin(who)),
            "seed {}: ready with no admin",
            self.seed
        );
    }

    /// Acknowledges the open findings as `ack` does, after a scan whose alerts may not have been
    /// sent.
    fn acknowledge(&mut self, has_destination: bool) {
        self.scan_now(&[], has_destination);
        let open = &self.state.open_findings;
        let ids: Vec<_> =
            self.open_ids().into_iter().filter(|id| !open.has_unsent_update(id)).collect();
        for finding in self.state.acknowledge(|finding| ids.contains(&finding.id), "", self.now) {
            self.mark_announced(&finding);
        }
        self.scan_now(&[], has_destination);
    }

    /// Checks that scans of an unchanged world send nothing, and change only the times in the
    /// state.
    fn check_steady(&mut self) {
        self.tally.steady += 1;
        self.scan_now(&[], true);
        self.scan_now(&[], true);
        let before = without_times(&self.state);
        self.scan_now(&[], true);
        assert!(before == without_times(&self.state), "seed {} at {}", self.seed, self.now);
        let at = self.tick();
        let mut alerts = self.evaluate(&Scan::instant(&self.world, at, &[]).as_rescan(), true);
        // One failed read raises no alert either, if the source does not hide who has access.
        let unread =
            self.dice.pick(&[Source::Iam, Source::Rbac, Source::NodeGroups, Source::Capabilities]);
        alerts.extend(self.scan_now(&[unread], true));
        alerts.extend(self.scan_now(&[], true));
        assert!(
            alerts.is_empty(),
            "seed {} at {}, without {unread}: {alerts:#?}",
            self.seed,
            self.now
        );
    }

    fn finish(mut self) {
        self.scan_now(&[], true);
        for Gain { who, abilities, scans } in &self.gains {
            let is_announced = scans.iter().any(|at| self.announced.contains(&(arn(who), *at)));
            assert!(
                is_announced,
                "seed {}: nobody was told that {who} gained {abilities:?} by {scans:?}",
                self.seed
            );
        }
        self.tally.gains += self.gains.len();
    }
}

/// Returns the state's JSON, split at its quotation marks, with every time left out.
fn without_times(state: &ClusterState) -> Vec<String> {
    let json = serde_json::to_string(state).unwrap();
    let pieces = json.split('"').filter(|piece| piece.parse::<Timestamp>().is_err());
    pieces.map(str::to_owned).collect()
}
