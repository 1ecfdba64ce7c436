//! Reports the changes to IAM whose effect on some cluster is not known.

use std::collections::{BTreeMap, BTreeSet};

use super::limits::{gap, unapplied};
use crate::access::{ClusterAnalysis, Existence, Graph, mapped_principals};
use crate::drift::declared::Home;
use crate::drift::plan::{ClusterPlan, Concern, Gains, Simulated, Stages, Subject, Unapplied};
use crate::model::report::Report;
use crate::model::{Cluster, Gap, Principal, PrincipalKey, Snapshot, Source};
use crate::parse::iam_policy::trusted_services;
use crate::rules::offline::Standards;

/// What the clusters show about IAM after the apply.
#[derive(Default)]
pub(super) struct Reach {
    /// The roles and users that have, or may have, a way into some cluster.
    leading_in: BTreeSet<PrincipalKey>,
    /// A gap for each gain of admin that depends on an undecided condition.
    undecided: Vec<(Option<PrincipalKey>, Gap)>,
}

impl Reach {
    pub(super) fn add(
        &mut self,
        target: &ClusterPlan<'_>,
        after: &ClusterAnalysis<'_>,
        gains: &Gains,
        standards: &Standards<'_>,
    ) {
        self.leading_in.extend(after.routes().leading_in().map(Principal::key));
        let is_exempt = |who: &Principal| {
            (standards.is_trusted_writer)(who) || after.graph.trust.policy(who).is_of_aws_service()
        };
        for (who, why) in
            gains.undecided.iter().filter(|(who, _)| !who.iam().is_some_and(is_exempt))
        {
            let cause =
                format!("whether the plan lets {} become admin is not known: {why}", who.short());
            let fix = "Check that yourself. To let the plan pass, accept this gap in the config.";
            let input = who.iam().and_then(|who| target.iam.writers_of(who).next());
            let gap = Gap { input: input.map(str::to_owned), ..gap(target, cause, fix) };
            self.undecided.push((who.iam().map(Principal::key), gap));
        }
    }
}

pub(super) fn report(
    simulated: &Simulated<'_>,
    graphs: &Stages<Graph<'_>>,
    snapshot: Option<&Snapshot>,
    reach: &Reach,
    report: &mut Report,
) {
    // A scan rates the permissions of AWS's own services low, so they never stop a plan.
    let is_judged = |concern: &&Concern<'_>| {
        let is_of_service = |who| graphs.after.trust.policy(who).is_of_aws_service();
        concern.subject != Subject::Permissions || !concern.who.as_ref().is_some_and(is_of_service)
    };
    let concerns: Vec<_> = simulated.concerns.iter().filter(is_judged).collect();
    let vacant = std::cell::LazyCell::new(|| snapshot.map(vacant_names).unwrap_or_default());
    let mut by_address = BTreeMap::new();
    let mut explained = BTreeSet::new();
    for concern in &concerns {
        let is_exempt = |who| {
            concern.subject == Subject::Permissions && graphs.before.policies.is_administrator(who)
        };
        let may_lead_in = concern
            .who
            .as_ref()
            .is_none_or(|who| reach.leading_in.contains(&who.key()) && !is_exempt(who));
        let found = match unread_account(concern, snapshot, &vacant) {
            _ if concern.is_unknown && may_lead_in => Some(unknown_policy(concern)),
            found => found,
        };
        by_address.extend(found.map(|found| (concern.address, found)));
        let behind = concern
            .who
            .iter()
            .filter(|_| concern.is_unknown)
            .flat_map(|it| graphs.after.behind(it));
        explained.extend(behind.map(|hop| hop.role().key()));
    }
    let all = by_address.values().chain(&simulated.unapplied);
    report.gaps.extend(all.map(|change| unapplied(None, change)));
    let undecided = reach
        .undecided
        .iter()
        .filter(|(who, _)| who.as_ref().is_none_or(|it| !explained.contains(it)));
    report.gaps.extend(undecided.map(|(_, gap)| gap.clone()));
    if let Some(snapshot) = snapshot {
        report_unread_clusters(&concerns, &simulated.fleet, snapshot, report);
    }
}

fn unknown_policy(concern: &Concern<'_>) -> Unapplied {
    let who = concern.who.as_ref().map_or("a group".to_owned(), Principal::short);
    if concern.subject == Subject::Permissions {
        let cause = format!("gives {who} a policy that is known only after apply, or was not read");
        let fix = "Write the policy with aws_iam_policy_document, whose actions a plan always shows. \
            For a policy of AWS, review the change, and accept this gap in the config by its `input`.";
        Unapplied::new(concern.address, cause, fix)
    } else {
        let cause = format!("gives {who} a trust policy that is known only after apply");
        Unapplied::new(concern.address, cause, Unapplied::APPLY_FIRST)
    }
}

/// Returns the names, in lower case, of the deleted roles and users that a cluster still maps.
fn vacant_names(fleet: &Snapshot) -> BTreeSet<String> {
    let mapped = fleet.clusters.iter().flat_map(|cluster| mapped_principals(cluster, fleet));
    let deleted = mapped.filter(|(_, existence)| *existence == Existence::Deleted);
    deleted.map(|(who, _)| who.name.to_lowercase()).collect()
}

fn does(concern: &Concern<'_>) -> String {
    let who = concern.who.as_ref().map(Principal::short);
    match (concern.subject, who) {
        (Subject::Deletion, Some(who)) => format!("destroys {who}"),
        (Subject::Deletion, None) => "destroys a permission set".to_owned(),
        (Subject::Permissions, who) => {
            format!("changes the permissions of {}", who.unwrap_or("a group".into()))
        }
        (Subject::TrustPolicy, who) => {
            format!("changes who can assume {}", who.unwrap_or_default())
        }
        (Subject::NewTrustPolicy, who) => format!("creates {}", who.unwrap_or_default()),
    }
}

fn unread_account(
    concern: &Concern<'_>,
    snapshot: Option<&Snapshot>,
    vacant: &impl std::ops::Deref<Target = BTreeSet<String>>,
) -> Option<Unapplied> {
    let is_placed = concern.home.as_ref().is_none_or(Home::is_known);
    // A new role matters by itself only if it takes a name that a row still has.
    let takes_row =
        || concern.who.as_ref().is_some_and(|it| vacant.contains(&it.name.to_lowercase()));
    if concern.subject == Subject::NewTrustPolicy && (is_placed || !takes_row()) {
        return None;
    }
    let (why, fix) = match (snapshot, &concern.home) {
        (None, _) => (
            "without a scan it is not known which clusters that affects".to_owned(),
            Unapplied::SCAN,
        ),
        (Some(_), None) => return None,
        (Some(_), Some(_)) if !is_placed => (
            "the plan does not say in which account".to_owned(),
            "Add a data source aws_caller_identity for that provider, or name the cluster with --cluster.",
        ),
        (Some(fleet), Some(home)) => {
            let id = home.account();
            let is_read = fleet.accounts.get(&id).is_some_and(|account| {
                account.iam.live().is_ok()
                    && (concern.subject != Subject::Permissions
                        || account.identity_policies.live().is_ok())
            });
            let fix = "Give an --account or --snapshot that covers that account, with its identity policies.";
            ((!is_read).then(|| format!("the scan did not read all the IAM of account {id}"))?, fix)
        }
    };
    Some(Unapplied::new(concern.address, format!("{}, and {why}", does(concern)), fix))
}

/// Repeats each gap of the snapshot that hides whether a cluster depends on a changed principal. It
/// keeps its source and cluster, so that a config which accepts it for scans does so here too.
fn report_unread_clusters(
    concerns: &[&Concern<'_>],
    fleets: &Stages<Snapshot>,
    snapshot: &Snapshot,
    report: &mut Report,
) {
    // Nodes must have a role of their cluster's account, and other services seldom leave their own.
    let stays_at_home = |who: &Principal| {
        let accounts =
            [&fleets.before, &fleets.after].map(|fleet| fleet.accounts.get(&who.account));
        let mut policies =
            accounts.into_iter().filter_map(|it| it?.iam.value()?.trust_policy(who)).peekable();
        policies.peek().is_some() && policies.all(|policy| trusted_services(policy).is_some())
    };
    let mut by_account = BTreeMap::new();
    for concern in concerns.iter().filter(|concern| concern.subject != Subject::NewTrustPolicy) {
        let account = concern.who.as_ref().filter(|who| stays_at_home(who)).map(|who| who.account);
        by_account.entry(account).or_insert(concern);
    }
    let reported: BTreeSet<_> =
        report.gaps.iter().map(|gap| (gap.cluster.clone(), gap.source)).collect();
    // A Region that a policy denies to the whole account holds no cluster that anyone uses.
    let hides_clusters = |gap: &Gap| gap.source != Source::Region || !gap.is_explicit_deny;
    let unread = snapshot.fleet_gaps().into_iter().filter(hides_clusters);
    let unread = unread.chain(snapshot.clusters.iter().flat_map(Cluster::gaps));
    for gap in
        unread.filter(|gap| gap.essential && !reported.contains(&(gap.cluster.clone(), gap.source)))
    {
        if let Some(concern) = by_account.get(&gap.account).or(by_account.get(&None)) {
            let cause = format!(
                "{} {}, which may matter here: {}",
                concern.address,
                does(concern),
                gap.cause
            );
            report.gaps.push(Gap { cause, ..gap });
        }
    }
}
