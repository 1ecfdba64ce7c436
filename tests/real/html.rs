//! The HTML report, in a real browser.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::browser::{Browser, DOWN, ENTER, TAB};
use crate::support::{Api, Cluster, Entry, Fake, HUB, MEMBER, Mode, Row, role};

const SCAN: &str = "scan --org --config auditor.yaml --team-tag owner";
const CHECKOUT: &str = "#cluster/111122223333/eu-west-1/checkout";
const FINDING_CLUSTERS: &str = ".finding summary b";
const CLUSTERS: &str = "#clusters header > :nth-child(2) b";
const PEOPLE: &str = "#people tbody th a";
const COVERAGE: &str = "#banner > span";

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
    fake.add(shadowing("shop", "Ops").tag("owner", "web").tag("env", "prod"));
    fake.add(shadowing("batch", "Data").tag("owner", "data").tag("env", "dev"));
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

fn demo() -> (Fake, Browser) {
    let fake = Fake::start();
    fake.cli("demo --save-snapshot demo.json --format html --output report.html").run().exits(0);
    let browser = Browser::open(&fake.path("report.html"));
    (fake, browser)
}

fn distinct(texts: Vec<String>) -> Vec<String> {
    BTreeSet::from_iter(texts).into_iter().collect()
}

fn value_of(browser: &Browser, name: &str) -> Value {
    browser.evaluate(&format!("document.querySelector('[name={name}]').value"))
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
fn the_first_screen_has_the_coverage_the_leading_causes_and_a_search() {
    let (fake, browser) = small_fleet();
    let coverage = &browser.shown(COVERAGE)[0];
    assert!(coverage.starts_with("Read 4 of 6 clusters"), "{coverage}");
    assert!(coverage.ends_with("who has access in 2 clusters (4 gaps in all)."), "{coverage}");
    assert_eq!(browser.shown(".tiles .serious b"), ["0", "2"]);
    assert!(browser.shown(".cause .title")[0].starts_with("The access entry of role/Data overri"));
    assert_eq!(browser.shown(".policies td"), ["1", "5", "0"]);
    assert_eq!(browser.shown(".stages b"), ["1", "2", "0", "3", "0", "0"]);
    let bottom = "document.querySelector('.cause:nth-child(3)').getBoundingClientRect().bottom";
    assert_eq!(browser.evaluate(&format!("{bottom} < 720")), true);

    let json = fake.cli(SCAN).json().exits(1);
    let titles = json.list("causes").iter().map(|cause| cause["title"].clone());
    assert_eq!(json!(browser.shown(".cause .title")), json!(titles.collect::<Vec<_>>()));
    browser.go_to("#findings");
    assert_eq!(browser.shown(".finding").len(), json.list("findings").len());
    browser.back();

    browser.activate(".policies a");
    assert_eq!(browser.shown(CLUSTERS), ["modern"]);
    browser.back();
    browser.activate(".cause a[href^='#findings']");
    assert_eq!(browser.shown(FINDING_CLUSTERS), ["batch"]);
    browser.back();
    browser.fill("q", "role/ops");
    assert_eq!(browser.shown("#access tbody td:nth-child(2) a"), ["shop"]);
    assert_eq!(browser.shown(CLUSTERS), ["shop"]);
    assert_eq!(browser.console(), [] as [Value; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_filter_narrows_every_count_and_list_but_hides_nothing_that_was_not_read() {
    let (_fake, browser) = small_fleet();
    browser.go_to("#totals");
    assert_eq!(browser.shown(".totals tbody th"), ["Total", "data", "web", "(no tag)"]);
    assert_eq!(browser.shown(".total td")[1..8], ["6", "1", "2", "0", "3", "0", "0"]);
    browser.fill("by", DOWN);
    assert!(browser.shown(".totals tbody th")[2].contains(MEMBER));

    browser.go_to("#overview");
    browser.fill("team", "web");
    let unseen = "INCOMPLETE: could not see who has access in 1 cluster (2 gaps in all).";
    assert_eq!(browser.shown(COVERAGE), [format!("Read 1 of 2 clusters. {unseen}")]);
    assert_eq!(browser.shown(".tiles .serious b"), ["0", "1"]);
    let causes = browser.shown(".cause summary").concat();
    assert!(causes.contains("role/Ops") && !causes.contains("batch"), "{causes}");
    assert_eq!(browser.shown(".policies td"), ["0", "2", "0"]);
    browser.activate(".policies [data-tone=fail]");
    assert_eq!(browser.shown("#filter b"), ["Showing only: team web, policy api: fail"]);
    assert_eq!(distinct(browser.shown(CLUSTERS)), ["locked", "shop"]);

    browser.activate("nav [href^='#findings']");
    assert_eq!(distinct(browser.shown(FINDING_CLUSTERS)), ["locked", "shop"]);
    browser.activate("nav [href^='#access']");
    assert_eq!(browser.shown("#access tbody tr").len(), 2);
    browser.fill("level", &[DOWN, DOWN].concat());
    let admins = browser.shown("#access tbody th");
    assert!(admins.len() == 1 && admins[0].starts_with("role/Admin"), "{admins:?}");
    let unseen = browser.shown(".unseen p");
    assert!(unseen.concat().contains("in locked: aws-auth was not read"), "{unseen:?}");
    browser.activate("#banner a");
    assert_eq!(browser.shown(".gap .extent"), ["2 gaps in 1 cluster"]);
    let lines = printed(&browser, ".gap li");
    assert!(lines.len() == 1 && lines[0].contains("cluster/locked"), "{lines:?}");
    browser.fill("account", &[DOWN, DOWN].concat());
    assert!(browser.shown(".gap").is_empty());

    browser.go_to("#clusters");
    browser.fill("tag", "env");
    assert_eq!(distinct(browser.shown(CLUSTERS)), ["batch", "shop"]);
    browser.fill("value", "prod");
    assert_eq!(browser.shown(CLUSTERS), ["shop"]);
    assert_eq!(browser.shown(COVERAGE), ["Read 1 of 1 cluster."]);
    assert_eq!(browser.console(), [] as [Value; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn filters_a_cluster_a_person_and_a_finding_survive_reload_and_back() {
    let (fake, browser) = demo();
    browser.activate("nav [href^='#findings']");
    browser.fill("unit", "Production");
    browser.fill("severity", "high");
    browser.fill("q", "ledger");
    let is_filtered = || {
        assert_eq!(browser.address(), "#findings?unit=ou-demo-prod0001&severity=high&q=ledger");
        assert_eq!(browser.shown(FINDING_CLUSTERS), ["ledger"]);
        let controls = ["unit", "severity", "q"].map(|name| value_of(&browser, name));
        assert_eq!(controls, ["ou-demo-prod0001", "high", "ledger"]);
    };
    is_filtered();
    browser.reload();
    is_filtered();
    browser.visit(&format!("file://{}", fake.write("other.html", "<p>Another page")));
    browser.back();
    is_filtered();

    browser.activate(".finding summary");
    for (link, heading, part) in [
        (".links [href^='#finding/']", "Finding", "role/on-call wins over"),
        (".links [href^='#cluster/']", "Cluster ledger", "dual-conflict"),
        (".holder [href^='#person/jane']", "jane@example.com", "checkout"),
    ] {
        browser.activate(link);
        browser.reload();
        assert_eq!(browser.shown("h2")[0], heading);
        assert!(browser.shown("section").concat().contains(part), "{heading}");
    }
    for heading in ["Cluster ledger", "Finding", "Findings"] {
        browser.back();
        assert_eq!(browser.shown("h2")[0], heading);
    }
    is_filtered();
    // All the keystrokes of the search are one step.
    browser.back();
    assert_eq!((value_of(&browser, "q"), browser.shown(".finding").len()), (json!(""), 4));

    browser
        .visit(&format!("file://{}{CHECKOUT}", fake.write("copy.html", fake.read("report.html"))));
    assert_eq!(browser.evaluate("scrollY"), 0, "a shared link opens at the top of the page");

    browser.go_to("#person/%E0%A4%A");
    assert!(browser.shown("h2")[0].starts_with("This report has no person"));
    browser.go_to("#clusters?team=gone");
    assert_eq!(browser.shown("#filter b"), ["Showing only: team gone"]);
    assert_eq!(browser.console(), [] as [Value; 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn each_person_has_the_level_and_the_last_use_of_the_sign_off_sheet() {
    let (fake, browser) = demo();
    let sheet = fake.cli("who --snapshot demo.json --sign-off").run().stdout;
    let rows = csv::Reader::from_reader(sheet.as_bytes()).into_deserialize();
    let rows: Vec<BTreeMap<String, String>> = rows.map(|row| row.expect("a row")).collect();
    let people: Vec<_> = rows.iter().filter(|row| row["kind"] == "person").collect();
    assert_eq!(people.len(), 8);
    for row in people {
        browser.go_to(&format!("#person/{}", row["who"]));
        let cluster = row["cluster"].rsplit('/').next().expect("a name");
        let last_use = (row["last_use"].replace("last signed in on ", ""))
            .replace("no sign-in seen", "none")
            .replace("last sign-in ", "");
        let cells = browser.shown(".grant header > *");
        let own = cells.chunks(4).find(|cells| cells[0].starts_with(cluster)).expect("its row");
        assert_eq!([&own[1], &own[3]], [&row["level"], &format!("Own last use {last_use}")]);
    }

    // John's colleague used the role a day before the scan.
    browser.go_to("#access?q=john+checkout");
    assert_eq!(browser.shown(".holder")[0], "john@example.com none since 2026-09-02");
    browser.go_to("#people?kind=person&use=none-since");
    assert_eq!(browser.shown(PEOPLE), ["operator@example.com", "john@example.com"]);
    browser.go_to("#people?kind=person&level=any-admin&tag=team&value=data");
    assert_eq!(browser.shown(PEOPLE), ["operator@example.com"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_search_names_a_person_among_many_who_are_only_counted() {
    let fake = Fake::start();
    fake.world().directory.home = Some((HUB.to_owned(), "us-east-1".to_owned()));
    let admin = fake.world().permission_set(HUB, "Admin");
    let names: Vec<_> = (10..70).map(|number| format!("p{number}@example.com")).collect();
    fake.world().assign(&admin, Some("all"), &names.iter().map(|it| &**it).collect::<Vec<_>>());
    fake.add(shadowing("shop", "Ops").entry(Entry::admin(&admin)));
    let browser = open(&fake, &format!("scan --org --identity-center {HUB}"));
    browser.go_to("#access?q=AWSReservedSSO_Admin");
    assert_eq!(browser.shown(".rest summary"), ["56 more"]);
    browser.go_to("#access?q=p69");
    assert!(browser.shown(".holder")[0].starts_with("p69@example.com"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_route_to_admin_has_a_step_on_each_arrow_and_a_fix_can_be_copied() {
    let (_fake, browser) = demo();
    browser.go_to("#findings?rule=role-trust-too-broad");
    browser.activate(".finding summary");
    let boxes = ["GitHub repo:example/shop:*", "role/deployer", "admin of checkout"];
    assert_eq!(browser.shown(".route .node"), boxes);
    let arrows = browser.shown(".route .arrow");
    assert!(arrows[0] == "can assume" && arrows[1].starts_with("can run a workload"), "{arrows:?}");

    let permissions = json!({ "permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"] });
    browser.devtools("Browser.grantPermissions", &permissions);
    let command = browser.evaluate("document.querySelector('.finding kbd').textContent");
    assert!(command.as_str().is_some_and(|it| it.ends_with("file://edited-trust.json")));
    browser.activate(".copy");
    assert_eq!(browser.evaluate("navigator.clipboard.readText()"), command);

    let place = "document.querySelector('.finding kbd').getBoundingClientRect()";
    let place = browser.evaluate(&format!("[{place}.x + 9, {place}.y + 9]"));
    for movement in ["mousePressed", "mouseReleased"] {
        let (x, y) = (&place[0], &place[1]);
        let click = json!({ "type": movement, "x": x, "y": y, "button": "left", "clickCount": 3 });
        browser.devtools("Input.dispatchMouseEvent", &click);
    }
    assert_eq!(browser.evaluate("String(getSelection())"), command);
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_alone_searches_filters_and_opens_a_finding() {
    let (_fake, browser) = small_fleet();
    // The search box comes first, and the second link after it leads to the findings.
    browser.press(&[TAB, "SHOP eks", TAB, TAB, ENTER].concat());
    let in_shop = browser.shown(FINDING_CLUSTERS);
    assert!(in_shop.len() > 1 && in_shop.iter().all(|name| name == "shop"), "{in_shop:?}");

    browser.press(&[TAB, DOWN, DOWN].concat());
    assert_eq!(browser.shown(".finding summary > :nth-child(2) small"), ["dual-conflict"]);
    assert_eq!(browser.shown("#filter b"), ["Showing only: search “SHOP eks”, severity high"]);

    assert!(browser.shown(".finding dd").is_empty());
    browser.press(&[TAB, TAB, TAB, ENTER].concat());
    assert!(browser.shown(".finding dd").contains(&role("Ops")));
}

#[test]
#[ignore = "needs Chromium"]
fn a_cluster_has_its_findings_and_each_row_beside_its_entry() {
    let (_fake, browser) = small_fleet();
    browser.go_to("#clusters?q=role/ops");
    let summary = browser.shown("#clusters header > *");
    assert!(summary[1].starts_with("shop us-east-1") && summary[1].contains(HUB), "{summary:?}");
    browser.activate("#clusters header > :last-child a");
    assert_eq!(format!("{} findings", browser.shown(".finding").len()), summary[3]);
    let cells = browser.shown(".principals tbody tr > *");
    let ops = cells.chunks(4).find(|cells| cells[0] == role("Ops")).expect("a line for Ops");
    assert!(ops[1].contains("system:masters") && ops[2].contains("View"), "{ops:?}");

    browser.go_to("#controls?team=web");
    assert_eq!(browser.shown(".items tbody tr > *")[..3], ["4.1.1", "are cluster admin", "1"]);
    browser.activate(".items a");
    assert_eq!(browser.shown("#cis tbody th"), ["role/Admin"]);
}

#[test]
#[ignore = "needs Chromium"]
fn print_names_the_filter_first_and_has_only_what_it_matches() {
    let (_fake, browser) = small_fleet();
    browser.fill("team", "data");
    let first = printed(&browser, "#filter b, #banner > span, h2");
    assert_eq!(first[0], "Showing only: team data");
    assert!(first[1].starts_with("Read 1 of 2 clusters.") && first[2] == "Contents", "{first:?}");
    assert!(printed(&browser, "#contents li").contains(&"People and pipelines".to_owned()));
    assert!(printed(&browser, ".cause kbd").concat().contains("--cluster-name batch"));
    assert_eq!(distinct(printed(&browser, CLUSTERS)), ["batch", "vault"]);
    assert!(printed(&browser, "nav, input, button").is_empty());
    assert_eq!(browser.shown("section").len(), 1, "the screen kept the printed sections");

    browser.go_to("#findings?q=role/data");
    let on_paper = printed(&browser, ".finding dd");
    assert!(on_paper.contains(&role("Data")) && !on_paper.contains(&role("Ops")), "{on_paper:?}");
    assert!(browser.shown(".finding dd").is_empty(), "the findings stayed open");
}

/// An expression for the lowest contrast of any visible text with its background, as WCAG defines.
const LEAST_CONTRAST: &str = "(() => {
    const linear = (v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
        .reduce((sum, v, at) => sum + linear(v / 255) * [0.2126, 0.7152, 0.0722][at], 0.05);
    const behind = (element) => {
        const colour = getComputedStyle(element).backgroundColor;
        return colour === 'rgba(0, 0, 0, 0)' ? behind(element.parentElement) : colour;
    };
    const texts = [...document.querySelectorAll('body *')].filter((it) => it.checkVisibility()
        && [...it.childNodes].some((node) => node.nodeType === 3 && node.data.trim()));
    const ratios = texts.map((it) => light(getComputedStyle(it).color) / light(behind(it)));
    return Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)));
})()";

#[test]
#[ignore = "needs Chromium"]
fn every_view_fits_a_phone_and_is_legible_in_both_themes() {
    let (_fake, browser) = demo();
    let phone = json!({ "width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": false });
    browser.devtools("Emulation.setDeviceMetricsOverride", &phone);
    let mut views: Vec<String> = serde_json::from_value(
        browser.evaluate("[...document.querySelectorAll('nav a')].map((a) => a.hash)"),
    )
    .expect("addresses");
    views.extend([CHECKOUT, "#person/operator@example.com", "#cis"].map(String::from));
    for (theme, background) in [("light", "rgb(245, 247, 250)"), ("dark", "rgb(16, 21, 28)")] {
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": theme }] });
        browser.devtools("Emulation.setEmulatedMedia", &features);
        let root = "document.documentElement";
        assert_eq!(
            browser.evaluate(&format!("getComputedStyle({root}).backgroundColor")),
            background
        );
        for view in &views {
            browser.go_to(view);
            browser
                .evaluate("document.querySelectorAll('details').forEach((it) => it.open = true)");
            let fits = browser.evaluate(&format!("{root}.scrollWidth <= {root}.clientWidth"));
            let dates = "[...document.querySelectorAll('time')]";
            let is_broken =
                browser.evaluate(&format!("{dates}.some((it) => it.offsetHeight > 24)"));
            let contrast = browser.evaluate(LEAST_CONTRAST).as_f64().expect("a ratio");
            assert!(fits == true && is_broken == false, "{view}");
            assert!(contrast >= 4.5, "{view}, {theme}: {contrast}");
        }
    }
}

#[test]
#[ignore = "needs Chromium"]
fn without_javascript_the_page_lists_everything() {
    let (_fake, browser) = demo();
    let with_script = browser.shown("nav [data-count]");
    browser.devtools("Emulation.setScriptExecutionDisabled", &json!({ "value": true }));
    browser.reload();
    assert!(browser.shown("form, #blocked").is_empty());
    let roles = "#access .plain tr:has(> td + td)";
    let listed = [".finding", roles, ".cluster"].map(|it| browser.shown(it).len().to_string());
    assert_eq!(listed.each_ref(), [0, 2, 3].map(|at| &with_script[at]));
    assert_eq!(browser.shown(".gap").len(), 1);
    assert!(browser.shown(roles).concat().contains("john@example.com (none since 2026-09-02)"));
}

#[test]
#[ignore = "needs Chromium"]
fn text_from_a_cluster_stays_text() {
    const MARKUP: &str = "\"></pre></noscript></script><!----><img src=x onerror=document.title=1>";
    let fake = Fake::start();
    let row = Row::new(&role("Ops"), MARKUP, &["system:masters", "\u{202e}nimda"]);
    let cluster = Cluster::healthy("shop", Mode::Dual).tag("team", &format!("{MARKUP}\u{202e}"));
    fake.add(cluster.row(row).entry(Entry::viewer(&role("Ops"))));
    let browser = open(&fake, "scan");
    for view in [&format!("#cluster/{HUB}/us-east-1/shop"), "#totals"] {
        browser.go_to(view);
        let page = browser.shown("section").concat();
        assert!(page.contains(MARKUP) && page.contains(r"\u{202e}") && !page.contains('\u{202e}'));
        let elements = browser.evaluate("[document.images.length, document.scripts.length]");
        assert_eq!(elements, json!([0, 2]));
    }
    assert_eq!(browser.console(), [] as [Value; 0]);

    // Even markup that got in could not run.
    let script = "Object.assign(document.createElement('script'), { text: 'window.ran = true' })";
    browser.evaluate(&format!("document.body.append({script})"));
    assert_eq!(browser.evaluate("window.ran"), Value::Null);
}

/// Replaces a snapshot's accounts with copies, which have the IDs 500000000000 and up.
fn multiplied(snapshot: &str, copies: u64) -> String {
    let mut fleet: Value = serde_json::from_str(snapshot).expect("a snapshot");
    let ids: Vec<_> = fleet["accounts"].as_object().expect("accounts").keys().cloned().collect();
    let original = json!([fleet["accounts"], fleet["clusters"]]).to_string();
    let (mut accounts, mut clusters) = (Map::new(), Vec::new());
    let mut new_ids = 500_000_000_000_u64..;
    for _ in 0..copies {
        let renamed = (ids.iter().zip(&mut new_ids))
            .fold(original.clone(), |text, (old, new)| text.replace(old, &new.to_string()));
        let copy: (Map<_, _>, Vec<Value>) = serde_json::from_str(&renamed).expect("a copy");
        accounts.extend(copy.0);
        clusters.extend(copy.1);
    }
    (fleet["accounts"], fleet["clusters"]) = (accounts.into(), clusters.into());
    fleet.to_string()
}

/// The page grows in proportion to the fleet, so two small fleets give the size of a large one.
#[test]
fn the_demo_copied_into_three_thousand_clusters_stays_under_27_megabytes() {
    let fake = Fake::start();
    fake.cli("demo --save-snapshot demo.json").run().exits(0);
    fake.write("demo.yaml", include_str!("../../src/app/cli/demo-config.yaml"));
    let [one, eleven] = [1, 11].map(|copies| {
        fake.write("fleet.json", multiplied(&fake.read("demo.json"), copies));
        fake.cli("audit fleet.json --config demo.yaml --format html").run().exits(1).stdout.len()
    });
    let of_750_copies = one + (eleven - one) * 75;
    assert!(of_750_copies < 27_000_000, "{of_750_copies}");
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

    for (view, total) in [("#totals", 1_001), ("#access", 30_000), ("#clusters", 3_000)] {
        browser.go_to(view);
        assert_eq!(
            browser.shown(".card + .pager > :first-child"),
            [format!("Showing 25 of {total}.")]
        );
    }
    browser.activate("#clusters .more");
    assert_eq!(browser.shown(".cluster").len(), 100);
    browser.press(&[TAB, ENTER].concat());
    assert_eq!(browser.shown(".principals tbody tr").len(), 3);
    browser.back();
    assert_eq!(browser.shown(".cluster").len(), 100);

    for (view, items, expected) in [
        ("#findings?rule=dual-conflict&", ".finding", 3),
        ("#clusters?", ".cluster", 3),
        ("#access?level=admin&", "#access tbody tr", 3),
        ("#access?", "#access tbody tr", 25),
    ] {
        browser.go_to(&format!("{view}q=500000000999"));
        assert_eq!(browser.shown(items).len(), expected, "{view}");
    }
    assert_eq!(printed(&browser, "#access tbody tr").len(), 30);
    assert_eq!(browser.console(), [] as [Value; 0]);
}
