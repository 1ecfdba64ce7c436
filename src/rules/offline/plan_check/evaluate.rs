//! Runs the rules on each cluster before and after the apply, and adds the difference to the
//! report.

use std::collections::BTreeMap;

use super::iam_gaps::Reach;
use super::{introduced, limits, policies};
use crate::access::{Assumed, ClusterAnalysis, Existence, Graph, Purpose};
use crate::drift::plan::{
    Applied, Baseline, ClusterPlan, ClusterRun, Gains, Phase, Simulation, Stages,
};
use crate::model::report::{PlannedChange, Report};
use crate::model::{Cluster, Finding, Labels, Unread};
use crate::rules::offline::Standards;

pub(super) struct Evaluation<'a> {
    graphs: &'a Stages<Graph<'a>>,
    standards: &'a Standards<'a>,
    /// Whether the plan changes anything besides rows, entries and modes.
    has_hidden_changes: bool,
    report: &'a mut Report,
    reach: Reach,
}

/// What the phases of one cluster show. Several phases may raise the same finding, and the most
/// severe one is kept. Each principal keeps its first change.
#[derive(Default)]
struct Found {
    findings: BTreeMap<String, Finding>,
    changes: BTreeMap<String, PlannedChange>,
}

impl<'a> Evaluation<'a> {
    pub(super) fn new(
        graphs: &'a Stages<Graph<'a>>,
        standards: &'a Standards<'a>,
        has_hidden_changes: bool,
        report: &'a mut Report,
    ) -> Self {
        Self { graphs, standards, has_hidden_changes, report, reach: Reach::default() }
    }

    pub(super) fn finish(self) -> Reach {
        self.reach
    }

    pub(super) fn of_target(&mut self, target: &ClusterPlan<'_>, run: &ClusterRun) {
        let labels = target.labels(Some(self.graphs.before.fleet));
        let after =
            run.versions.iter().map(|applied| (applied, Phase::AfterApply, applied.stages()));
        // A change during the apply is shown only if no lasting change is, so these come last.
        let during = run.versions.iter().filter_map(|applied| {
            let stages = Stages { after: applied.during.as_ref()?, ..applied.stages() };
            Some((applied, Phase::DuringApply, stages))
        });
        let mut found = Found::default();
        for (applied, phase, clusters) in after.chain(during) {
            let run = Some((&run.baseline, applied));
            if let Err(why) = self.phase(target, run, phase, clusters, &labels, &mut found) {
                self.report.gaps.push(limits::gap(target, why.cause, &why.fix));
            }
        }
        limits::of_cluster(target, run, self.report);
        if target.changes_mappings() || !found.findings.is_empty() || !found.changes.is_empty() {
            limits::add_notes(target, &run.baseline, self.report);
        }
        self.add(found, &labels[1]);
    }

    /// A cluster that could not be described is left to the gaps of the plan's changes to IAM.
    pub(super) fn of_bystander(&mut self, target: &ClusterPlan<'_>) {
        let fleets = self.graphs.map(|graph| graph.fleet);
        let position = fleets
            .before
            .clusters
            .binary_search_by(|it| Some(&it.arn).cmp(&target.hint.arn.as_ref()));
        let Ok(position) = position else { return };
        let clusters = fleets.map(|fleet| &fleet.clusters[position]);
        let labels = target.labels(Some(fleets.before));
        let mut found = Found::default();
        if self.phase(target, None, Phase::AfterApply, clusters, &labels, &mut found).is_ok() {
            self.add(found, &labels[1]);
        }
    }

    fn add(&mut self, Found { findings, changes }: Found, labels: &Labels) {
        for mut finding in findings.into_values() {
            (self.standards.apply_overrides)(&mut finding, labels);
            self.report.findings.push(finding);
        }
        self.report.changes.get_or_insert_default().extend(changes.into_values());
    }

    fn phase(
        &mut self,
        target: &ClusterPlan<'_>,
        run: Option<(&Baseline, &Applied)>,
        phase: Phase,
        clusters: Stages<&Cluster>,
        labels: &[Labels; 2],
        found: &mut Found,
    ) -> Result<(), Unread> {
        let before = &ClusterAnalysis::new(clusters.before, &self.graphs.before)?;
        let after = &ClusterAnalysis::new(clusters.after, &self.graphs.after)?;
        if target.changes_mappings() {
            before.access().complete().and(after.access().complete()).map_err(Unread::clone)?;
        }
        let mut gains = Gains::default();
        if self.has_hidden_changes && phase == Phase::AfterApply {
            let mapped = &ClusterAnalysis::new(clusters.mapped, &self.graphs.mapped)?;
            gains = Gains::of(Stages { before, mapped, after });
            self.reach.add(target, after, &gains, self.standards);
        }
        let plan = &Simulation::new(target, run, phase, before, gains);
        limits::of_phase(plan, after, self.report);

        // Running instances lose their credentials with their role, even if a new role takes its
        // name. No scan can see that, so only the rules about the plan assume it.
        let of_nodes = before.access().principals().filter(|who| who.purpose == Purpose::Node);
        let destroyed = of_nodes.filter(|who| target.iam.deletion_of(&who.principal).is_some());
        let assumed: Assumed =
            destroyed.map(|who| (who.principal.key(), Existence::Deleted)).collect();
        let assumed = after.assuming(&assumed);
        let for_plan = assumed.as_ref().unwrap_or(after);

        let now = self.report.generated_at;
        let assessed =
            policies::assessments(self.standards.policies, plan, labels, [before, after], now);
        policies::report(plan, after.access(), &assessed, self.report);
        for finding in introduced::findings(plan, after, for_plan, self.standards, &assessed) {
            if found.findings.get(&finding.id).is_none_or(|old| old.severity < finding.severity) {
                found.findings.insert(finding.id.clone(), finding);
            }
        }
        for change in plan.changes(for_plan.access()) {
            found.changes.entry(change.principal.to_lowercase()).or_insert(change);
        }
        Ok(())
    }
}
