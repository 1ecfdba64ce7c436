//! The shapes of access whose cost could grow faster than their size.

use serde_json::json;

use crate::measure::{self, Cost, Table};
use crate::organization::{self, Furnishing};
use crate::support::trust::{self, Statement};
use crate::support::{Cli, Cluster, Entry, Fake, Mode, Subject, rbac, role};

const CAP_MIB: u64 = 2048;
const SCAN: &str = "scan --org --eks-rate 100000 --save-snapshot s.json --format json";
const HTML: (&str, &str) = ("audit as HTML", "audit s.json --config policy.yaml --format html");
const WHO: (&str, &str) = ("who", "who --snapshot s.json --output out");
const POLICY: &str = "policies: [{id: p, access: admin, only: ['arn:aws:iam::*:role/Admin']}]";
/// Ten times the size may cost this many times the CPU. A quadratic step would cost 100.
const MOST_GROWTH: f64 = 15.0;
/// The most that the auditor reads of a trust policy.
const POLICY_BYTES: usize = 32 << 10;

pub(crate) fn run(table: &mut Table) {
    rings(table);
    large_trust_policy(table);
    growth(table);
    revoke(table);
}

fn cost(fake: &Fake, arguments: &str) -> Cost {
    let (cost, output) = measure::program(fake, Cli::program(), arguments, CAP_MIB);
    assert!(matches!(output.code, Some(0 | 1)), "{arguments}: {:.300}", output.stderr);
    cost
}

fn scanned(fake: Fake) -> Fake {
    fake.write("policy.yaml", POLICY);
    cost(&fake, SCAN);
    fake
}

fn team(number: usize) -> String {
    role(&format!("team-{number}"))
}

/// 400 mapped roles, one of them admin. Either each trusts the next, or all trust one pattern.
fn rings(table: &mut Table) {
    const ROLES: usize = 400;
    let pattern = trust::allow("*").when("ArnLike", "aws:PrincipalArn", role("team-*"));
    for (shape, pattern, megabytes) in
        [("A ring of 400 roles", None, 200.0), ("400 roles, one pattern", Some(pattern), 500.0)]
    {
        let fake = organization::empty();
        let cluster = (1..ROLES).fold(Cluster::healthy("prod", Mode::Api), |cluster, number| {
            cluster.entry(Entry::viewer(&team(number)))
        });
        fake.add(cluster.entry(Entry::admin(&team(0))));
        for number in 0..ROLES {
            let next = || trust::allow(&team((number + 1) % ROLES));
            fake.world().trust(&team(number), &[pattern.clone().unwrap_or_else(next)]);
        }
        let fake = scanned(fake);
        for (name, arguments) in [
            WHO,
            ("who as JSON", "who --snapshot s.json --format json --output out"),
            ("the sign-off sheet", "who --snapshot s.json --sign-off --output out"),
            ("who, for a pattern", "who --snapshot s.json --principal team-1* --output out"),
            HTML,
        ] {
            table.row_within(&format!("{shape}: {name}"), cost(&fake, arguments), 60.0, megabytes);
        }
    }
}

/// The admin role trusts as many accounts, times as many patterns, as fit in the limit.
fn large_trust_policy(table: &mut Table) {
    let statement = |count: usize| {
        let accounts: Vec<_> = (1..=count).map(organization::member).collect();
        let patterns: Vec<_> = (0..count).map(|it| format!("arn:aws:iam::*:role/a{it}")).collect();
        (trust::allow("*").when("StringEquals", "aws:PrincipalAccount", json!(accounts))).when(
            "ArnLike",
            "aws:PrincipalArn",
            json!(patterns),
        )
    };
    let fits = |count: &usize| trust::policy(&[statement(*count)]).len() <= POLICY_BYTES;
    let count = (1..POLICY_BYTES).take_while(fits).last().expect("room for one");
    let fake = organization::empty();
    fake.add(Cluster::healthy("prod", Mode::Api));
    fake.world().trust(&role("Admin"), &[statement(count)]);
    let fake = scanned(fake);
    for (name, arguments) in [("scan", SCAN), WHO] {
        let name = format!("A trust policy of {count} accounts and {count} patterns: {name}");
        table.row_within(&name, cost(&fake, arguments), 1.0, 200.0);
    }
}

/// Makes a cluster with this many principals, and ten namespaces for each three of them.
type Shape = fn(usize) -> Cluster;

fn growth(table: &mut Table) {
    let shapes: [(&str, Shape); 3] = [
        ("One group, edit in each namespace", |count| {
            let group = Subject::Group("devs");
            let edit = |name: &str| rbac::role_binding(name, "devs", "ClusterRole", "edit", group);
            let cluster =
                namespaces(count).fold(with_accounts(count), |it, name| it.rbac(edit(&name)));
            with_principals(cluster, count, |entry, _| entry.groups(&["devs"]))
        }),
        ("Edit in a pattern of namespaces", |count| {
            with_principals(with_accounts(count), count, |entry, number| {
                entry.policy("AmazonEKSEditPolicy", &["space-*", &format!("own-{number}")])
            })
        }),
        ("Edit on the whole cluster", |count| {
            let cluster = with_accounts(count).rbac(rbac::bind("devs", "edit"));
            with_principals(cluster, count, |entry, _| entry.groups(&["devs"]))
        }),
    ];
    let commands = [
        ("audit with state", "audit s.json --config policy.yaml --state state --format json"),
        HTML,
        WHO,
        ("who --can", "who --snapshot s.json --can get secrets --output out"),
    ];
    for (shape, make) in shapes {
        let fleets = [300, 3000].map(|count| {
            let fake = organization::empty();
            fake.add(make(count));
            scanned(fake)
        });
        for (name, arguments) in commands {
            let [small, large] = fleets.each_ref().map(|fake| cost(fake, arguments));
            let growth = large.cpu_seconds / small.cpu_seconds;
            Table::row(&format!("{shape}: {name}, 300 principals"), small);
            Table::row(&format!("{shape}: {name}, 3,000 (CPU ×{growth:.1})"), large);
            table.target(growth <= MOST_GROWTH, "ten times the size costs about ten times as much");
        }
    }
}

fn namespaces(principals: usize) -> impl Iterator<Item = String> {
    (0..principals * 10 / 3).map(|number| format!("space-{number}"))
}

/// Each namespace has a service account that can edit it.
fn with_accounts(principals: usize) -> Cluster {
    namespaces(principals).fold(Cluster::healthy("prod", Mode::Api), |cluster, name| {
        let account = Subject::ServiceAccount(&name, "deployer");
        cluster.rbac(rbac::role_binding(&name, "deployer", "ClusterRole", "edit", account))
    })
}

fn with_principals(cluster: Cluster, count: usize, grant: fn(Entry, usize) -> Entry) -> Cluster {
    (0..count).fold(cluster, |it, number| it.entry(grant(Entry::standard(&team(number)), number)))
}

fn revoke(table: &mut Table) {
    let accounts = organization::size_or(1000);
    let arguments = "revoke --snapshot s.json --principal arn:aws:iam::*:role/*-team-1";
    for (kind, furnishing) in [("sparse", Furnishing::Sparse), ("lived-in", Furnishing::LivedIn)] {
        let fake = organization::of(accounts, furnishing);
        fake.world().latency = std::time::Duration::ZERO;
        let name = format!("revoke a pattern in {accounts} {kind} accounts");
        table.row_within(&name, cost(&scanned(fake), arguments), 5.0, 1000.0);
    }
}
