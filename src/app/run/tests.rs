//! Runs on saved snapshots, with the state in a folder.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use tempfile::TempDir;

use super::shard::SnapshotOrigin;
use super::*;
use crate::app::settings::{ConfigFile, Settings, SettingsArgs};
use crate::aws::storage::Storage;
use crate::model::{Mode, Source, Status};
use crate::testing::{Cluster, Entry, Fleet, HUB, MEMBER, NOW, REGION, Row, role_in};

struct Auditor {
    settings: Settings,
    storage: Storage,
    folder: TempDir,
}

impl Auditor {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = ConfigFile::parse(&format!("state: {}", folder.path().display())).unwrap();
        Self {
            settings: SettingsArgs::default().with(config).unwrap(),
            storage: Storage::default(),
            folder,
        }
    }

    fn cx(&self) -> RunContext<'_> {
        RunContext::new(&self.settings, &self.storage, Purpose::Command { lists_principals: false })
    }

    async fn run(&self, fleet: Snapshot) -> Outcome {
        run(&self.cx(), Shard::saved(vec![fleet]), Inputs::default()).await.unwrap().0
    }

    /// Runs the steps of the state machine, with one account in each shard. Only the shards with
    /// these numbers succeed.
    async fn run_sharded(&self, fleet: &Snapshot, numbers: &[usize]) -> Outcome {
        let cx = &self.cx();
        let plan = || {
            ShardPlan::new(Snapshot { clusters: Vec::new(), ..fleet.clone() }, NonZeroUsize::MIN)
        };
        let mut results = Vec::new();
        for number in numbers {
            let accounts = plan().into_shard(*number).accounts;
            let mut own = fleet.clone();
            own.clusters.retain(|cluster| accounts.has(cluster.arn.account));
            let shard = Shard { origin: SnapshotOrigin::Saved(vec![own]), accounts };
            let (result, _) = run_shard(cx, shard, &mut Inputs::default()).await.unwrap();
            results.push((*number, serde_json::from_value(serde_json::json!(result)).unwrap()));
        }
        let last_shard = plan().into_last_shard(&results);
        let (mut merged, _) = run_shard(cx, last_shard, &mut Inputs::default()).await.unwrap();
        for (_, result) in results {
            merged.add(result);
        }
        finish(cx, merged, &Inputs::default()).await
    }
}

/// Two accounts, each with a cluster that has one `dual-conflict`.
fn fleet(minutes_later: i64) -> Snapshot {
    let conflicted = |account, name| {
        let ops = role_in(account, "Ops");
        let cluster = Cluster::healthy_in(account, REGION, name, Mode::ApiAndConfigMap);
        cluster.row(Row::admin(&ops)).entry(Entry::viewer(&ops))
    };
    let at = NOW + jiff::SignedDuration::from_mins(minutes_later);
    Fleet::new()
        .org()
        .account(MEMBER)
        .at(at)
        .snapshot(&[conflicted(HUB, "a"), conflicted(MEMBER, "b")])
}

/// The status of each `dual-conflict`, by the name of its cluster.
fn conflicts(report: &Report) -> Vec<(&str, Status)> {
    let findings = report.findings.iter().filter(|finding| finding.rule == "dual-conflict");
    findings.map(|finding| (&*finding.cluster.as_ref().unwrap().name, finding.status)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_finding_is_new_in_one_run_and_open_in_the_next() {
    let auditor = Auditor::new();
    let first = auditor.run(fleet(0)).await;
    assert_eq!(conflicts(&first.report), [("a", Status::New), ("b", Status::New)]);
    let next = auditor.run(fleet(1)).await;
    assert_eq!(conflicts(&next.report), [("a", Status::Open), ("b", Status::Open)]);
    assert!(next.failures.is_empty() && next.superseded.is_empty() && next.report.gaps.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn merged_shards_give_the_report_of_one_shard_in_any_order() {
    let whole = Auditor::new().run(fleet(0)).await.report;
    for order in [[0, 1], [1, 0]] {
        let merged = Box::pin(Auditor::new().run_sharded(&fleet(0), &order)).await.report;
        assert_eq!(merged.findings, whole.findings);
        assert_eq!(merged.coverage, whole.coverage);
        assert_eq!(merged.gaps, whole.gaps);
        assert_eq!(merged.notes, whole.notes);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_accounts_of_a_failed_shard_are_gaps_and_their_findings_stay_open() {
    let auditor = Auditor::new();
    auditor.run(fleet(0)).await;
    let report = Box::pin(auditor.run_sharded(&fleet(1), &[0])).await.report;
    assert_eq!(conflicts(&report), [("a", Status::Open), ("b", Status::Open)]);
    let gaps: Vec<_> = report.gaps.iter().map(|gap| (gap.source, gap.location())).collect();
    assert_eq!(gaps, [(Source::Account, format!("account {MEMBER}"))]);
    assert_eq!((report.coverage.accounts, report.coverage.accounts_read), (2, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_older_snapshot_is_superseded_by_the_state() {
    let auditor = Auditor::new();
    auditor.run(fleet(1)).await;
    let older = auditor.run(fleet(0)).await;
    let names: Vec<_> = older.superseded.iter().map(|arn| &arn.name).collect();
    assert_eq!(names, ["a", "b"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_state_is_a_gap_and_a_failure_and_hides_no_finding() {
    let auditor = Auditor::new();
    auditor.run(fleet(0)).await;
    let file = auditor.folder.path().join(format!("clusters/aws/{HUB}/{REGION}/a.json"));
    std::fs::write(&file, "{").unwrap();

    let Outcome { report, failures, .. } = auditor.run(fleet(1)).await;
    assert_eq!(conflicts(&report), [("a", Status::New), ("b", Status::Open)]);
    assert_state_is_the_only_fault(&report, &failures);
    assert_eq!(std::fs::read_to_string(file).unwrap(), "{");
}

#[tokio::test(flavor = "multi_thread")]
async fn saved_times_that_cannot_be_read_are_a_gap_and_repeat_no_finding() {
    let auditor = Auditor::new();
    auditor.run(fleet(0)).await;
    std::fs::create_dir(auditor.folder.path().join("times.json")).unwrap();

    let Outcome { report, failures, .. } = auditor.run(fleet(1)).await;
    assert_eq!(conflicts(&report), [("a", Status::Open), ("b", Status::Open)]);
    assert_state_is_the_only_fault(&report, &failures);
}

#[track_caller]
fn assert_state_is_the_only_fault(report: &Report, failures: &[Failure]) {
    let sources: BTreeSet<_> = report.gaps.iter().map(|gap| gap.source).collect();
    assert_eq!(sources, [Source::State].into());
    let kinds: Vec<_> = failures.iter().map(|failure| failure.kind).collect();
    assert_eq!(kinds, [FailureKind::StorageFailed]);
}
