//! Tests reading a signed sheet, and comparing it with a later snapshot.

use super::*;
use crate::model::{Source, Width};
use crate::output::review::decisions::RowResult;
use crate::output::review::{Comparison, SignedSheet};
use crate::testing::iam::{Policies, permit};
use crate::testing::trust::allow;
use crate::testing::{Row, config_map, days_ago, role, user};

type Table = Vec<Vec<String>>;

/// Rejects the rows that contain `rejected`, and keeps the others.
fn sign(fleet: &Snapshot, form: Form, rejected: &str) -> Table {
    let sheet = write(fleet, form);
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(sheet.as_bytes());
    let rows =
        reader.into_records().map(|row| row.unwrap().iter().map(str::to_owned).collect_vec());
    let mut table: Table = rows.collect();
    let (id, decision) = (column(&table, "row_id"), column(&table, "decision"));
    for row in table.iter_mut().skip(1).filter(|row| !row[id].is_empty()) {
        let is_rejected = rejected.split(' ').all(|word| row.join(" ").contains(word));
        if is_rejected { "revoke" } else { "keep" }.clone_into(&mut row[decision]);
    }
    table
}

fn column(table: &Table, name: &str) -> usize {
    table[0].iter().position(|heading| heading == name).unwrap()
}

fn saved(table: &Table, separator: u8) -> String {
    let mut writer =
        csv::WriterBuilder::new().delimiter(separator).flexible(true).from_writer(Vec::new());
    for row in table {
        writer.write_record(row).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn compare(text: &str, after: &Snapshot) -> Comparison {
    let sheet = SignedSheet::parse(text).unwrap();
    let mut part = Selection::default().part_of(after).unwrap();
    part.clusters.extend(sheet.clusters.iter().cloned());
    Comparison::of_sheet(&sheet, after, &part, &Question::default())
}

fn rows(results: &[RowResult]) -> Vec<String> {
    let clusters = |it: &RowResult| it.clusters.iter().map(|arn| &arn.name).join("+");
    results.iter().map(|it| format!("{} {}", it.row, clusters(it))).collect()
}

/// Says what became of the one rejected row.
fn outcome(table: &Table, after: &Snapshot) -> &'static str {
    let comparison = compare(&saved(table, b','), after);
    let review = comparison.decisions.as_ref().unwrap();
    match [&review.rejected_remaining, &review.rejected_unverified, &review.rejected_removed]
        .map(Vec::len)
    {
        [1, 0, 0] if comparison.has_rejected_access() => "remains",
        [0, 1, 0] if comparison.is_incomplete() => "unverified",
        [0, 0, 1] if !comparison.has_rejected_access() => "gone",
        other => panic!("{other:?}"),
    }
}

#[test]
fn rejected_access_is_gone_only_if_the_later_scan_proves_it() {
    let table = sign(&usual(), Form::Long, "bo person cluster/prod");
    let (both, only_ana) = (fleet(&["ana", "bo"]), fleet(&["ana"]));
    let mut not_scanned = usual();
    not_scanned.clusters.remove(0);
    for (after, expected) in [
        (usual(), "remains"),
        (with_prod(&both, |prod| prod.entry(Entry::admin(&sso(HUB, "Dev")))), "remains"),
        (
            only_ana.clone().assigning(&sso(HUB, "Dev"), None, &["bo"]).snapshot(&clusters()),
            "remains",
        ),
        (only_ana.snapshot(&clusters()), "gone"),
        (with_prod(&both, |prod| prod.without_entry(&sso(HUB, "Dev"))), "gone"),
        (with_prod(&only_ana, |prod| prod.entry(Entry::admin(&sso(HUB, "Unread")))), "gone"),
        (both.clone().account(HUB).snapshot([&clusters()[1]]), "gone"),
        (with_prod(&only_ana, |prod| prod.unread(Source::AwsAuth)), "unverified"),
        (Snapshot { directory: None, ..usual() }, "unverified"),
        (not_scanned, "unverified"),
    ] {
        assert_eq!(outcome(&table, &after), expected);
    }
}

#[test]
fn a_rejected_role_remains_once_its_callers_are_known() {
    let table = sign(&Snapshot { directory: None, ..usual() }, Form::Long, "whoever cluster/prod");
    assert_eq!(outcome(&table, &usual()), "remains");
}

#[test]
fn a_rejected_way_through_iam_is_not_gone_because_iam_is_unread() {
    let policies = Policies::of(&[permit("eks:*", "*")]);
    let open = fleet(&["ana"]).permitting(&role("Ci"), policies);
    let table = sign(&open.snapshot(&clusters()), Form::Long, "role/Ci cluster/prod");
    assert_eq!(outcome(&table, &open.snapshot(&clusters())), "remains");
    assert_eq!(
        outcome(&table, &open.without_identity_policies().snapshot(&clusters())),
        "unverified"
    );
    assert_eq!(outcome(&table, &fleet(&["ana"]).snapshot(&clusters())), "gone");
}

#[test]
fn new_access_is_listed_in_both_forms() {
    let after =
        with_prod(&fleet(&["ana", "bo", "cy"]), |prod| prod.entry(Entry::admin(&role("Vendor"))));
    for form in [Form::Long, Form::Short] {
        let text = saved(&sign(&usual(), form, "nobody"), b',');
        let comparison = compare(&text, &after);
        assert_eq!(
            described(&comparison.differences.gained),
            ["cy >read prod+dev", "role/Vendor >admin prod"]
        );
        let same = compare(&text, &usual());
        assert!(
            same.differences.gained.is_empty()
                && same.differences.changed.is_empty()
                && !same.is_incomplete()
        );
    }
}

#[test]
fn more_rights_at_a_kept_level_are_listed() {
    let deploy = Entry::standard(&role("Deploy")).policy("AmazonEKSEditPolicy", &["shop", "pay"]);
    let after = with_prod(&fleet(&["ana", "bo"]), |prod| prod.entry(deploy));
    for form in [Form::Long, Form::Short] {
        let changed =
            compare(&saved(&sign(&usual(), form, "nobody"), b','), &after).differences.changed;
        assert_eq!(
            described(&changed),
            ["GitHub repo:acme/shop:environment:prod write>write prod"]
        );
    }
}

#[test]
fn a_person_who_is_enabled_again_is_new() {
    let table = sign(&fleet(&["disabled"]).snapshot(&clusters()), Form::Long, "nobody");
    let mut after = fleet(&["disabled"]).snapshot(&clusters());
    let Some(crate::model::Reading::Read { value, .. }) = &mut after.directory else { panic!() };
    value.users.values_mut().for_each(|person| person.status = None);
    assert_eq!(
        described(&compare(&saved(&table, b','), &after).differences.gained),
        ["disabled >read prod+dev"]
    );
}

#[test]
fn a_rejected_group_remains_in_the_clusters_that_still_map_it() {
    let table = sign(&usual(), Form::Short, "devs");
    let after = with_prod(&fleet(&["ana", "bo"]), |prod| prod.without_entry(&sso(HUB, "Dev")));
    let review = compare(&saved(&table, b','), &after).decisions.unwrap();
    assert_eq!(rows(&review.rejected_remaining), ["2 dev"]);
    assert_eq!(rows(&review.rejected_removed), ["2 prod"]);
}

#[test]
fn a_sheet_reads_the_same_however_a_spreadsheet_saves_it() {
    let mut table = sign(&usual(), Form::Long, "bo person cluster/prod");
    let decision = column(&table, "decision");
    table[1][decision].clear();
    let read = |text: &str| {
        let comparison = compare(text, &usual());
        assert!(
            comparison.differences.gained.is_empty()
                && comparison.differences.changed.is_empty()
                && comparison.before.is_some()
        );
        let review = comparison.decisions.unwrap();
        (rows(&review.undecided), rows(&review.rejected_remaining))
    };
    let at =
        |undecided, rejected| (vec![format!("{undecided} prod")], vec![format!("{rejected} prod")]);
    let plain = saved(&table, b',');
    assert_eq!(read(&plain), at(2, 4));
    for separator in [b';', b'\t', b'|'] {
        assert_eq!(read(&saved(&table, separator)), at(2, 4));
    }
    for ending in ["\r\n", "\r"] {
        assert_eq!(read(&plain.replace('\n', ending)), at(2, 4));
    }
    assert_eq!(read(&plain.replace('\n', "\n\n")), at(3, 7));
    assert_eq!(
        read(&format!("Access review; Q4, payments\n,,,\n\n{plain},,\nSigned,Jane\n")),
        at(5, 7)
    );
    assert_eq!(read(&format!("{plain}{plain}")), at(2, 4));
    let legend = format!("Do not edit: cluster, row_id, level\n{}revoke;1\n", saved(&table, b';'));
    assert_eq!(read(&legend), at(3, 5));
    let shouted =
        plain.replace("revoke", " REVOKE ").replace("row_id", "Row ID").replace("read-", "READ-");
    assert_eq!(read(&shouted), at(2, 4));
    let moved = table.iter().enumerate().map(|(number, row)| {
        let note = if number == 0 { "notes" } else { "asked \"Bo\";\nno reply, yet" };
        [note.to_owned()].into_iter().chain(row.iter().rev().cloned()).collect()
    });
    assert_eq!(read(&saved(&moved.collect(), b';')), at(2, 4));
}

#[test]
fn whatever_is_ambiguous_is_refused_with_its_row() {
    let signed = sign(&usual(), Form::Long, "bo person cluster/prod");
    let set = |row: usize, name, value: &str| {
        let mut table = signed.clone();
        value.clone_into(&mut table[row - 1][column(&signed, name)]);
        table
    };
    let other_cluster = &signed[2][column(&signed, "cluster")];
    let mut misplaced = set(4, "decision", "");
    "Revoke".clone_into(&mut misplaced[3][column(&signed, "reviewer")]);
    let twice = [signed.clone(), vec![set(4, "decision", "keep").remove(3)]].concat();
    let mut shifted = signed.clone();
    shifted[3].insert(0, String::new());
    let unclosed = saved(&set(2, "reviewer", "QUOTE"), b';').replace("QUOTE", "\"Jane");
    let cases = [
        (set(4, "decision", "remove?"), "row 4 has the decision \"remove?\""),
        (set(4, "row_id", ""), "row 4 has no row_id"),
        (set(4, "row_id", "admin-0123456789ab-01234567"), "row 4 has a row_id that does not fit"),
        (set(4, "cluster", other_cluster), "row 4 has a row_id that does not fit"),
        (misplaced, "row 4 says revoke in another column"),
        (twice, "has the row_id of row 4, and another decision"),
        (shifted, "row 4 has no row_id"),
        (set(1, "reviewer", "Decision"), "row 1 has several decision columns"),
        (set(1, "decision", "verdict"), "row 1 has no decision column"),
        (set(1, "row_id", "id"), "no row has the heading row_id"),
    ];
    let cases = cases.map(|(table, problem)| (saved(&table, b','), problem));
    for (text, problem) in
        cases.into_iter().chain([(unclosed, "row 2 has a quote that is not closed")])
    {
        let error = SignedSheet::parse(&text).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn a_rejected_pipeline_remains_under_a_wider_or_narrower_pattern() {
    let trusting = |pattern| {
        fleet(&["ana"]).trusting(&role("Deploy"), &[subject(GITHUB, pattern)]).snapshot(&clusters())
    };
    let table = sign(&trusting("repo:acme/shop:*"), Form::Long, "github cluster/prod");
    for (pattern, expected) in [
        ("repo:acme/*", "remains"),
        ("repo:acme/shop:ref:refs/heads/main", "remains"),
        ("repo:acme/other:*", "gone"),
    ] {
        assert_eq!(outcome(&table, &trusting(pattern)), expected, "{pattern}");
    }
}

#[test]
fn a_rejected_caller_remains_if_its_role_is_opened_to_anyone_and_goes_with_the_entry() {
    let vendor = |caller| fleet(&["ana"]).trusting(&role("Vendor"), &[allow(caller)]);
    let mapped = |fleet: &Fleet| with_prod(fleet, |prod| prod.entry(Entry::admin(&role("Vendor"))));
    let named = vendor("arn:aws:iam::999999999999:role/support");
    let table = sign(&mapped(&named), Form::Long, "role/Vendor");
    assert_eq!(outcome(&table, &mapped(&vendor("*"))), "remains");
    assert_eq!(outcome(&table, &named.snapshot(&clusters())), "gone");
}

#[test]
fn a_rejected_creator_is_not_gone_because_it_has_not_signed_in() {
    let fleet = Fleet::new().create_principal(&user("first"), crate::testing::PRINCIPALS_CREATED);
    let cluster = || config_map("prod").logged_for(100);
    let creator = Row::new(&user("first"), "kubernetes-admin", &["system:masters"]);
    let seen = fleet.snapshot([&cluster().signed_in(creator, days_ago(2))]);
    let table = sign(&seen, Form::Long, "user/first");
    assert_eq!(outcome(&table, &fleet.snapshot([&cluster()])), "unverified");
}

#[test]
fn a_rejected_person_remains_under_a_new_name() {
    let table = sign(&usual(), Form::Long, "bo person cluster/prod");
    assert_eq!(outcome(&table, &with_bo_renamed()), "remains");
    assert!(compare(&saved(&table, b','), &with_bo_renamed()).differences.gained.is_empty());
}

#[test]
fn a_rejected_group_remains_while_its_members_have_its_access_without_approval() {
    let role = sso(HUB, "Dev");
    let with = |groups: &[(Option<&str>, &[&str])]| {
        let assign =
            |fleet: Fleet, (name, people): &(_, &[_])| fleet.assigning(&role, *name, people);
        groups.iter().fold(Fleet::new(), assign).snapshot([&cluster(HUB, "prod")])
    };
    let (devs, leads) = ((Some("devs"), &["ana", "bo"][..]), (Some("leads"), &["ana"][..]));
    let table = sign(&with(&[devs, leads]), Form::Short, "devs");
    for (after, expected) in [
        (with(&[(Some("devs"), &["ana"]), leads]), "remains"),
        (with(&[(Some("renamed"), &["ana", "bo"]), leads]), "remains"),
        (with(&[(None, &["bo"]), leads]), "remains"),
        (with(&[(Some("leads"), &["ana", "bo"])]), "remains"),
        (with(&[leads]), "gone"),
    ] {
        assert_eq!(outcome(&table, &after), expected);
    }
}

#[test]
fn a_short_row_says_which_of_its_clusters_give_which_rights() {
    let editing = |account, namespace| {
        Entry::standard(&role_in(account, "Deploy")).policy("AmazonEKSEditPolicy", &[namespace])
    };
    let with = |in_dev| {
        let [prod, dev] = clusters();
        fleet(&["ana"])
            .snapshot([&prod.entry(editing(HUB, "pay")), &dev.entry(editing(MEMBER, in_dev))])
    };
    let text = saved(&sign(&with("shop"), Form::Short, "nobody"), b',');
    assert!(text.contains("in pay [only in cluster prod]"), "{text}");
    assert!(compare(&text, &with("shop")).differences.changed.is_empty());
    let changed = compare(&text, &with("pay")).differences.changed;
    assert_eq!(described(&changed), ["GitHub repo:acme/shop:environment:prod write>write dev"]);
}

#[test]
fn a_short_row_tells_clusters_of_one_name_apart() {
    let with = |in_member| {
        let clusters = [(HUB, "pay"), (MEMBER, in_member)].map(|(account, namespace)| {
            let entry = Entry::standard(&role_in(account, "Deploy"));
            cluster(account, "prod").entry(entry.policy("AmazonEKSEditPolicy", &[namespace]))
        });
        fleet(&["ana"]).snapshot(&clusters)
    };
    let text = saved(&sign(&with("shop"), Form::Short, "nobody"), b',');
    assert!(compare(&text, &with("shop")).differences.changed.is_empty());
    let changed = compare(&text, &with("pay")).differences.changed;
    let accounts = changed.iter().flat_map(|it| &it.clusters).map(|arn| arn.account.to_string());
    assert_eq!(accounts.collect_vec(), [MEMBER]);
}

#[test]
fn many_rows_with_one_result_are_a_few_lines() {
    let people: Vec<_> = (10..40).map(|number| format!("dev{number}")).collect();
    let fleet = fleet(&people.iter().map(String::as_str).collect_vec()).snapshot(&clusters());
    let mut text = Vec::new();
    let comparison = compare(&saved(&sign(&fleet, Form::Long, "person"), b','), &fleet);
    comparison.write_text(Width::default(), &mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(text.contains("read in dev, prod (rows 2-61)") && text.lines().count() < 15, "{text}");
}

#[test]
fn the_copies_of_a_role_in_many_accounts_are_one_result() {
    let clusters = (10..40).map(|number| {
        let account = format!("5000000000{number}");
        let role = if number % 2 == 0 { "Even" } else { "Odd" };
        Cluster::healthy_in(&account, REGION, "prod", Mode::Api)
            .entry(Entry::viewer(&role_in(&account, role)))
    });
    let fleet = Fleet::new().snapshot(&clusters.collect_vec());
    let mut text = Vec::new();
    let comparison = compare(&saved(&sign(&fleet, Form::Long, "role/Even"), b','), &fleet);
    comparison.write_text(Width::default(), &mut text).unwrap();
    let text = String::from_utf8(text).unwrap().split_whitespace().join(" ");
    assert_eq!(text.matches(" read in ").count(), 1, "{text}");
    assert!(text.contains(" and 7 more) "), "{text}");
    assert!(write(&fleet, Form::Short).contains(",read,prod (15 clusters),"));
}
