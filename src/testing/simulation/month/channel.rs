//! Does what the hub's daily scan does, without the I/O, and keeps the messages for people.

use std::collections::BTreeMap;

use serde_json::json;

use super::organization::Organization;
use crate::access::Graph;
use crate::model::report::Report;
use crate::model::{ClusterArn, Severity};
use crate::output::message::{Locations, Message, digest, email};
use crate::output::summary::ClusterReport;
use crate::state::config::{Destination, RouteOptions, Routing};
use crate::state::{ClusterState, Config, FleetState, Readings, evaluate};
use crate::testing::policies;

const STATE: &str = "s3://audit/state";

pub(super) struct Posted {
    pub day: usize,
    pub text: String,
    pub is_summary: bool,
}

pub(super) struct Channel {
    config: Config,
    /// The states are in their stored form, so that the test fails if a field is not saved.
    states: BTreeMap<ClusterArn, String>,
    fleet_state: FleetState,
    pub first_report: Option<Report>,
    pub messages: Vec<Posted>,
}

impl Channel {
    pub(super) fn new() -> Self {
        let overrides = json!({
            "trusted_writers": ["arn:aws:iam::*:role/terraform"],
            "emergency_roles": ["arn:aws:iam::*:role/break-glass"],
        });
        let admins = "['arn:aws:iam::*:role/AWSReservedSSO_Admins_*', \
            'arn:aws:iam::*:role/terraform', 'arn:aws:iam::*:role/break-glass']";
        let policies = policies(&[
            &format!(
                "{{id: prod-admins, where: {{tags: {{env: prod}}}}, access: admin, only: {admins}}}"
            ),
            "{id: no-iam-users, access: any, never: ['arn:*:iam::*:user/*']}",
            "{id: secrets, access: {can: get secrets}, never: ['arn:aws:iam::*:role/vendor']}",
            "{id: api-mode, mode: API, by: 2026-12-31, severity: medium}",
        ]);
        let people = vec![("email", Destination::Email("on-call".to_owned()))];
        let config = Config {
            overrides: serde_json::from_value(overrides).unwrap(),
            policies: Some(policies),
            routing: Routing::new(people, RouteOptions::default(), Severity::Medium).unwrap(),
            trusted_accounts: Vec::new(),
            lapse_after: None,
            summary_every: None,
            state: Some(STATE.to_owned()),
        };
        Self {
            config,
            states: BTreeMap::new(),
            fleet_state: FleetState::default(),
            first_report: None,
            messages: Vec::new(),
        }
    }

    pub(super) fn scan(&mut self, organization: &Organization) {
        let (config, fleet) = (&self.config, &organization.snapshot());
        let (graph, now) = (&Graph::new(fleet), fleet.taken_at);
        let mut report = Report::empty(now);
        let (mut alerts, mut news) = (Vec::new(), BTreeMap::new());
        for cluster in &fleet.clusters {
            let arn = &cluster.arn;
            let stored = self.states.get(arn).map(|text| serde_json::from_str(text).unwrap());
            let state = stored.unwrap_or_else(|| ClusterState::new(arn.clone()));
            let query = state.log_query(cluster, fleet, now).unwrap_or_default();
            let readings = Readings {
                graph,
                cluster: Ok(cluster),
                declared: None,
                logs: &organization.journal(arn).answer(query, now),
                fleet_causes: self.fleet_state.causes.as_ref(),
            };
            let (mut state, evaluation) = evaluate(state, readings, config, now);
            alerts.extend(evaluation.alerts.iter().map(|pending| pending.alert.clone()));
            state.open_findings.mark_delivered(|_, _| true);
            news.insert(arn, state.news(self.fleet_state.summaries_since(config)));
            report.add_cluster(ClusterReport::new(evaluation, graph, config, false));
            self.states.insert(arn.clone(), serde_json::to_string(&state).unwrap());
        }
        let outline = &fleet.outline();
        report.finish(outline, config, true);
        self.fleet_state.record_causes(news.values());

        let locations = &Locations {
            routes: Vec::new(),
            state: Some(STATE.to_owned()),
            report: Some("s3://audit/report.html".to_owned()),
        };
        let mut post = |message: &Message, is_summary| {
            let text = email::message(message).body;
            self.messages.push(Posted { day: organization.day, text, is_summary });
        };
        for message in digest::messages(&alerts, locations) {
            post(&message, false);
        }
        let news = news.iter().map(|(arn, news)| (*arn, news)).collect();
        for due in self.fleet_state.summaries_due(config, now, now) {
            post(&digest::summary(&due.of(&report, &news, outline, config), locations), true);
            self.fleet_state.record_summary(&due.destination, now, now);
        }
        self.first_report.get_or_insert(report);
    }

    pub(super) fn titles(&self) -> String {
        let title = |it: &Posted| format!("day {}: {}\n", it.day, it.text.lines().next().unwrap());
        self.messages.iter().map(title).collect()
    }
}
