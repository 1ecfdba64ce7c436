//! One very large cluster, at full and at a quarter of its size, to expose any quadratic step.

use crate::measure::{self, Table};
use crate::organization;
use crate::support::{Cli, Cluster, Entry, Mode, Row, Subject, rbac, role};

const CAP_MIB: u64 = 512;
/// Four times the size may cost this many times the CPU. A quadratic step would cost 16.
const MOST_GROWTH: f64 = 7.0;
/// Below this, the clock is too coarse for a ratio.
const LEAST_CPU_SECONDS: f64 = 0.05;

/// At the default rate, the 6,000 calls for 3,000 entries would take five minutes.
const SCAN: &str = "scan --eks-rate 100000 --state state --save-snapshot s.json --format json";
const COMMANDS: [(&str, &str); 8] = [
    ("scan", SCAN),
    ("scan again", SCAN),
    ("scan after every grant changed", SCAN),
    ("history", "history --state state --cluster large"),
    ("who", "who --snapshot s.json"),
    ("migrate", "migrate --snapshot s.json --cluster large --emit terraform"),
    ("audit as text", "audit s.json"),
    ("audit as HTML", "audit s.json --format html"),
];

/// Makes the cluster with this many principals, each of them in this group.
type Shape = fn(usize, &str) -> Cluster;

pub(crate) fn run(table: &mut Table) {
    let rows = ((1 << 20) - 1024) / row(0, "blue").len();
    let shapes: [(&str, usize, Shape); 4] = [
        ("3,000 entries", 3000, |count, group| with_entries(healthy(Mode::Api), count, group)),
        ("1 MiB aws-auth", rows, |count, group| with_rows(Mode::ConfigMap, count, group)),
        ("1 MiB, every row in conflict", rows, |count, group| {
            with_entries(with_rows(Mode::Dual, count, group), count, &format!("not-{group}"))
        }),
        ("1 MiB, every row ignored", rows, |count, group| with_rows(Mode::Api, count, group)),
    ];
    Table::note(&format!("1 MiB holds {rows} rows"));
    for (shape, count, make) in shapes {
        let (quarter, full) = (costs(make, count / 4), costs(make, count));
        for (((command, _), quarter), full) in COMMANDS.iter().zip(quarter).zip(full) {
            match (quarter, full) {
                (Ok(quarter), Ok(full)) => {
                    let growth = full.cpu_seconds / quarter.cpu_seconds.max(LEAST_CPU_SECONDS);
                    Table::row(&format!("{shape}: {command} (CPU ×{growth:.1})"), full);
                    table.target(growth <= MOST_GROWTH, "no quadratic step");
                }
                (Err(error), _) | (_, Err(error)) => {
                    table.target(false, &format!("{shape}: {command} works, but {error:.200}"));
                }
            }
        }
    }
}

fn costs(make: Shape, count: usize) -> Vec<Result<measure::Cost, String>> {
    let fake = organization::empty();
    let run = |&(name, arguments): &(&str, &str)| {
        fake.add(make(count, if name.ends_with("changed") { "pink" } else { "blue" }));
        let (cost, output) = measure::program(&fake, Cli::program(), arguments, CAP_MIB);
        let worked = matches!(output.code, Some(0 | 1)) && !output.stdout.is_empty();
        worked.then_some(cost).ok_or(output.stderr)
    };
    COMMANDS.iter().map(run).collect()
}

fn healthy(mode: Mode) -> Cluster {
    let bind = |group, role| rbac::cluster_role_binding(group, role, Subject::Group(group));
    Cluster::healthy("large", mode).rbac(bind("blue", "view")).rbac(bind("pink", "edit"))
}

fn team(number: usize) -> (String, String) {
    (role(&format!("team-{number:05}")), format!("team-{number:05}:{{{{SessionName}}}}"))
}

fn row(number: usize, group: &str) -> String {
    let (arn, username) = team(number);
    format!("- rolearn: {arn}\n  username: {username}\n  groups:\n  - {group}\n")
}

fn with_rows(mode: Mode, count: usize, group: &str) -> Cluster {
    let own =
        [Row::node(&role("Nodes")), Row::fargate(&role("Fargate")), Row::admin(&role("Admin"))];
    let text: String = own.iter().map(Row::yaml).chain((0..count).map(|n| row(n, group))).collect();
    healthy(mode).aws_auth_key("kubectl", "mapRoles", &text)
}

fn with_entries(cluster: Cluster, count: usize, group: &str) -> Cluster {
    (0..count).map(team).fold(cluster, |cluster, (arn, username)| {
        cluster.entry(Entry::standard(&arn).username(&username).groups(&[group]))
    })
}
