//! Tests that take one cluster through several calls of `evaluate`, and their shared helpers.

mod acceptance;
mod bounds;
mod changes;
mod channel;
mod config;
mod emergency;
mod exemptions;
mod fleet_scope;
mod format;
mod further_gains;
mod gaps;
mod iam_permissions;
mod incidents;
mod known;
mod namespaces;
mod new_admins;
mod new_clusters;
mod node_roles;
mod oidc;
mod policies;
mod replay;
mod role_trust;
mod routine;
mod same_mapping;
mod trust;
mod unreadable;
mod upgrade;

use std::mem::replace;

use jiff::{SignedDuration, Timestamp};

use super::config::{Destination, Overrides, RouteOptions, Routing};
use super::{ClusterState, Config, FleetState, PendingAlert, Readings, evaluate};
use crate::access::Graph;
use crate::model::{Finding, Gap, KnownNote, Mode, Severity, Source, Subject};
use crate::parse::log_event::Write;
use crate::testing::logs::{self, Journal};
use crate::testing::terraform::Resource;
use crate::testing::{
    Cluster, Entry, Fleet, NOW, Output, Row, declaring, denied, dual, report, role, text,
};

const NOTHING: [&str; 0] = [];
const TRUSTING_TERRAFORM: &str = "trusted_writers: ['arn:aws:iam::*:role/Terraform']";

/// A series of scans of one cluster. They are a minute apart, and have one destination.
struct Scans {
    cluster: Cluster,
    fleet: Fleet,
    config: Config,
    state: ClusterState,
    pending: Vec<PendingAlert>,
    now: Timestamp,
    journal: Journal,
    /// The rows that the user's code declares, if there is any code.
    declared: Option<Vec<Row>>,
    /// Whether aws-auth is known only from the audit log, and RBAC not at all.
    is_private: bool,
    /// The logs that deny the auditor's searches.
    denied_logs: Vec<Source>,
    /// The next scan gets these events, as if they had started it.
    events: Vec<Write>,
    awaits_logs: bool,
    fleet_state: FleetState,
}

impl Scans {
    fn new(cluster: &Cluster) -> Self {
        let config = Config {
            overrides: Overrides::default(),
            policies: None,
            routing: routing(&["topic"]),
            trusted_accounts: Vec::new(),
            lapse_after: None,
            summary_every: None,
            state: Some("s3://audit/state".to_owned()),
        };
        let state = ClusterState::new(cluster.arn());
        Self {
            cluster: cluster.clone(),
            fleet: Fleet::new(),
            config,
            state,
            pending: Vec::new(),
            now: NOW,
            journal: Journal::default(),
            declared: None,
            is_private: false,
            denied_logs: Vec::new(),
            events: Vec::new(),
            awaits_logs: false,
            fleet_state: FleetState::default(),
        }
    }

    /// Runs a first scan, and delivers its alerts.
    fn baseline(cluster: &Cluster) -> Self {
        let mut scans = Self::new(cluster);
        scans.scan();
        scans.alerts();
        scans
    }

    /// Runs a first scan whose destination is read by people. `overrides` is part of a config.
    fn for_people(cluster: &Cluster, fleet: Fleet, overrides: &str) -> Self {
        let mut scans = Self { fleet, ..Self::new(cluster) };
        scans.config.routing = routing_to_people("{}");
        scans.config.overrides = serde_saphyr::from_str(overrides).unwrap();
        scans.messages();
        scans
    }

    /// Runs the next scan, and returns its messages as emails.
    fn messages(&mut self) -> Vec<String> {
        self.scan();
        let pending: Vec<_> = self.pending.iter().map(|pending| pending.alert.clone()).collect();
        self.alerts();
        report::emails(&pending, self.config.state.clone())
    }

    #[track_caller]
    fn only_message(&mut self) -> String {
        let all = self.messages();
        assert_eq!(all.len(), 1, "{all:#?}");
        all[0].clone()
    }

    /// Runs the next scan, and returns the first line of each message.
    fn titles(&mut self) -> Vec<String> {
        self.messages().iter().map(|message| message.lines().next().unwrap().to_owned()).collect()
    }

    fn edit(&mut self, change: impl FnOnce(Cluster) -> Cluster) {
        self.cluster = change(self.cluster.clone());
    }

    fn after(&mut self, change: impl FnOnce(Cluster) -> Cluster) -> Output {
        self.edit(change);
        self.scan()
    }

    /// Makes a change as the role named `by`. The logs deliver its events after `delay` minutes.
    fn write(&mut self, by: &str, delay: i64, change: impl FnOnce(Cluster) -> Cluster) {
        let old = self.cluster.clone();
        self.edit(change);
        self.now += SignedDuration::from_secs(10);
        self.journal.add_bindings(&old, &self.cluster, &logs::writer(by), self.now);
        for target in logs::targets(&old, &self.cluster) {
            self.journal.add(
                logs::write(by, self.now, target),
                self.now + SignedDuration::from_mins(delay),
            );
        }
    }

    /// Runs a scan this many minutes later, and returns its alerts.
    fn alerts_after(&mut self, minutes: i64) -> Vec<String> {
        self.now += SignedDuration::from_mins(minutes - 1);
        self.scan();
        self.alerts()
    }

    fn wait_days(&mut self, days: i64) {
        self.now += SignedDuration::from_hours(24 * days);
    }

    fn scan(&mut self) -> Output {
        self.scan_without(&[])
    }

    /// Runs a scan in which these sources are unread. The state goes through its stored form, so
    /// that a test fails if a field is not saved.
    fn scan_without(&mut self, unread: &[Source]) -> Output {
        self.now += SignedDuration::from_mins(1);
        let cluster =
            unread.iter().fold(self.cluster.clone(), |cluster, source| cluster.unread(*source));
        let mut fleet = self.fleet.clone().at(self.now).snapshot([&cluster]);
        if self.is_private {
            self.journal.hide_endpoint(
                &mut fleet.clusters[0],
                self.state.last_aws_auth(),
                self.now,
            );
        }
        let fleet = &fleet;
        let query = self.state.log_query(&fleet.clusters[0], fleet, self.now);
        let mut logs = self.journal.answer(query.unwrap_or_default(), self.now);
        for (log, search) in
            [(Source::AuditLog, &mut logs.audit_log), (Source::Cloudtrail, &mut logs.cloudtrail)]
        {
            let refused = search.take_if(|_| self.denied_logs.contains(&log));
            logs.gaps.extend(refused.map(|_| Gap::in_cluster(&cluster.arn(), log, &denied())));
        }
        let declared =
            self.declared.as_ref().map(|rows| declaring(&[Resource::map_roles(rows)], fleet));
        logs.events = std::mem::take(&mut self.events);
        let graph = &Graph::new(fleet);
        let readings = Readings {
            fleet_causes: self.fleet_state.causes.as_ref(),
            graph,
            cluster: Ok(&fleet.clusters[0]),
            declared: declared.as_ref(),
            logs: &logs,
        };
        let (state, evaluation) = evaluate(self.state.clone(), readings, &self.config, self.now);
        self.state = serde_json::from_value(serde_json::json!(state)).unwrap();
        super::upgrade::cluster_state(&mut self.state);
        self.pending.clone_from(&evaluation.alerts);
        self.awaits_logs = evaluation.awaits_logs;
        report::output(&report::of_scan(evaluation, fleet, &self.config))
    }

    /// Delivers the pending alerts, and returns them sorted, in the form `new dual-conflict Ops`.
    fn alerts(&mut self) -> Vec<String> {
        self.state.open_findings.mark_delivered(|_, _| true);
        sorted(self.pending.drain(..).map(|PendingAlert { alert, .. }| match &alert.subject {
            Subject::Finding(finding) => {
                format!("{} {}", alert.kind, name(&finding.rule, finding.principal.as_deref()))
            }
            Subject::Gap(gap) => format!("{} gap {}", alert.kind, gap.source),
        }))
    }

    /// Runs a scan with no config, declared access or destination.
    fn scan_by_hand(&mut self) {
        let by_hand = Config { routing: routing(&[]), ..Self::new(&self.cluster).config };
        let (config, declared) = (replace(&mut self.config, by_hand), self.declared.take());
        self.scan();
        (self.config, self.declared) = (config, declared);
    }

    fn mark_all_known(&mut self) -> Vec<Finding> {
        self.state
            .mark_known(|_| true, &KnownNote { reason: "first week".to_owned(), since: self.now })
    }

    fn acknowledge_all(&mut self) -> Vec<Finding> {
        self.state.acknowledge(|_| true, "", self.now)
    }

    fn timeline(&self) -> String {
        let events = &self.state.changes.as_ref().unwrap().timeline.events;
        events.iter().map(|event| event.what.clone() + "\n").collect()
    }
}

/// Routes every alert to the topic, if there is one.
fn routing(topic: &[&str]) -> Routing {
    let topic = topic.iter().map(|arn| ("sns", Destination::Sns((*arn).to_owned())));
    Routing::new(topic.collect(), RouteOptions::default(), Severity::Medium).unwrap()
}

/// Routes alerts to an email topic. `routes` is that part of a config.
fn routing_to_people(routes: &str) -> Routing {
    let email = vec![("email", Destination::Email("on-call".to_owned()))];
    Routing::new(email, serde_saphyr::from_str(routes).unwrap(), Severity::Medium).unwrap()
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in\n{message}");
    }
}

fn sorted(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut items: Vec<_> = items.collect();
    items.sort();
    items
}

fn name(rule: &str, principal: Option<&str>) -> String {
    let principal = principal.and_then(|arn| arn.rsplit('/').next());
    [rule].into_iter().chain(principal).collect::<Vec<_>>().join(" ")
}

/// Lists the findings about changes, in the form `new high access-changed Ops`.
fn changes(scan: &Output) -> Vec<String> {
    let rules = ["access-changed", "aws-auth-deleted", "edit-war", "mode-changed"];
    sorted(rules.iter().flat_map(|rule| scan.findings(rule)).map(|finding| {
        let name = name(text(&finding["rule"]), finding["principal"].as_str());
        format!("{} {} {name}", text(&finding["status"]), text(&finding["severity"]))
    }))
}

fn with_admin(name: &str) -> impl FnOnce(Cluster) -> Cluster {
    let entry = Entry::admin(&role(name));
    |cluster| cluster.entry(entry)
}

fn with_viewer(name: &str) -> impl FnOnce(Cluster) -> Cluster {
    let entry = Entry::viewer(&role(name));
    |cluster| cluster.entry(entry)
}
