//! Defines a `Case`, which holds the inputs of one test of the rules, and its `Outcome`.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::Value;

use crate::access::{ClusterAnalysis, Graph};
use crate::drift::changes::{Changes, Observation, ReplayInputs, Watched};
use crate::drift::declared::{Declared, Document, Sources, bind};
use crate::model::report::Report;
use crate::model::{AccountId, Gap, Labels, Principal, Snapshot, Source};
use crate::rules::offline::{Standards, plan_check};
use crate::rules::policy::{Policy, assess};
use crate::rules::{RaisedFinding, Rule, RuleContext};
use crate::testing::logs::{self, Journal};
use crate::testing::terraform::{plan, unknown};
use crate::testing::{Cluster, Fleet, HUB, NOW, policies, report};

#[derive(Clone)]
pub(crate) struct Case {
    pub cluster: Cluster,
    fleet: Fleet,
    trusted_accounts: Vec<AccountId>,
    policies: Vec<Policy>,
    /// What earlier scans saw, an hour apart and oldest first.
    earlier: Vec<Cluster>,
    /// The writes that the logs show between the last two scans.
    journal: Journal,
    declared: Vec<Value>,
    plan: Option<Vec<Value>>,
}

impl Cluster {
    pub(crate) fn case(self) -> Case {
        Case {
            cluster: self,
            fleet: Fleet::new(),
            trusted_accounts: Vec::new(),
            policies: Vec::new(),
            earlier: Vec::new(),
            journal: Journal::default(),
            declared: Vec::new(),
            plan: None,
        }
    }
}

impl Case {
    pub(crate) fn in_fleet(self, fleet: &Fleet) -> Self {
        Self { fleet: fleet.clone(), ..self }
    }

    pub(crate) fn trusting(mut self, account: &str) -> Self {
        self.trusted_accounts.push(account.parse().unwrap());
        self
    }

    /// Gives the config this one policy.
    pub(crate) fn under(self, policy: &str) -> Self {
        Self { policies: policies(&[policy]), ..self }
    }

    /// Passes Terraform states or plans as `--declared`.
    pub(crate) fn declared(self, files: &[Value]) -> Self {
        Self { declared: files.to_vec(), ..self }
    }

    /// Runs `check-plan` on these changes, with a snapshot of the cluster.
    pub(crate) fn planned(self, changes: &[Value]) -> Self {
        Self { plan: Some(changes.to_vec()), ..self }
    }

    /// Changes the cluster after a scan has seen it, and scans again.
    pub(crate) fn then(mut self, change: impl FnOnce(Cluster) -> Cluster) -> Self {
        self.earlier.push(self.cluster.clone());
        self.with(change)
    }

    /// Scans, makes the changes a minute apart, and scans again. The logs attribute each change to
    /// the role that is named beside it.
    pub(crate) fn logged(self, changes: &[(&str, &dyn Fn(Cluster) -> Cluster)]) -> Self {
        let mut case = self.with(Cluster::audit_logging).then(|cluster| cluster);
        for ((by, change), minutes) in changes.iter().zip(1..) {
            let old = case.cluster.clone();
            let at = NOW - SignedDuration::from_mins(50 - minutes);
            case = case.with(change);
            for target in logs::targets(&old, &case.cluster) {
                case.journal.add(logs::write(by, at, target), at);
            }
        }
        case
    }

    /// Changes what the last scan sees.
    pub(crate) fn with(self, change: impl FnOnce(Cluster) -> Cluster) -> Self {
        Self { cluster: change(self.cluster), ..self }
    }

    /// Returns the same case with a source unread in the last scan, or `None` if the case has no
    /// such source.
    pub(super) fn without(&self, source: Source) -> Option<Self> {
        let case = self.clone();
        match source {
            Source::Iam | Source::IdentityPolicies => {
                Some(case.in_fleet(&self.fleet.clone().unread_in(HUB, source)))
            }
            Source::Organization => (self.snapshot().organization.is_some())
                .then(|| case.in_fleet(&self.fleet.clone().org_unread())),
            Source::Declared => (!self.declared.is_empty()).then(|| case.declared(&[])),
            Source::Plan => {
                let hide = |change: &Value| {
                    let attribute = match change["type"].as_str() {
                        Some("aws_eks_access_entry") => "principal_arn",
                        Some("kubernetes_cluster_role_binding_v1") => "subject",
                        _ => "data",
                    };
                    unknown(change.clone(), attribute)
                };
                Some(case.planned(&self.plan.as_ref()?.iter().map(hide).collect::<Vec<_>>()))
            }
            Source::AccessEntries | Source::Capabilities if !self.cluster.mode.uses_entries() => {
                None
            }
            Source::SignIns if !self.cluster.has_sign_ins() => None,
            _ => Some(case.with(|cluster| cluster.unread(source))),
        }
    }

    /// Builds the snapshot of the last scan, and checks that saving and loading it loses nothing.
    fn snapshot(&self) -> Snapshot {
        let snapshot = self.fleet.snapshot([&self.cluster]);
        let saved = serde_json::to_string(&snapshot).unwrap();
        assert_eq!(serde_json::from_str::<Snapshot>(&saved).unwrap(), snapshot);
        snapshot
    }

    pub(crate) fn run(&self) -> Outcome {
        let snapshot = self.snapshot();
        if let Some(changes) = &self.plan {
            let plan = document("plan.json", &plan(changes));
            let policies = &self.policies;
            let trusted_accounts = &self.trusted_accounts;
            let standards = Standards { policies, trusted_accounts, ..Standards::NONE };
            let report = plan_check::check(&plan, Some(&snapshot), None, &standards, NOW).unwrap();
            return Outcome::new(report, Vec::new());
        }
        let mut report = Report::empty(NOW);
        #[expect(clippy::redundant_closure_for_method_calls, reason = "for any lifetime")]
        let raised = self.in_context(&snapshot, |cx| cx.evaluate()).unwrap_or_default();
        report.findings.extend(raised.iter().map(|raised| raised.finding.clone()));
        let cluster = &snapshot.clusters[0];
        let graph = Graph::new(&snapshot);
        let analysis = ClusterAnalysis::new(cluster, &graph);
        report.gaps.extend(snapshot.fleet_gaps());
        report.gaps.extend(analysis.map_or_else(|_| cluster.gaps(), |analysis| analysis.gaps()));
        report.gaps.extend(self.bind(&snapshot).1);
        report.sort();
        Outcome::new(report, raised)
    }

    /// Whether the last scan read enough to resolve a finding that it does not raise again.
    pub(super) fn could_resolve(&self, raised: &RaisedFinding) -> bool {
        let rule = Rule::named(&raised.finding.rule).unwrap();
        let is_seen = |cx: &RuleContext<'_>| raised.sources_seen.is_seen_in(cx, rule);
        self.in_context(&self.snapshot(), is_seen).unwrap_or_default()
    }

    /// Whether the last scan could resolve this rule's finding from an earlier outcome. Panics
    /// unless that outcome has exactly one finding of the rule.
    pub(crate) fn could_resolve_all(&self, earlier: &Outcome, rule: &str) -> bool {
        earlier.finding(rule);
        earlier
            .raised
            .iter()
            .filter(|raised| raised.finding.rule == rule)
            .all(|raised| self.could_resolve(raised))
    }

    fn bind(&self, snapshot: &Snapshot) -> (Option<Declared>, Vec<Gap>) {
        let files = self.declared.iter().zip(1..);
        let files = files.map(|(file, number)| (None, document(&format!("{number}.json"), file)));
        let mut bindings = bind(
            &Sources { documents: files.collect(), ..Sources::default() },
            &snapshot.outline(),
            [],
        );
        let declared = bindings.by_cluster.remove(&self.cluster.arn());
        assert_eq!(declared.is_none(), self.declared.is_empty(), "{:?}", bindings.gaps);
        (declared, bindings.gaps)
    }

    /// Calls `task` with the context that the rules get. Returns `None` if the cluster could not be
    /// described, because no rule runs then.
    fn in_context<T>(
        &self,
        snapshot: &Snapshot,
        task: impl FnOnce(&RuleContext<'_>) -> T,
    ) -> Option<T> {
        let cluster = &snapshot.clusters[0];
        let graph = Graph::new(snapshot);
        let analysis = ClusterAnalysis::new(cluster, &graph).ok()?;
        let (declared, _) = self.bind(snapshot);
        let changes = self.changes(snapshot, declared.as_ref());
        let labels = Labels::of(cluster, snapshot);
        Some(task(&RuleContext {
            policies: &assess(&self.policies, &labels, Some(&analysis), NOW),
            trusted_accounts: &self.trusted_accounts,
            is_emergency_role: &is_emergency_role,
            declared: declared.as_ref(),
            changes: changes.as_ref(),
            state: Some("s3://audit/state"),
            ..RuleContext::new(&analysis)
        }))
    }

    /// Replays the earlier scans and the last one. Returns `None` if there is no earlier scan.
    fn changes(&self, last: &Snapshot, declared: Option<&Declared>) -> Option<Changes> {
        let mut changes = Changes::starting_in(self.earlier.first()?.mode);
        let earlier = self.earlier.iter().rev().zip(1..).map(|(cluster, hours)| {
            self.fleet.clone().at(NOW - SignedDuration::from_hours(hours)).snapshot([cluster])
        });
        for snapshot in earlier.collect::<Vec<_>>().iter().rev().chain([last]) {
            let cluster = &snapshot.clusters[0];
            let at = snapshot.taken_at;
            let graph = Graph::new(snapshot);
            let analysis = ClusterAnalysis::new(cluster, &graph).unwrap();
            let seen = Observation::new(&analysis, declared);
            let query = changes.clone().into_log_query(cluster).unwrap();
            changes.observe(seen);
            changes.observe_assumers(seen, &|_| false);
            let unused = &BTreeSet::new();
            changes.observe_sign_ins(
                seen,
                Watched { is_emergency_role: Some(&is_emergency_role), unused },
            );
            let logs = &self.journal.answer(query, at);
            changes.replay(ReplayInputs {
                seen,
                logs,
                is_trusted: None,
                is_emergency_role: &is_emergency_role,
                is_by_hand: false,
                now: at,
            });
        }
        Some(changes)
    }
}

/// Every case has one emergency role.
fn is_emergency_role(who: &Principal) -> bool {
    who.name == "BreakGlass"
}

fn document(name: &str, file: &Value) -> Document {
    Document::parse(name, file.to_string().as_bytes()).unwrap()
}

pub(crate) struct Outcome {
    pub report: Report,
    /// This is empty for a plan, whose findings are not kept between runs.
    pub(super) raised: Vec<RaisedFinding>,
    json: Value,
}

impl Outcome {
    fn new(report: Report, raised: Vec<RaisedFinding>) -> Self {
        Self { json: report::json(&report), report, raised }
    }

    /// Returns the findings as the JSON report has them.
    pub(crate) fn findings(&self) -> &[Value] {
        self.json["findings"].as_array().unwrap()
    }

    pub(crate) fn findings_of(&self, rule: &str) -> Vec<&Value> {
        Rule::named(rule).unwrap();
        self.findings().iter().filter(|finding| finding["rule"] == rule).collect()
    }

    #[track_caller]
    pub(crate) fn finding(&self, rule: &str) -> &Value {
        let findings = self.findings_of(rule);
        assert_eq!(findings.len(), 1, "findings of {rule}\n{self}");
        findings[0]
    }

    pub(crate) fn has_gap(&self, source: Source) -> bool {
        self.report.gaps.iter().any(|gap| gap.source == source)
    }

    /// Whether a gap hides who has access, which gives exit code 3.
    pub(crate) fn is_incomplete(&self) -> bool {
        self.report.gaps.iter().any(Gap::blocks_all_clear)
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&report::text(&self.report))
    }
}
