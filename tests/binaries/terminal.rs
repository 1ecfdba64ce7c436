//! What a person sees on the first day, and in a narrow terminal.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::docs::repo_file;
use crate::support::{Api, Cluster, Fake, Mode};

/// Thirty clusters in 18 accounts and three Regions, each private or closed to the auditor.
fn first_day() -> Fake {
    let fake = Fake::start();
    let regions = ["us-east-1", "eu-west-1", "ap-south-1"];
    for n in 0..30 {
        let (account, name) = (format!("3000000000{:02}", n % 17), format!("team-{n}-production"));
        let cluster = Cluster::healthy_in(&account, regions[n % 3], &name, Mode::ALL[n / 10]);
        let network = json!({"vpcId": format!("vpc-{n:017}"), "clusterSecurityGroupId": format!("sg-{n:017}")});
        let cluster = cluster.described(&json!({"resourcesVpcConfig": network}));
        let listed = json!({"publicAccessCidrs": [format!("192.0.2.{n}/32")]});
        fake.add(match n % 5 {
            0 => cluster.api(Api::Unauthorized),
            1 => cluster.described(&json!({"resourcesVpcConfig": listed})).api(Api::Refused),
            _ => cluster.private().api(Api::Refused),
        });
    }
    for account in fake.world().accounts.values_mut() {
        for region in regions {
            account.region(region);
        }
    }
    fake
}

#[test]
fn a_first_scan_says_each_cause_once_and_what_to_run_next() {
    let fake = first_day();
    let scan = fake.cli("scan --org").env("COLUMNS", "80").run().exits(3);
    assert!(scan.stdout.lines().count() < 60, "{scan}");
    assert_eq!(scan.stdout.matches("cause: ").count(), 3);
    let place = |text| scan.stdout.find(text).expect(text);
    assert!(place("it is private only") < place("401 Unauthorized"), "the widest comes first");
    let next: Vec<_> =
        scan.stdout.lines().filter_map(|line| line.strip_prefix("  eks-access-auditor ")).collect();
    assert_eq!(next.len(), 2, "{scan}");
    for command in next {
        fake.cli(command).run().exits(0);
    }
    assert_eq!(fake.read("relays.tf").matches("\nmodule ").count(), 18);
    assert!(scan.stdout.replace("\n ", "").contains("from 3 Regions in 18 accounts."));
    scan.prints("and 17 more");
}

#[test]
fn doctor_lists_each_failure_under_its_cause_and_counts_the_rest() {
    let doctor = first_day().cli("doctor --org").env("COLUMNS", "80").run().exits(3);
    assert!(doctor.stdout.lines().count() < 70, "{doctor}");
    assert_eq!(doctor.stdout.matches("FAIL").count(), 3);
    (0..30)
        .fold(doctor, |output, n| output.prints(&format!("/team-{n}-production")))
        .prints("account (18)");
}

#[test]
fn text_fits_80_columns_and_splits_no_name_or_command() {
    let fake = Fake::start();
    fake.cli("demo --save-snapshot s.json").run().exits(0);
    fake.cli("audit s.json --state state").run().exits(1);
    fake.write("plan.json", repo_file("tests/fixtures/terraform/revert.plan.json"));
    let is_command = |line: &str| {
        let programs =
            ["aws ", "{ aws ", "eks-access-auditor ", "kubectl ", "printf ", "terraform "];
        programs.iter().any(|program| line.trim_start_matches([' ', '-']).starts_with(program))
    };
    let mut long_commands = 0;
    for (command, code) in [
        ("demo", 0),
        ("who --snapshot s.json", 3),
        ("who --snapshot s.json --principal nobody", 3),
        ("revoke --snapshot s.json --principal deployer", 3),
        ("migrate --snapshot s.json", 0),
        ("migrate --snapshot s.json --cluster ledger", 0),
        ("migrate --snapshot s.json --cluster nowhere", 2),
        ("check-plan plan.json", 1),
        ("history --cluster ledger --state state", 0),
        ("rules", 0),
        ("explain dual-conflict", 0),
        ("scan --help", 0),
    ] {
        let narrow = fake.cli(command).env("COLUMNS", "80").run().exits(code);
        let narrow = narrow.stdout + &narrow.stderr;
        let piped = fake.cli(command).run().exits(code);
        let piped_lines: BTreeSet<_> = piped.stdout.lines().chain(piped.stderr.lines()).collect();
        for line in narrow.lines().filter(|line| is_command(line) && line.ends_with('\\')) {
            assert!(piped_lines.contains(line), "{command} breaks a command:\n{line}");
        }
        for line in narrow.lines().filter(|line| line.chars().count() > 80) {
            if is_command(line) && piped_lines.contains(line) {
                long_commands += 1;
                continue;
            }
            let words = shlex::split(line).map_or(0, |words| words.len());
            assert_eq!(words, 1, "{command} has a line that could be wrapped:\n{line}");
        }
        let arns = |text: &str| -> BTreeSet<String> {
            // A numbered line of aws-auth is cut to fit.
            let prose = text.lines().filter(|line| line.split_whitespace().nth(1) != Some("|"));
            let words =
                prose.flat_map(str::split_whitespace).filter(|word| word.starts_with("arn:"));
            words.map(|word| word.trim_end_matches([';', ',']).to_owned()).collect()
        };
        assert_eq!(arns(&narrow), arns(&piped.stdout), "{command}");
    }
    assert!(long_commands > 0, "no command was longer than the terminal");
}
