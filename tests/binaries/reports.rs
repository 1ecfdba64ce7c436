//! The report formats, through the command line.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::support::{Api, Cluster, Entry, Fake, Mode, Row, cli, role};

const FORMATS: [&str; 6] = ["text", "json", "sarif", "csv", "markdown", "html"];

#[test]
fn every_format_holds_every_finding_of_the_demo() {
    let report = cli("demo").json().exits(0);
    assert!(!report.list("findings").is_empty());
    for format in FORMATS {
        let shown =
            cli(&format!("demo --all --format {format}")).run().exits(0).never_mentions("\u{1b}");
        for finding in report.list("findings") {
            assert!(shown.stdout.contains(finding["id"].as_str().unwrap()), "{format}: {finding}");
        }
    }
}

#[test]
fn no_format_loses_a_gap_or_changes_the_exit_code() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("locked", Mode::ConfigMap).api(Api::Unauthorized));
    fake.cli("scan --save-snapshot scan.json").run().exits(3);
    for format in FORMATS {
        fake.cli(&format!("audit scan.json --format {format}")).run().exits(3).prints("401");
    }
    let text = fake.cli("audit scan.json").run().exits(3).stdout;
    let last_line = text.lines().last().unwrap();
    assert!(
        last_line.contains("Read 0 of 1 cluster") && last_line.contains("INCOMPLETE"),
        "{text}"
    );
}

#[test]
fn csv_has_a_row_for_each_finding_and_gap() {
    let report = cli("demo").json().exits(0);
    let csv = cli("demo --format csv").run().exits(0).stdout;
    let rows: Vec<BTreeMap<String, String>> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
    for (kind, list, field) in [("finding", "findings", "summary"), ("gap", "gaps", "cause")] {
        let in_csv = rows.iter().filter(|row| row["kind"] == kind).map(|row| &*row["summary"]);
        let in_json = report.list(list).iter().map(|item| item[field].as_str().unwrap());
        assert_eq!(in_csv.collect::<Vec<_>>(), in_json.collect::<Vec<_>>());
    }
}

#[test]
fn sarif_describes_each_rule_that_it_cites() {
    let sarif = cli("demo --format sarif").run().exits(0);
    let run = &sarif.json()["runs"][0];
    let names = |list: &serde_json::Value, field: &str| -> BTreeSet<String> {
        list.as_array().unwrap().iter().map(|item| item[field].to_string()).collect()
    };
    let cited = names(&run["results"], "ruleId");
    assert!(!cited.is_empty() && cited.is_subset(&names(&run["tool"]["driver"]["rules"], "id")));
}

#[test]
fn text_and_sarif_point_at_the_same_place_in_a_linted_file() {
    const GROUP: &str = "arn:aws:iam::111122223333:group/ops";
    let fake = Fake::start();
    fake.write(
        "aws auth.yaml",
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: aws-auth, namespace: kube-system}}\n\
             data:\n  mapRoles: |\n    - rolearn: {GROUP}\n      username: ops\n"
        ),
    );
    let underline = format!(" {}\n", "^".repeat(GROUP.len()));
    fake.cli("lint 'aws auth.yaml'")
        .run()
        .exits(0)
        .prints("--> aws auth.yaml:6:16")
        .prints(&underline);

    let sarif = fake.cli("lint 'aws auth.yaml' --format sarif").run().exits(0);
    let results = sarif.json()["runs"][0]["results"].as_array().unwrap();
    let result = results.iter().find(|result| result["ruleId"] == "mapping-never-matches").unwrap();
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({
            "artifactLocation": { "uri": "aws%20auth.yaml" },
            "region": { "startLine": 6, "startColumn": 16, "endColumn": 16 + GROUP.len() },
        })
    );
}

/// Each line of a fix after the first is shown as a command to run.
#[test]
fn text_from_a_cluster_forges_no_command_and_no_escape() {
    const HOSTILE: &str = "x\nforged\u{1b}[2J\u{202e}";
    let fake = Fake::start();
    let row = |name| Row::new(&role(name), HOSTILE, &["system:masters", HOSTILE]);
    let cluster = Cluster::healthy("shop", Mode::Dual)
        .row(row("Ops"))
        .entry(Entry::viewer(&role("Ops")))
        .row_by(HOSTILE, row("Dev"))
        .row(Row::new(
            &role("Reserved"),
            &format!("system:{HOSTILE}"),
            &[&format!("system:{HOSTILE}")],
        ))
        .row(Row::new(&role("Idle"), HOSTILE, &[HOSTILE]))
        .row(Row::new(HOSTILE, HOSTILE, &[HOSTILE]));
    fake.add(cluster);
    let report = fake.cli("scan --save-snapshot scan.json").json().exits(1);
    for finding in report.list("findings") {
        assert!(!finding["fix"].as_str().unwrap().contains("\nforged"), "{finding}");
    }
    let fix = report.finding("dual-conflict")["fix"].as_str().unwrap();
    assert!(
        fix.contains(r"x\nforged") && fix.contains(":\naws eks associate-access-policy"),
        "{fix}"
    );
    for format in FORMATS {
        let shown =
            fake.cli(&format!("audit scan.json --format {format}")).run().exits(1).prints("forged");
        shown.never_mentions("\u{1b}").never_mentions("\u{202e}").never_mentions("\nforged");
    }
}

#[test]
fn each_day_leaves_one_record_and_the_page_compares_with_a_week_ago() {
    let fake = Fake::start();
    let legacy = fake.add(Cluster::healthy("legacy", Mode::ConfigMap));
    fake.add(Cluster::healthy("modern", Mode::Api).tag("team", "web"));
    let taken = |name: &str, days_ago: i64| {
        fake.cli(&format!("scan --save-snapshot {name}")).run().exits(0);
        let at = |ago| jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * ago);
        let [today, then] = [0, days_ago].map(|ago| format!("\"{}", at(ago).strftime("%F")));
        fake.write(name, fake.read(name).replace(&today, &then));
    };
    let page = |command: &str| fake.cli(&format!("{command} --format html")).run().exits(0);
    taken("old.json", 7);
    taken("older.json", 9);
    page("audit old.json").prints("This run kept no state");
    page("audit old.json --state state").prints("No earlier day is on record");
    page("audit older.json --state state");

    fake.edit(&legacy, |_| Cluster::healthy("legacy", Mode::Api));
    page("scan --state state");
    page("scan --state state --cluster legacy").never_mentions("Over time");
    page("scan --state state")
        .prints("Since a week ago")
        .prints(r#"Clusters migrated</th><td>1</td><td>2</td><td class="better">+1"#)
        .prints("Migration by team");
    let state: serde_json::Value = serde_json::from_str(&fake.read("state/fleet.json")).unwrap();
    let stages = state["days"].as_array().unwrap().iter().map(|day| day["stages"].clone());
    assert_eq!(
        stages.collect::<Vec<_>>(),
        [json!({"done": 1, "not-started": 1}), json!({"done": 2})]
    );
    assert_eq!(state["days"][0]["teams"], json!({"(no tag)": [0, 1], "web": [1, 1]}));
    assert_eq!(state["days"][1]["teams"], json!({"(no tag)": [1, 1]}), "only what changed");
}

#[test]
fn the_reports_location_stands_for_its_latest_snapshot() {
    let fake = Fake::start();
    let places = ["reports".to_owned(), format!("{}/reports", fake.bucket("hub"))];
    for name in ["first", "second"] {
        fake.add(Cluster::healthy(name, Mode::Api).tag("team", name));
        for place in &places {
            fake.cli(&format!("scan --reports {place}")).run().exits(0);
        }
    }
    for place in places {
        for command in ["who", "migrate"] {
            let output = fake.cli(&format!("{command} --snapshot {place} --format csv")).run();
            output.exits(0).prints("team=second").complains("Z-snapshot.json");
        }
    }
    fake.write("empty/report.json", "{}");
    fake.cli("who --snapshot empty").run().exits(2).complains("holds no stored snapshot");
}
