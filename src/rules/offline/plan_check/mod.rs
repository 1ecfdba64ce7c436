//! Judging a Terraform plan: effective access is resolved before and after its forecast.

mod limits;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::access::{Access, Existence};
use crate::drift::declared::{ClusterHint, Document, Origin};
use crate::drift::plan::{Applied, Baseline, Phase, Simulation, Target, changes_access};
use crate::model::report::{PlannedChange, Report};
use crate::model::{
    Cause, Cluster, ClusterArn, Finding, Gap, Identity, Reading, SelectError, Snapshot, Source,
    Unread,
};
use crate::rules::{Family, Rule, RuleContext};

#[derive(Debug, thiserror::Error)]
pub(crate) enum PlanError {
    #[error(
        "{0} is not a plan; run `terraform plan -out PLAN`, then `terraform show -json PLAN > plan.json`"
    )]
    NotAPlan(String),
    #[error("{}. {}", .0.cause, .0.fix)]
    Unplaced(Unread),
    #[error("{0} does not say which cluster of the snapshot it is for; name it with --cluster")]
    WhichCluster(String),
    #[error(transparent)]
    Select(#[from] SelectError),
}

/// `cluster` names the cluster of the resources that name none.
pub(crate) fn check(
    plan: &Document,
    fleet: Option<&Snapshot>,
    cluster: Option<&str>,
    now: Timestamp,
) -> Result<Report, PlanError> {
    let Origin::Plan { made_at, errored } = plan.extracted_from else {
        return Err(PlanError::NotAPlan(plan.name.clone()));
    };
    let mut report = Report::empty(now);
    report.coverage.files = 1;
    if errored {
        let cause = format!("{} is a plan that failed, so it lacks some changes", plan.name);
        let why = Unread::new(Cause::Failed, cause, "Fix the error and plan again.");
        report.gaps.push(Gap::new(Source::Plan, &why));
    }
    let mut changes = Vec::new();
    for (hint, resources) in plan.by_cluster(cluster).map_err(PlanError::Unplaced)? {
        if resources.iter().all(|resource| !changes_access(resource)) {
            continue;
        }
        let plan_is_newer = made_at.zip(fleet).is_none_or(|(made, fleet)| made >= fleet.taken_at);
        let mut target = Target { hint, resources, live: None, plan_is_newer };
        if let Some(fleet) = fleet.filter(|_| !target.creates_cluster()) {
            target.live = find(fleet, &target.hint, plan)?;
            match (target.live, cluster) {
                (Some(live), _) => target.hint = live.arn.clone().into(),
                (None, Some(name)) if !fleet.clusters.iter().any(|c| c.arn.is_named(name)) => {
                    return Err(SelectError::Unknown(name.to_owned()).into());
                }
                (None, _) => report.gaps.push(target.gap(
                    format!("the snapshot does not hold {}", target.hint),
                    "Scan that cluster with --save-snapshot, or leave --snapshot out.",
                )),
            }
        }
        changes.extend(target.evaluate(fleet, now, &mut report));
    }
    report.changes = Some(changes);
    report.sort();
    Ok(report)
}

fn find<'a>(
    fleet: &'a Snapshot,
    hint: &ClusterHint,
    plan: &Document,
) -> Result<Option<&'a Cluster>, PlanError> {
    let fitting: Vec<_> = fleet.clusters.iter().filter(|cluster| hint.fits(&cluster.arn)).collect();
    match (&fitting[..], &hint.name) {
        ([] | [_], _) => Ok(fitting.first().copied()),
        (_, None) => Err(PlanError::WhichCluster(plan.name.clone())),
        (_, Some(name)) => {
            let arns = fitting.iter().map(|cluster| cluster.arn.to_string()).collect();
            Err(SelectError::Ambiguous { name: name.clone(), arns }.into())
        }
    }
}

impl Target<'_> {
    fn arn(&self) -> Option<&ClusterArn> {
        self.hint.arn.as_ref()
    }

    fn gap(&self, cause: String, fix: &str) -> Gap {
        let why = Unread::new(Cause::Failed, cause, fix);
        match self.arn() {
            Some(arn) => Gap::in_cluster(arn, Source::Plan, &why),
            None => Gap::new(Source::Plan, &why),
        }
    }

    /// Adds findings, gaps and notes to the report, and returns who loses or gains access.
    fn evaluate(
        &self,
        fleet: Option<&Snapshot>,
        now: Timestamp,
        report: &mut Report,
    ) -> Vec<PlannedChange> {
        let baseline = Baseline::of(self, now);
        limits::report(self, &baseline, report);
        let runs: Vec<_> =
            baseline.versions().map(|before| Applied::to(before, &baseline, self)).collect();
        let iam = self.iam(fleet, &runs, now);

        // A principal gets its worst finding, and the first change: the plan's outcome if that
        // differs, else its worst moment.
        let mut findings = BTreeMap::<String, Finding>::new();
        let mut changes = BTreeMap::new();
        for phase in [Phase::AfterApply, Phase::DuringApply] {
            for run in &runs {
                let Some(cluster) = run.at(phase) else { continue };
                let resolved = (Access::resolve(&run.before, &iam), Access::resolve(cluster, &iam));
                let (Ok(before), Ok(after)) = resolved else { continue };
                if let Some(why) = before.complete().and(after.complete()).err() {
                    report.gaps.push(self.gap(why.cause.clone(), &why.fix));
                    continue;
                }
                let simulation = Simulation::new(self, &baseline, run, phase, &before);
                for finding in self.findings(&simulation, &run.before, (cluster, &after), &iam) {
                    if findings.get(&finding.id).is_none_or(|old| old.severity < finding.severity) {
                        findings.insert(finding.id.clone(), finding);
                    }
                }
                for change in simulation.changes(&after) {
                    changes.entry(change.principal.to_lowercase()).or_insert(change);
                }
            }
        }
        report.findings.extend(findings.into_values());
        changes.into_values().collect()
    }

    /// Those of the plan's own rules, and the mistakes in aws-auth that the plan brings in.
    fn findings(
        &self,
        simulation: &Simulation<'_>,
        before: &Cluster,
        (cluster, after): (&Cluster, &Access),
        iam: &Snapshot,
    ) -> Vec<Finding> {
        let is_lint = |rule: &Rule| rule.family == Family::AwsAuth;
        let old = RuleContext::new(before, simulation.before, iam).evaluate_as(self.arn(), is_lint);
        let old: BTreeSet<_> = old.into_iter().map(|fired| fired.finding.id).collect();
        let cx = RuleContext { plan: Some(simulation), ..RuleContext::new(cluster, after, iam) };
        let fired =
            cx.evaluate_as(self.arn(), |rule| is_lint(rule) || rule.needs.contains(&Source::Plan));
        fired.into_iter().map(|fired| fired.finding).filter(|new| !old.contains(&new.id)).collect()
    }

    /// The snapshot's IAM, plus each principal that only the plan mentions: it may have been made
    /// since, or by this very plan, and must not pass for deleted.
    fn iam(&self, fleet: Option<&Snapshot>, runs: &[Applied], now: Timestamp) -> Snapshot {
        let mut iam = Snapshot::empty(now);
        let (Some(fleet), Some(live)) = (fleet, self.live) else { return iam };
        let Ok(scanned) = Access::resolve(live, fleet) else { return iam };
        iam.accounts = fleet.accounts.clone();
        let clusters = runs.iter().flat_map(|run| [&run.before, &run.after]);
        for access in clusters.filter_map(|cluster| Access::resolve(cluster, fleet).ok()) {
            for who in access.principals().filter(|who| who.existence == Existence::Deleted) {
                let account = iam.accounts.get_mut(&who.principal.account);
                if scanned.get(&who.principal.key()).is_none()
                    && let Some(Reading::Read { value, .. }) =
                        account.map(|account| &mut account.iam)
                {
                    value.insert(&Identity {
                        arn: who.principal.clone(),
                        created_at: Timestamp::MIN,
                    });
                }
            }
        }
        iam
    }
}
