//! Applies plans to generated clusters, one API call at a time. `tests/binaries` has worked
//! examples.

mod generate;
mod model;

use std::cell::Cell;
use std::collections::BTreeSet;

use proptest::test_runner::{Config, RngSeed, TestRunner};

use self::model::{AccessSummary, Model};
use super::emit::{module, terraform};
use super::plan::StaleReason;
use super::step::Action;
use super::{Plan, verdict};
use crate::access::Access;
use crate::model::report::Verdict;
use crate::model::{
    Cause, Cluster, Mode, Principal, PrincipalKey, Reading, Snapshot, Unread, Width,
};
use crate::testing::{Row, bind, dual, role};

fn for_many(cases: u32, test: impl Fn(Cluster, Snapshot)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&generate::spec(), |spec| {
        let (cluster, fleet) = spec.build();
        test(cluster, fleet);
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
}

fn verdict_of(cluster: &Cluster, fleet: &Snapshot) -> Verdict {
    verdict(cluster, Access::resolve(cluster, fleet).as_ref(), fleet).verdict
}

fn keys<'a>(arns: impl Iterator<Item = &'a String>) -> BTreeSet<PrincipalKey> {
    arns.filter_map(|arn| Some(arn.parse::<Principal>().ok()?.key())).collect()
}

#[test]
fn no_step_gives_or_takes_access_that_the_plan_does_not_name() {
    let finished = Cell::new(0);
    for_many(500, |cluster, fleet| {
        let plan = Plan::make(&cluster, &fleet).unwrap();
        let start = AccessSummary::of(&cluster, &fleet);
        let losing = keys(plan.losses().map(|change| &change.principal));
        let gaining = plan.changes.iter().filter(|change| !change.gained.is_empty());
        let gaining = keys(gaining.map(|change| &change.principal));
        // While an entry of the wrong type is being replaced, its nodes have only their row's
        // access.
        let retyped =
            plan.stale.iter().filter(|stale| matches!(stale.reason, StaleReason::WrongType(_)));
        let in_window: BTreeSet<_> = retyped.map(|stale| stale.principal.key()).collect();
        assert!(gaining.is_subset(&start.node_roles), "only broken nodes gain: {gaining:?}");

        let mut model = Model::new(cluster, &plan);
        for step in plan.steps() {
            match step.action {
                Action::ByHand => return,
                Action::SwitchToApi => {
                    assert_eq!(verdict_of(&model.cluster, &fleet), Verdict::Ready);
                }
                _ => {}
            }
            let window_is_open = step.action <= Action::CreateEntries;
            model.apply(step.action, &mut |cluster| {
                let now = AccessSummary::of(cluster, &fleet);
                let is_named = |named: &BTreeSet<_>, key| {
                    named.contains(key) || (window_is_open && in_window.contains(key))
                };
                let gained = now.beyond(&start);
                let lost = start.beyond(&now);
                assert!(
                    gained.iter().all(|key| is_named(&gaining, key)),
                    "{step:?} gives {gained:?}"
                );
                assert!(lost.iter().all(|key| is_named(&losing, key)), "{step:?} takes {lost:?}");
                assert!(start.admins.is_subset(&now.admins), "{step:?} leaves an admin out");
            });
        }
        assert_eq!(verdict_of(&model.cluster, &fleet), Verdict::Done);
        assert!(!AccessSummary::of(&model.cluster, &fleet).admins.is_empty());
        assert!(!format!("{:?}", model.cluster).contains("temporary-admin"));
        finished.set(finished.get() + 1);
    });
    assert!(finished.get() > 200, "only {} plans ran to their end", finished.get());
}

#[test]
fn ready_means_that_the_switch_changes_nothing() {
    let ready = Cell::new(0);
    for_many(500, |cluster, fleet| {
        if verdict_of(&cluster, &fleet) == Verdict::Ready {
            let mut switched = cluster.clone();
            model::set_mode(&mut switched, Mode::Api);
            let now = AccessSummary::of(&cluster, &fleet);
            let then = AccessSummary::of(&switched, &fleet);
            assert_eq!((now.beyond(&then), then.beyond(&now)), (vec![], vec![]));
            assert!(!then.admins.is_empty());
            ready.set(ready.get() + 1);
        }
    });
    assert!(ready.get() > 20, "only {} clusters were ready", ready.get());
}

fn hide<T: Clone>(reading: &mut Reading<T>, keep_copy: bool) {
    let unread = Unread::new(Cause::Denied, "hidden", "Show it.");
    *reading = match reading.at().filter(|_| keep_copy) {
        Some(at) => {
            Reading::Copy { at, value: reading.value().cloned(), origin: "a file".into(), unread }
        }
        None => Reading::Unread(unread),
    };
}

type Hide = fn(&mut Cluster, &mut Snapshot, bool);

/// Each way to hide a source, with whether every verdict depends on that source.
const HIDINGS: [(Hide, bool); 10] = [
    (|cluster, _, copy| hide(&mut cluster.details, copy), true),
    (|cluster, _, copy| hide(&mut cluster.entries, copy), true),
    (|cluster, _, copy| hide(&mut cluster.aws_auth, copy), true),
    (|cluster, _, copy| hide(&mut cluster.node_groups, copy), true),
    (|cluster, _, copy| hide(&mut cluster.fargate_profiles, copy), true),
    (
        |_, fleet, copy| {
            fleet.accounts.values_mut().for_each(|account| hide(&mut account.iam, copy));
        },
        true,
    ),
    (|cluster, _, copy| hide(&mut cluster.capability_roles, copy), false),
    (|cluster, _, copy| hide(&mut cluster.rbac, copy), false),
    (|cluster, fleet, _| _ = fleet.accounts.remove(&cluster.arn.account), false),
    (|cluster, fleet, _| fleet.accounts.retain(|id, _| *id == cluster.arn.account), false),
];

#[test]
fn hiding_a_source_never_makes_a_cluster_ready() {
    let ready = Cell::new(0);
    for_many(200, |cluster, fleet| {
        let was_ready = verdict_of(&cluster, &fleet) == Verdict::Ready;
        ready.set(ready.get() + usize::from(was_ready));
        for (index, (hide, is_required)) in HIDINGS.into_iter().enumerate() {
            for keep_copy in [false, true] {
                let mut cluster = cluster.clone();
                let mut fleet = fleet.clone();
                hide(&mut cluster, &mut fleet, keep_copy);
                let is_ready = verdict_of(&cluster, &fleet) == Verdict::Ready;
                assert!(
                    !is_ready || (was_ready && !is_required),
                    "hiding {index}, copy {keep_copy}"
                );
            }
        }
    });
    assert!(ready.get() > 5, "only {ready:?} clusters were ready to begin with");
}

#[test]
fn a_plan_made_without_rbac_is_the_same_plan_or_none() {
    let compared = Cell::new(0);
    for_many(200, |mut cluster, fleet| {
        let with_rbac = Plan::make(&cluster, &fleet).unwrap();
        hide(&mut cluster.rbac, false);
        if let Ok(without_rbac) = Plan::make(&cluster, &fleet) {
            assert_eq!(without_rbac.new_entries, with_rbac.new_entries);
            assert_eq!(without_rbac.bindings, with_rbac.bindings);
            compared.set(compared.get() + usize::from(!without_rbac.new_entries.is_empty()));
        }
    });
    assert!(compared.get() > 20, "only {compared:?} plans with new entries were compared");
}

#[test]
fn every_plan_is_valid_hcl() {
    for_many(30, |cluster, fleet| {
        let plan = Plan::make(&cluster, &fleet).unwrap();
        let body = hcl::parse(&terraform::emit(&plan)).unwrap();
        let is_entry = |block: &&hcl::Block| {
            block.labels.first().is_some_and(|label| label.as_str() == "aws_eks_access_entry")
        };
        let kept = plan.kept.iter().filter(|kept| !kept.is_managed).count();
        assert_eq!(body.blocks().filter(is_entry).count(), plan.new_entries.len() + kept);
        hcl::parse(&module::emit(&plan)).unwrap();
    });
}

#[test]
fn rows_that_do_not_load_block_the_move_and_are_never_erased() {
    let row = Row::admin(&role("Ops")).yaml();
    for (key, text) in [
        ("mapRoles", row.clone() + " username: x\n"),
        ("maproles", row.clone()),
        ("mapRoles", row.replace("rolearn", "rolarn") + &Row::node(&role("Nodes")).yaml()),
        ("mapAccounts", "'222222222222'".to_owned()),
    ] {
        let fleet = dual("prod").aws_auth_key("x", key, &text).snapshot();
        let plan = Plan::make(&fleet.clusters[0], &fleet).unwrap();
        assert_eq!(plan.today.verdict, Verdict::Blocked, "{text}");
        assert!(plan.trimmed_aws_auth.is_none() && !plan.can_finish(), "{text}");
        assert!(plan.by_hand[0].fix.starts_with(&format!("Repair {key}")), "{text}");
    }
}

#[test]
fn a_narrow_terminal_wraps_a_plans_text_but_not_its_command() {
    let fleet = dual("prod").row(Row::admin(&role("Ops"))).snapshot();
    let text = Plan::make(&fleet.clusters[0], &fleet).unwrap().text(Width::of_terminal(40));
    let is_too_long = |line: &&str| line.len() > 40 && line.trim().contains(' ');
    assert_eq!(
        text.lines().filter(is_too_long).filter(|line| !line.contains("arn:")).collect::<Vec<_>>(),
        [
            "     - kubectl --namespace kube-system get configmap aws-auth --output yaml > aws-auth.yaml"
        ]
    );
}

#[test]
fn no_entry_gets_a_group_that_eks_reserves() {
    for group in ["system:x", "eks:x", "aws:x", "amazon:x", "iam:x"] {
        let fleet = dual("prod")
            .row(Row::new(&role("Dev"), "dev", &[group]))
            .rbac(bind(group, "view"))
            .snapshot();
        let plan = Plan::make(&fleet.clusters[0], &fleet).unwrap();
        assert_eq!(plan.new_entries[0].groups, [format!("migrated:{group}")]);
    }
}
