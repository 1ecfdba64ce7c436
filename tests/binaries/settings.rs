//! Flags, variables and the config file.

use crate::support::{Cluster, Entry, Fake, HUB, Mode, WEBHOOK_SECRET, cli, role_in};

#[test]
fn a_flag_beats_a_variable_and_a_variable_beats_the_file() {
    let fake = Fake::start();
    for name in ["flag", "variable", "other", "file"] {
        fake.add(Cluster::healthy(name, Mode::Api));
    }
    fake.write("auditor.yaml", "clusters: [file]\n");
    let scanned = |flags: &str, variable: &str| {
        let scan = fake.cli(&format!("scan {flags}")).env("AUDITOR_CONFIG", "auditor.yaml");
        let scan = scan.env("AUDITOR_CLUSTERS", variable).json().exits(0);
        let names = scan
            .list("clusters")
            .iter()
            .map(|c| c["arn"].as_str().unwrap().rsplit('/').next().unwrap());
        names.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(scanned("--cluster flag --cluster other", "variable"), "flag other");
    assert_eq!(scanned("", "variable,other"), "other variable");
    assert_eq!(scanned("", ""), "file");
}

#[test]
fn a_config_reads_the_same_however_it_was_saved() {
    let fake = Fake::start();
    let account = "012345670123";
    fake.add(Cluster::healthy_in(account, "us-east-1", "prod", Mode::Api));
    let text = format!(
        "---\r\n# Unquoted, this would be an octal number.\r\naccounts:\r\n  - {account}\r\n"
    );
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.clone().into_bytes(), format!("\u{feff}{text}").into_bytes(), utf16] {
        fake.write("auditor.yaml", bytes);
        assert_eq!(fake.cli("scan --config auditor.yaml").json().exits(0).verdict("prod"), "done");
    }
    for blank in ["", "# nothing yet\n"] {
        fake.write("auditor.yaml", blank);
        fake.cli("scan --config auditor.yaml").run().exits(0);
    }
}

#[test]
fn a_wrong_config_is_refused_before_any_call() {
    let fake = Fake::start();
    let mute = "reason: r, owner: o";
    for (config, complaint) in [
        ("alert-on: high", "did you mean alert_on?"),
        ("alert_on: severe", "critical"),
        ("accounts: [1234]", "12 digits"),
        ("regions: [europe]", "eu-west-1"),
        ("lapse_after: soon", "30d"),
        ("summary_every: 7d", "needs state"),
        ("state: gs://bucket", "s3://"),
        ("role_name: arn:aws:iam::111111111111:role/x", "not an ARN"),
        ("topic_arn: findings", "SNS"),
        ("aws_auth_files: [export.yaml]", "CLUSTER=export.yaml"),
        (&format!("mutes: [{{rules: dual-conflict, {mute}}}]"), "did you mean rule?"),
        (&format!("mutes: [{{rule: dual-conflcit, {mute}}}]"), "did you mean dual-conflict?"),
        (&format!("mutes: [{{{mute}}}]"), "would match everything"),
        ("mutes: [{rule: dual-conflict, owner: o}]", "reason"),
        ("routes: [{to: [pager]}]", "\"pager\""),
        ("org: true\n'org': false", "line 2: `org` is a duplicate"),
        ("mutes:\n- cluster: a\n  cluster: b", "line 3: `cluster` is a duplicate"),
        ("routes:\n- tags: {env: a, env: b}", "line 2: `env` is a duplicate"),
        ("org: true\n---\norg: false", "one YAML document"),
        (&format!("org: {}{}", "[".repeat(100), "]".repeat(100)), "plainly"),
        ("- org", "auditor.yaml"),
        ("#\0\n\0o\0r\0g\0:\0", "UTF-16 without a byte order mark"),
    ] {
        fake.write("auditor.yaml", config);
        fake.cli("scan --config auditor.yaml").run().exits(2).complains(complaint);
    }
    fake.cli("scan --config missing.yaml").run().exits(2).complains("no such file");
    assert!(fake.calls().is_empty());
}

#[test]
fn a_blank_value_is_an_error_that_names_its_line_and_key() {
    let fake = Fake::start();
    let mute = "mutes:\n- reason: r\n  owner: o\n  rule: edit-war\n ";
    let policy = "policies:\n- id: p\n  access: any\n ";
    let refuses = |config: String, complaint: &str| {
        fake.write("auditor.yaml", config);
        fake.cli("scan --config auditor.yaml").run().exits(2).complains(complaint);
    };
    for blank in ["", "~", "null", "NULL", "''", "' '", "!!null x", "|", "# prod"] {
        refuses(format!("{mute} cluster: {blank}\n"), "line 5: `cluster` has no value");
        refuses(format!("org: true\nstate: {blank}\n"), "line 2: `state` has no value");
        refuses(
            format!("trusted_writers:\n- {blank}\n\norg: true\n"),
            "line 2: an item of `trusted_writers` has no value",
        );
    }
    for (start, rest, complaint) in [
        ("", "mutes:\n# - rule: edit-war", "line 1: `mutes` has no value"),
        ("", "profile:", "line 1: `profile` has no value"),
        (mute, " expires:", "line 5: `expires` has no value"),
        (mute, " where: {clusters: }", "line 5: `clusters` has no value"),
        (mute, " where: {tags: {env}}", "line 5: `env` has no value"),
        (mute, " where: {tags: {'': a}}", "line 5: a key is blank"),
        (mute, " where: {}", "line 5: `where` is empty"),
        (mute, " where: {tags: {}}", "line 5: `tags` is empty"),
        (policy, " only:\n  never: ['*']", "line 4: `only` has no value"),
        (policy, " account_admins:\n  only: []", "line 4: `account_admins` has no value"),
        (policy, " never: []", "line 4: `never` is empty"),
        ("", "routes: [{to: []}]", "line 1: `to` is empty"),
        ("", "routes: [{rules: [], to: [a]}]", "line 1: `rules` is empty"),
        ("", "skip: &none []\nroutes: [{accounts: *none}]", "line 2: `accounts` is empty"),
        ("", "severities: {edit-war: []}", "line 1: `edit-war` is empty"),
    ] {
        refuses(format!("{start}{rest}\n"), complaint);
    }
    assert!(fake.calls().is_empty());
}

#[test]
fn an_empty_value_that_has_a_meaning_is_accepted() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Api).tag("sandbox", ""));
    for config in ["---", "{}", "mutes: []\nseverities: {}", "profile: null", "team_tag: 'null'"] {
        fake.write("auditor.yaml", config);
        fake.cli("scan --config auditor.yaml").run().exits(0);
    }
    let policy = "policies: [{id: p, where: {tags: {sandbox: ''}}, access: admin, only: []}]";
    fake.write("auditor.yaml", policy);
    assert_eq!(
        fake.cli("scan --config auditor.yaml").json().exits(1).list("policies")[0]["fail"],
        1
    );
}

#[test]
fn a_webhook_is_never_echoed() {
    let fake = Fake::start();
    let url = format!("https://hooks.slack.com/services/T0/B0/{WEBHOOK_SECRET}");
    fake.cli("scan --help")
        .env("AUDITOR_SLACK_WEBHOOK", &url)
        .run()
        .exits(0)
        .never_mentions(WEBHOOK_SECRET);
    for flags in ["--topic-arn", "--alert-on", "--config", "--slack-webhook=x", "--account"] {
        fake.cli(&format!("scan {flags} {url}")).run().exits(2).never_mentions(WEBHOOK_SECRET);
    }
    for config in [
        "routes: [{to: [URL]}]",
        "slack_webhook: URL\n oops: [",
        "destinations: {a: URL}",
        "URL",
        "destinations:\n  URL:",
    ] {
        fake.write("auditor.yaml", config.replace("URL", &url));
        fake.cli("scan --config auditor.yaml").run().exits(2).never_mentions(WEBHOOK_SECRET);
    }
}

#[test]
fn a_scope_that_matches_nothing_is_no_all_clear() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Api));
    fake.cli("scan --cluster prdo").run().exits(2).complains("no cluster named \"prdo\"");
    fake.world().account("333333333333").state = "SUSPENDED";
    fake.cli("scan --org --account 333333333333").run().exits(2).complains("none of the accounts");
    fake.cli(&format!("scan --org --account {HUB}")).run().exits(0);
}

#[test]
fn a_scan_that_cannot_tell_who_is_outside_says_so() {
    let fake = Fake::start();
    fake.add(
        Cluster::healthy("prod", Mode::Api)
            .entry(Entry::viewer(&role_in("999999999999", "Vendor"))),
    );
    let notes = |flags: &str| {
        fake.cli(&format!("scan {flags}")).json().exits(0).json()["notes"].to_string()
    };
    assert!(notes("").contains("admits principals of 999999999999"));
    assert_eq!([notes("--org"), notes("--trusted-account 999999999999")], ["[]", "[]"]);
}

#[test]
fn the_demo_ignores_real_settings_and_shows_its_findings() {
    let fake = Fake::start();
    let demo =
        fake.cli("demo").env("AUDITOR_TOPIC_ARN", fake.topic("real")).env("AUDITOR_STATE", "state");
    let demo = demo.without_env("AWS_ACCESS_KEY_ID").json().exits(0);
    assert!(fake.calls().is_empty() && !std::path::Path::new(&fake.path("state")).exists());
    assert_eq!(
        demo.rules_above_low(),
        [
            "access-unused",
            "can-become-admin",
            "can-grant-access",
            "can-grant-access",
            "config-map-only",
            "dual-conflict",
            "policy-violation",
            "policy-violation",
            "policy-violation",
            "revert-pending",
            "role-trust-too-broad",
            "unlisted-access"
        ]
    );
    assert!(
        demo.finding("revert-pending")["principal"].as_str().unwrap().ends_with("checkout-fargate")
    );
    assert_eq!(
        ["checkout", "analytics", "warehouse"].map(|name| demo.verdict(name)),
        ["blocked", "done", "unknown"]
    );
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        cli(&format!("completions {shell}")).run().exits(0).prints("save-snapshot");
    }
}
