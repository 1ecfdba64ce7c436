//! Tests the list of mapped principals that collection uses.

use crate::access::{Access, Existence, mapped_principals};
use crate::model::Source;
use crate::testing::rbac::cluster_role_binding;
use crate::testing::{Entry, Fleet, MEMBER, Row, Subject, api, config_map, dual, role, role_in};

#[test]
fn collection_sees_the_same_principals_as_the_resolved_access() {
    let fleet = Fleet::new().delete_principal(&role("Gone"));
    let bound = role_in(MEMBER, "Bound");
    let with_account = config_map("account")
        .aws_auth_key("eksctl", "mapAccounts", &format!("- \"{MEMBER}\"\n"))
        .rbac(cluster_role_binding("bound", "view", Subject::User(&bound)));
    for cluster in [
        with_account,
        api("ignored-row").row(Row::admin(&role("Old"))),
        dual("both").row(Row::admin(&role("Gone"))).entry(Entry::viewer(&role("Dev"))),
        dual("no-entries").unread(Source::AccessEntries),
        dual("no-rows").unread(Source::AwsAuth),
    ] {
        let snapshot = fleet.snapshot([&cluster]);
        let access = Access::resolve(&snapshot.clusters[0], &snapshot).unwrap();
        let named = access.principals().map(|who| (who.principal.clone(), who.existence.clone()));
        let accounts = access.mapped_accounts().into_iter();
        let expected: Vec<_> =
            named.chain(accounts.map(|anyone| (anyone, Existence::Unknown))).collect();
        assert_eq!(mapped_principals(&snapshot.clusters[0], &snapshot), expected);
    }
}
