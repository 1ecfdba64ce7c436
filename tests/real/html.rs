//! The HTML report, in a real browser.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::browser::{Browser, DOWN, ENTER, TAB};
use crate::support::{Api, Cluster, Entry, Fake, HUB, MEMBER, Mode, Row, role};

const SCAN: &str = "scan --org --config auditor.yaml --team-tag owner";
const STATUS: &str = "#findings [role=status]";

/// A cluster on which a view-only entry overrides the admin row of `name`.
fn shadowing(cluster: &str, name: &str) -> Cluster {
    let arn = role(name);
    Cluster::healthy(cluster, Mode::Dual).row(Row::admin(&arn)).entry(Entry::viewer(&arn))
}

fn open(fake: &Fake, command: &str) -> Browser {
    fake.cli(&format!("{command} --format html --output report.html")).run().exits(1);
    Browser::open(&fake.path("report.html"))
}

fn small_fleet() -> (Fake, Browser) {
    let fake = Fake::start();
    fake.add(shadowing("shop", "Ops").tag("owner", "web"));
    fake.add(shadowing("batch", "Data").tag("owner", "data"));
    fake.add(Cluster::healthy("legacy", Mode::ConfigMap));
    fake.add(Cluster::healthy_in(MEMBER, "us-east-1", "modern", Mode::Api));
    for (name, owner) in [("locked", "web"), ("vault", "data")] {
        fake.add(
            Cluster::healthy(name, Mode::ConfigMap).api(Api::Unauthorized).tag("owner", owner),
        );
    }
    fake.write("auditor.yaml", "policies: [{id: api, mode: API, by: 2999-01-01}]");
    let browser = open(&fake, SCAN);
    (fake, browser)
}

/// Prints to a PDF, and returns the text of what matched `selector` on paper.
fn printed(browser: &Browser, selector: &str) -> Vec<String> {
    let record = format!("() => {{ window.printed = shown({}) }}", json!(selector));
    browser.evaluate(&format!("addEventListener('beforeprint', {record}, {{ once: true }})"));
    browser.devtools("Emulation.setEmulatedMedia", &json!({ "media": "print" }));
    let pdf = browser.devtools("Page.printToPDF", &json!({}));
    browser.devtools("Emulation.setEmulatedMedia", &json!({ "media": "" }));
    assert!(pdf["data"].as_str().is_some_and(|base64| base64.starts_with("JVBERi")), "no PDF");
    serde_json::from_value(browser.evaluate("window.printed")).expect("what was printed")
}

#[test]
#[ignore = "needs Chromium"]
fn the_first_screen_has_the_state_the_worst_finding_and_the_policies() {
    let (fake, browser) = small_fleet();
    assert_eq!(
        browser.shown("h2")[0],
        "2 high findings in 2 clusters; 5 clusters fail a policy; 1 of 6 clusters migrated."
    );
    assert!(browser.shown(".banner")[0].starts_with("Read 4 of 6 clusters"));
    assert!(
        browser.shown(".worst summary")[0].starts_with("The access entry of role/Data overrides")
    );
    assert_eq!(browser.shown(".policies td"), ["1", "5", "0"]);
    let bottom = "document.querySelector('#overview').getBoundingClientRect().bottom";
    assert_eq!(browser.evaluate(&format!("{bottom} < 720")), true);
    assert_eq!(browser.shown(".total td")[1..8], ["6", "1", "2", "0", "3", "0", "0"]);
    assert_eq!(
        browser.shown(".finding").len(),
        fake.cli(SCAN).json().exits(1).list("findings").len()
    );

    browser.focus(".policies a");
    browser.press(ENTER);
    assert_eq!(browser.shown(".cluster summary b"), ["modern"]);
    browser.focus(".worst a");
    browser.press(ENTER);
    assert_eq!(browser.shown(".finding summary b"), ["batch"]);
    assert_eq!(browser.console(), [] as [Value; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_team_or_account_filters_every_list_and_has_its_totals() {
    let (_fake, browser) = small_fleet();
    assert_eq!(browser.shown(".totals [data-items] th"), ["data", "web", "(no tag)"]);
    browser.focus("#totals select");
    browser.press(DOWN);
    assert!(browser.shown(".totals [data-items] th")[1].contains(MEMBER));

    browser.focus("#scope [name=team]");
    browser.press("web");
    for list in [".finding summary b", ".roster td:first-child b", ".cluster summary b"] {
        let names = BTreeSet::from_iter(browser.shown(list));
        assert_eq!(Vec::from_iter(names), ["locked", "shop"], "{list}");
    }
    assert_eq!(browser.shown("#admins tbody th"), ["role/Admin"]);
    assert_eq!(browser.shown("#access tbody th"), ["role/Admin", "role/Ops"]);
    assert!(browser.shown("#admins .unseen")[0].contains("aws-auth was not read"));
    assert!(browser.shown(".gap summary")[0].ends_with("1 of 2 places"));
    let lines = printed(&browser, ".gap li");
    assert!(lines.len() == 1 && lines[0].contains("cluster/locked"), "{lines:?}");

    browser.press(&[TAB, DOWN, DOWN].concat());
    assert!(browser.shown(".cluster, .gap").is_empty());
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_alone_searches_filters_and_opens_a_finding() {
    let (_fake, browser) = small_fleet();
    // The second link leads to the findings, whose first control is the search box.
    browser.press(&[TAB, TAB, ENTER, TAB, "SHOP eks"].concat());
    let in_shop = browser.shown(".finding summary b");
    assert!(in_shop.len() > 1 && in_shop.iter().all(|name| name == "shop"), "{in_shop:?}");

    browser.press(&[TAB, DOWN, DOWN].concat());
    assert_eq!(browser.shown(".finding summary > :nth-child(2) code"), ["dual-conflict"]);
    assert!(browser.shown(STATUS)[0].ends_with("match (search: SHOP eks, severity: high)."));

    assert!(browser.shown(".finding dd").is_empty());
    browser.press(&[TAB, TAB, TAB, TAB, ENTER].concat());
    assert!(browser.shown(".finding dd").contains(&role("Ops")));
}

#[test]
#[ignore = "needs Chromium"]
fn a_principals_row_and_entry_are_side_by_side() {
    let (_fake, browser) = small_fleet();
    browser.focus("#clusters input");
    browser.press(&["role/ops", TAB, TAB, TAB, ENTER].concat());
    assert_eq!(browser.shown(".cluster summary b"), ["shop"]);
    let cells = browser.shown(".principals tbody tr > *");
    let ops = cells.chunks(4).find(|cells| cells[0] == role("Ops")).expect("a line for Ops");
    assert!(ops[1].contains("system:masters") && ops[2].contains("View"), "{ops:?}");
}

#[test]
#[ignore = "needs Chromium"]
fn print_has_the_details_of_what_the_filters_match() {
    let (_fake, browser) = small_fleet();
    browser.focus("#findings input");
    browser.press("role/data");
    let on_paper = printed(&browser, ".finding dd");
    assert!(on_paper.contains(&role("Data")) && !on_paper.contains(&role("Ops")), "{on_paper:?}");
    assert!(printed(&browser, "nav, input").is_empty());
    assert!(browser.shown(".finding dd").is_empty(), "the findings stayed open");
}

#[test]
#[ignore = "needs Chromium"]
fn text_from_a_cluster_stays_text() {
    const MARKUP: &str = "\"></pre></script><img src=x onerror=document.title=1>";
    let fake = Fake::start();
    let row = Row::new(&role("Ops"), MARKUP, &["system:masters", "\u{202e}nimda"]);
    fake.add(Cluster::healthy("shop", Mode::Dual).row(row).entry(Entry::viewer(&role("Ops"))));
    let browser = open(&fake, "scan");
    let page = browser.shown("main").concat();
    assert!(page.contains(MARKUP) && page.contains(r"\u{202e}nimda") && !page.contains('\u{202e}'));
    assert_eq!(
        browser.evaluate("[document.images.length, document.scripts.length]"),
        json!([0, 1])
    );
    assert_eq!(browser.console(), [] as [Value; 0]);

    // Even markup that got in could not run.
    let script = "Object.assign(document.createElement('script'), { text: 'window.ran = true' })";
    browser.evaluate(&format!("document.body.append({script})"));
    assert_eq!(browser.evaluate("window.ran"), Value::Null);
}

/// Copies the hub account and its clusters into accounts 500000000000 and up.
fn multiplied(snapshot: &str, accounts: u64) -> String {
    let mut fleet: Value = serde_json::from_str(snapshot).expect("a snapshot");
    let hub = json!([fleet["accounts"][HUB], fleet["clusters"]]).to_string();
    let mut clusters = Vec::new();
    fleet["accounts"] = json!({});
    for id in (0..accounts).map(|number| (500_000_000_000 + number).to_string()) {
        let (account, its_clusters): (Value, Vec<Value>) =
            serde_json::from_str(&hub.replace(HUB, &id)).expect("a copy");
        fleet["accounts"][id] = account;
        clusters.extend(its_clusters);
    }
    fleet["clusters"] = clusters.into();
    fleet.to_string()
}

#[test]
#[ignore = "needs Chromium"]
fn three_thousand_clusters_can_be_paged_and_searched() {
    let fake = Fake::start();
    for name in ["shop", "batch", "search"] {
        let teams = (0..8).map(|team| Entry::viewer(&role(&format!("Team{team}"))));
        fake.add(teams.fold(shadowing(name, "Ops"), Cluster::entry));
    }
    fake.cli("scan --save-snapshot hub.json").run().exits(1);
    fake.write("fleet.json", multiplied(&fake.read("hub.json"), 1_000));
    let browser = open(&fake, "audit fleet.json");

    assert_eq!(browser.shown("#totals [role=status]"), ["Showing 12 of 1000."]);
    assert_eq!(browser.shown("#access [role=status]"), ["Showing 25 of 30000."]);
    assert_eq!(browser.shown("#clusters [role=status]"), ["Showing 25 of 3000."]);

    browser.focus("#clusters .more");
    browser.press(&[ENTER, ENTER].concat());
    assert_eq!(browser.shown(".cluster summary").len(), 100);
    assert_eq!(browser.shown(".cluster:nth-child(26)[open] .principals tbody tr").len(), 3);

    for (section, items, expected) in [
        ("totals", ".totals [data-items] tr", 1),
        ("admins", "#admins tbody tr", 3),
        ("access", "#access tbody tr", 25),
        ("findings", ".finding[data-rule=dual-conflict]", 3),
        ("clusters", ".cluster", 3),
    ] {
        browser.focus(&format!("#{section} input"));
        browser.press("500000000999");
        assert_eq!(browser.shown(items).len(), expected, "{section}");
    }
    assert_eq!(printed(&browser, "#access tbody tr").len(), 30);
    assert_eq!(browser.console(), [] as [Value; 0]);
}
