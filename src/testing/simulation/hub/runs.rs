//! Does to the stored objects what the hub's runs do, without the I/O.

use jiff::Timestamp;
use serde_json::json;

use super::Hub;
use super::expected::MEMBER_ROLE;
use super::reader;
use crate::access::Graph;
use crate::model::{
    AlertEvent, Cause, Finding, Reading, ServerIdentity, Severity, Snapshot, Source, Unread,
};
use crate::state::config::{Destination, RouteOptions, Routing};
use crate::state::watch::{Answer, Check, Checked, IndexUpdate, Means, Unfinished};
use crate::state::{
    Config, FleetTraces, Readings, ScopeSource, evaluate, evaluate_fleet, hold_unsaved_resolutions,
    upgrade,
};
use crate::testing::simulation::world::{ModelRow, arn};
use crate::testing::terraform::Resource;
use crate::testing::{Row, declaring, denied};

/// Who starts a run. Only the hub has the config and the declared access.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Runner {
    Hub,
    ByHand,
    /// The run has a destination with the name of the hub's, and another address.
    ByHandWithTestTopic,
}

/// What goes wrong in a run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fault {
    None,
    RbacUnread,
    EndpointTimesOut,
    SaveFails,
    DeliveryFails,
}

impl Hub {
    fn config(&self, runner: Runner) -> Config {
        let topic = match runner {
            Runner::Hub => Some("on-call"),
            Runner::ByHand => None,
            Runner::ByHandWithTestTopic => Some("test"),
        };
        let topic = Vec::from_iter(topic.map(|arn| ("email", Destination::Email(arn.to_owned()))));
        let routes = json!({"routes": [{"severity": "medium", "to": ["email"]}]});
        let routes = if self.takes_every_alert() && !topic.is_empty() {
            serde_json::from_value(routes).unwrap()
        } else {
            RouteOptions::default()
        };
        // The cluster's ARN has "eks", and its name does not.
        let mut mutes = vec![json!({"cluster": "*eks*", "reason": "a sandbox", "owner": "us"})];
        let of_sam =
            json!({"principal": "arn:aws:iam::*:user/sam", "reason": "known", "owner": "us"});
        mutes.extend(self.is_sam_muted.then_some(of_sam));
        let overrides =
            json!({"mutes": mutes, "trusted_writers": ["arn:aws:iam::*:role/Pipeline"]});
        Config {
            overrides: serde_json::from_value(if runner == Runner::Hub {
                overrides
            } else {
                json!({})
            })
            .unwrap(),
            policies: None,
            routing: Routing::new(topic, routes, Severity::Medium).unwrap(),
            trusted_accounts: Vec::new(),
            lapse_after: None,
            summary_every: Some(jiff::SignedDuration::from_hours(2)),
            state: None,
        }
    }

    fn snapshot(&self, fault: Fault) -> Snapshot {
        let mut fleet = self.world.snapshot(self.now);
        fleet.auditor_names.insert(MEMBER_ROLE.to_owned());
        let cluster = &mut fleet.clusters[0];
        if let Reading::Read { value: details, .. } = &mut cluster.details {
            details.audit_logging = self.has_audit_log;
            let (certificate_authority, token_audience) = ("CA".to_owned(), "prod".to_owned());
            details.server_identity =
                Some(ServerIdentity { certificate_authority, token_audience });
        }
        if let Reading::Read { value: config_map, .. } = &mut cluster.aws_auth {
            config_map.resource_version = Some(self.version.to_string());
        }
        match fault {
            _ if self.is_private => {
                self.journal.hide_endpoint(cluster, self.state.last_aws_auth(), self.now);
            }
            Fault::RbacUnread => cluster.mark_unread(Source::Rbac, denied()),
            Fault::EndpointTimesOut => {
                let why = Unread::new(Cause::Unreachable, "it timed out", "Try again.");
                cluster.mark_unread(Source::AwsAuth, why.clone());
                cluster.mark_unread(Source::Rbac, why);
            }
            _ => {}
        }
        fleet
    }

    /// Scans the cluster, and returns its findings.
    pub(super) fn run(&mut self, runner: Runner, fault: Fault, is_rescan: bool) -> Vec<Finding> {
        let config = &self.config(runner);
        let mut fleet = self.snapshot(fault);
        fleet.only_clusters.extend(is_rescan.then(|| self.state.cluster.to_string()));
        let update = IndexUpdate::take_from(&mut fleet, Means { audit_log: true, relays: false });
        let (fleet, now) = (&fleet, self.now);
        let row = |row: &ModelRow| Row::new(&arn(row.who), &row.username, &row.groups);
        let rows: Vec<_> = self.declared.iter().map(row).collect();
        let declared = (runner == Runner::Hub && !rows.is_empty())
            .then(|| declaring(&[Resource::map_roles(&rows)], fleet));
        let query = self.state.log_query(&fleet.clusters[0], fleet, now).unwrap_or_default();
        let readings = Readings {
            fleet_causes: None,
            graph: &Graph::new(fleet),
            cluster: Ok(&fleet.clusters[0]),
            declared: declared.as_ref(),
            logs: &self.journal.answer(query, now),
        };
        let (state, mut result) = evaluate(self.state.clone(), readings, config, now);
        if fault == Fault::SaveFails {
            hold_unsaved_resolutions(&mut result.alerts, self.state.open_findings.pending());
        } else {
            self.state = serde_json::from_value(json!(state)).unwrap();
            upgrade::cluster_state(&mut self.state);
        }
        if fault != Fault::DeliveryFails {
            let due =
                result.alerts.iter().filter(|it| it.to.iter().any(|key| config.routing.has(key)));
            let due: Vec<AlertEvent> = due.map(|pending| pending.alert.clone()).collect();
            self.news.extend(reader::read(&due).into_iter().filter(|_| runner == Runner::Hub));
            self.state.open_findings.mark_delivered(|key, _| config.routing.has(key));
        }
        if runner == Runner::Hub {
            let mut unfinished = Unfinished::default();
            let has_failed = matches!(fault, Fault::SaveFails | Fault::DeliveryFails);
            unfinished.failed.extend(has_failed.then(|| self.state.cluster.clone()));
            unfinished.awaiting_logs.extend(result.awaits_logs.then(|| self.state.cluster.clone()));
            self.index.record(&update, &fleet.outline(), &unfinished, !is_rescan, now);
        }
        result.findings
    }

    /// Checks aws-auth as the watch pass does. Returns whether the cluster is due a rescan.
    pub(super) fn check(&mut self) -> bool {
        let arn = self.state.cluster.clone();
        let now = match self.snapshot(Fault::None).clusters[0].aws_auth.value() {
            Some(config_map) => Answer::Version(config_map.resource_version.clone()),
            None => Answer::Absent,
        };
        let checked = match &self.index.clusters[&arn].check {
            Check::Kubernetes { answer, .. } if *answer == now => Some(Checked::Same),
            Check::Kubernetes { .. } => Some(Checked::Changed),
            _ => None,
        };
        let is_due = self.index.clusters[&arn].is_due(checked, self.now);
        self.index
            .record_pass(&checked.map(|checked| (arn, checked)).into_iter().collect(), self.now);
        is_due
    }

    /// Ends a scan of the fleet, or of another cluster alone. Returns whether it sends a summary.
    pub(super) fn finish_scan(&mut self, is_narrowed: bool, now: Timestamp) -> bool {
        let config = &self.config(Runner::Hub);
        let mut fleet = self.world.snapshot(now);
        if is_narrowed {
            fleet.clusters[0].arn.name = "other".to_owned();
            fleet.only_clusters.push("other".to_owned());
        }
        let (outline, traces) = (&fleet.outline(), &FleetTraces::default());
        let speaks = self.fleet_state.speaks_for_fleet(outline, &ScopeSource::Command, traces, now);
        let due =
            if speaks { self.fleet_state.summaries_due(config, now, now) } else { Vec::new() };
        for due in &due {
            self.fleet_state.record_summary(&due.destination, now, now);
        }
        (self.fleet_state, ..) =
            evaluate_fleet(self.fleet_state.clone(), outline, &[], config, now);
        !due.is_empty()
    }
}
