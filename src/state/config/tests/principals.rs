//! Which principals a mute and `trusted_writers` match. A wider match would silence alerts.

use super::{finding, mutes, overrides, refusal};
use crate::model::Labels;
use crate::state::config::Overrides;
use crate::testing::principal;

/// Lets the tables write `@` for the start of an ARN in the usual account.
fn expand(text: &str) -> String {
    text.strip_prefix('@')
        .map_or(text.to_owned(), |rest| format!("arn:aws:iam::111111111111:{rest}"))
}

fn is_muted(pattern: &str, principal: Option<&str>) -> bool {
    let finding = finding(None, principal.map(expand).as_deref());
    mutes(&format!("principal: '{}'", expand(pattern)), &finding, &Labels::default())
}

/// A pattern that both settings accept, a principal, and whether they match.
const ARN_PATTERNS: &[(&str, &str, bool)] = &[
    ("@role/deploy", "@role/deploy", true),
    ("@role/deploy", "@role/deploy2", false),
    ("@role/deploy", "@role/my-deploy", false),
    ("@role/deploy", "@user/deploy", false),
    ("@role/deploy", "@role/deploy/other", false),
    // Letter case does not count.
    ("@role/Deploy", "@role/dEPLOY", true),
    ("ARN:AWS:IAM::111111111111:ROLE/DEP*", "@role/Deploy", true),
    // The partition and the account count.
    ("@role/deploy", "arn:aws:iam::222222222222:role/deploy", false),
    ("@role/deploy", "arn:aws-cn:iam::111111111111:role/deploy", false),
    ("arn:aws:iam::*:role/deploy", "arn:aws:iam::222222222222:role/deploy", true),
    ("arn:aws:iam::*:role/deploy", "arn:aws-cn:iam::111111111111:role/deploy", false),
    ("arn:*:iam::*:role/deploy", "arn:aws-cn:iam::111111111111:role/deploy", true),
    ("arn:aws:iam::1111*:role/deploy", "arn:aws:iam::222222222222:role/deploy", false),
    // An exact ARN of a role matches whatever the path on either side.
    ("@role/deploy", "@role/ci/deploy", true),
    ("@role/ci/deploy", "@role/deploy", true),
    ("@role/ci/deploy", "@role/other/deploy", true),
    ("@role/*/deploy", "@role/deploy", true),
    // With a wildcard in the account or the name, a path in the pattern must be there.
    ("arn:aws:iam::*:role/deploy", "@role/ci/deploy", true),
    ("arn:aws:iam::*:role/ci/deploy", "@role/ci/deploy", true),
    ("arn:aws:iam::*:role/ci/deploy", "@role/deploy", false),
    ("arn:aws:iam::*:role/ci/deploy", "@role/other/deploy", false),
    ("@role/ci/*", "@role/ci/team/deploy", true),
    ("@role/ci/*", "@role/deploy", false),
    ("@role/dep*", "@role/ci/deploy", true),
    ("@role/dep*", "@role/department/admin", false),
    ("@role/deplo?", "@role/deploy", true),
    ("@role/deplo?", "@role/deplo", false),
    // A path in the pattern of a user always counts.
    ("@user/ci/bot", "@user/CI/Bot", true),
    ("@user/bot", "@user/ci/bot", true),
    ("@user/ci/bot", "@user/bot", false),
    ("arn:aws:iam::*:user/bot", "@user/ci/bot", true),
    ("@user/*/bot", "@user/ci/bot", true),
    ("@user/*/bot", "@user/bot", false),
    // The account's `*` does not reach into a path that holds a colon.
    ("arn:aws:iam::*:role/deploy", "@user/x:role/deploy", false),
    ("arn:aws:iam::*:role/deploy-*", "@role/x:role/deploy-a/evil", false),
    ("@role/deploy", "@user/x:role/deploy", false),
];

#[test]
fn mutes_and_trusted_writers_match_an_arn_alike() {
    for &(pattern, arn, expected) in ARN_PATTERNS {
        assert_eq!(is_muted(pattern, Some(arn)), expected, "mute {pattern} on {arn}");
        let config = overrides(&format!("trusted_writers: ['{}']", expand(pattern)));
        assert_eq!(
            config.trusted_writers.has(&principal(&expand(arn))),
            expected,
            "trust {pattern} on {arn}"
        );
    }
}

#[test]
fn a_mute_also_names_what_is_not_a_role_or_user() {
    let session = "arn:aws:sts::111111111111:assumed-role/deploy/ann";
    let sso = "@role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Ops_1a";
    for (pattern, principal, expected) in [
        ("deploy", Some("@role/deploy"), false),
        ("role/deploy", Some("@role/deploy"), false),
        ("Ops", Some(sso), false),
        ("*deploy", Some("@role/deploy"), true),
        ("*SSO_Ops_*", Some(sso), true),
        ("*iam*", Some("@role/deploy"), false),
        ("*deploy*", Some("@role/deploy/evil"), false),
        ("a*", Some("@role/admin"), false),
        ("system:anonymous", Some("system:anonymous"), true),
        ("corp:*", Some("corp:ann"), true),
        ("*@example.com", Some("corp:ann@example.com"), true),
        ("@*", Some("@*"), true),
        ("@role/deploy", Some("@*"), false),
        ("*", Some("@root"), true),
        ("@root", Some("@root"), true),
        ("@root", Some("@role/deploy"), false),
        ("*", None, false),
        // A session is not its role.
        (session, Some("@role/deploy"), false),
        ("@role/deploy", Some(session), false),
        // A row of aws-auth may hold any text, and its finding quotes that text.
        (session, Some(session), true),
        ("*:assumed-role/DEPLOY/*", Some(session), true),
        ("arn:aws:sts::*:assumed-role/deploy/*", Some(session), true),
        ("arn:aws:iam::1111:role/deploy", Some("arn:aws:iam::1111:role/deploy"), true),
        ("arn:aws:sts::111111111111:role/deploy", Some("@role/deploy"), false),
        ("deploy", Some("Deploy"), true),
        ("@role/ci/admin_*", Some("@role/ci/Admin_*"), true),
        ("@role/admin_*", Some("@role/ci/Admin_*"), true),
    ] {
        assert_eq!(is_muted(pattern, principal), expected, "{pattern} on {principal:?}");
    }
}

#[test]
fn a_mute_refuses_a_shortened_arn_and_shows_the_whole_one() {
    for (pattern, advice) in [
        ("*:role/Ops_*", "write arn:*:iam::*:role/Ops_*"),
        ("*role/deploy", "write arn:*:iam::*:role/deploy"),
        ("*/deploy", "write arn:*:iam::*:*/deploy"),
        ("*:111111111111:*", "write arn:*:iam::111111111111:*"),
        ("arn:aws:iam::*", "write arn:aws:iam::*:*"),
        ("@*deploy", "must end in role/NAME"),
    ] {
        let mute = format!("mutes: [{{principal: '{}', reason: a, owner: b}}]", expand(pattern));
        let error = refusal::<Overrides>(&mute);
        assert!(error.contains(advice), "{error}");
    }
}

#[test]
fn trusted_writers_refuses_what_names_no_role_or_user() {
    for (pattern, problem) in [
        ("deploy", "is not the ARN of a role or user"),
        ("*", "is not the ARN of a role or user"),
        ("*:role/deploy", "is not the ARN of a role or user"),
        ("@root", "is not the ARN of a role or user"),
        ("@*", "is not the ARN of a role or user"),
        ("arn:aws:iam::1111:role/deploy", "has no valid account"),
        ("arn:aws:sts::111111111111:assumed-role/deploy/*", "names a session"),
        ("@role/*", "matches every role or user"),
        ("@user/*/*", "matches every role or user"),
        ("@role/?*", "matches every role or user"),
        ("@role/", "must end in role/NAME"),
    ] {
        let yaml = format!("trusted_writers: ['{}']", expand(pattern));
        let error = refusal::<Overrides>(&yaml);
        let expected = format!("in trusted_writers, {:?} {problem}", expand(pattern));
        assert!(error.starts_with(&expected), "{error}");
    }
}

#[test]
fn an_empty_list_of_trusted_writers_trusts_nobody() {
    let config = overrides("trusted_writers: []");
    assert!(
        config.trusted_writers.is_empty()
            && !config.trusted_writers.has(&principal(&expand("@role/deploy")))
    );
}
