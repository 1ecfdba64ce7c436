//! A sheet goes out, comes back signed, and is held against a later scan.

use super::*;

/// Marks the rows that name `rejected`, keeps those that name `Admin`, and saves the sheet as Excel
/// does in much of Europe.
fn sign(sheet: &str, rejected: &str) -> String {
    let mut signed = csv::WriterBuilder::new().delimiter(b';').from_writer(Vec::new());
    let rows = csv::ReaderBuilder::new().has_headers(false).from_reader(sheet.as_bytes());
    for row in rows.into_records().map(|row| row.expect("the sheet is CSV")) {
        let mut cells: Vec<_> = row.iter().collect();
        let decision = cells.len() - 3;
        if cells[0].ends_with(rejected) {
            cells[decision] = "Revoke";
        } else if cells[0].ends_with("Admin") {
            cells[decision] = "keep";
        }
        signed.write_record(cells).expect("memory takes anything");
    }
    let rows = String::from_utf8(signed.into_inner().expect("it is flushed")).expect("it was text");
    format!("\u{feff}Payments, fourth quarter\n\n{rows}").replace('\n', "\r\n")
}

#[test]
fn a_signed_sheet_fails_until_the_rejected_access_is_gone() {
    let fake = Fake::start();
    let team = |name| {
        Cluster::empty(name, Mode::Api).tag("team", "pay").entry(Entry::admin(&role("Admin")))
    };
    let prod = fake.add(team("prod").entry(editor("Vendor", "shop")).entry(editor("Ci", "shop")));
    fake.add(Cluster::healthy("lake", Mode::Api));
    fake.cli("scan --save-snapshot before.json").run();
    let forms = ["long", "short"];
    for (form, flag) in forms.into_iter().zip(["", "--short"]) {
        let sheet =
            fake.cli(&format!("who --snapshot before.json --sign-off --tag team=pay {flag}"));
        fake.write(&format!("{form}.csv"), sign(&sheet.run().exits(0).stdout, "Vendor"));
        (fake.cli(&format!("diff {form}.csv before.json")).run().exits(1))
            .prints("that remains\n  role/Vendor\n    write in prod (row 6, write-")
            .prints(")\n\nRows with no decision\n  role/Ci")
            .prints("No access is new.");
    }

    fake.edit(&prod, |cluster| cluster.without_entry(&role("Vendor")));
    fake.add(team("new"));
    scan(&fake, "");
    for form in forms {
        let diff =
            fake.cli(&format!("diff {form}.csv fleet.json")).json().exits(0).never_mentions("lake");
        assert_eq!(diff.list("rejected_removed")[0]["row"], 6);
        let [gained] = diff.list("gained") else { panic!("{diff}") };
        assert_eq!(gained["who"], "role/Admin");
    }
    fake.cli("diff long.csv fleet.json --cluster lake").run().exits(2).complains("none of");
    (fake.cli("diff before.json fleet.json --tag team=pay").run().exits(0))
        .prints("Gained\n  role/Admin\n    admin in new")
        .prints("Lost\n  role/Vendor\n    write in prod");

    fake.write("later.csv", sign(&who(&fake, "--sign-off").stdout, "Admin"));
    fake.cli("diff later.csv before.json").run().exits(2).complains("give a later snapshot");
    fake.write("vague.csv", fake.read("long.csv").replace("Revoke", "ask Sam"));
    fake.cli("diff vague.csv fleet.json").run().exits(2).complains("row 6 has the decision");
}

#[test]
fn a_sheet_of_admins_is_compared_with_the_admins() {
    let fake = Fake::start();
    fake.add(Cluster::healthy("prod", Mode::Api).entry(Entry::viewer(&role("Viewer"))));
    scan(&fake, "");
    fake.write("admins.csv", sign(&who(&fake, "--sign-off --admin").stdout, "nobody"));
    fake.cli("diff admins.csv fleet.json")
        .run()
        .exits(0)
        .prints("1 row: 1 kept. No access is new.");
}
