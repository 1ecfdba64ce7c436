//! Fills in the templates of the admission policy and its binding.

use itertools::Itertools;

use crate::access::{PrincipalPattern, Spelling};
use crate::drift::changes::ROLLBACK_MANAGER;
use crate::model::{Principal, Snapshot};
use crate::remediate::guardrails::principals::listed;

/// The annotation that names the node roles whose rows may be removed, and until when.
const ANNOTATION: &str = "eks-access-auditor/remove-node-roles";
/// Above either limit the policy only counts rows. The API server allows an expression a cost of
/// one million, and a policy ten million.
pub(super) const MAX_CHARACTERS: usize = 100_000;
pub(super) const MAX_NODE_ROWS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
pub(crate) enum Enforcement {
    Warn,
    Deny,
}

/// `emergency` holds the expressions of [`caller_patterns`].
pub(super) fn write(emergency: &[String], enforcement: Enforcement) -> String {
    let for_both_sides = |template: &str| {
        let sides = [("old", "oldObject"), ("new", "object")];
        let filled = sides
            .map(|(side, object)| template.replace("@SIDE@", side).replace("@OBJECT@", object));
        filled.concat()
    };
    let tests = emergency.iter().map(|it| format!("\n            arn.matches(r'(?i)^{it}$')"));
    let is_emergency =
        if emergency.is_empty() { " false".to_owned() } else { { tests }.join(" ||") };
    include_str!("policy.yaml")
        .replace("@READERS@\n", &for_both_sides(include_str!("reader.yaml")))
        .replace("@GRANTS@\n", &for_both_sides(include_str!("grants.yaml")))
        .replace("@ANNOTATION@", ANNOTATION)
        .replace("@ROLLBACK@", ROLLBACK_MANAGER)
        .replace("@MAX_CHARACTERS@", &MAX_CHARACTERS.to_string())
        .replace("@MAX_NODE_ROWS@", &MAX_NODE_ROWS.to_string())
        .replace("@ACTION@", enforcement.into())
        .replace(" @EMERGENCY@", &is_emergency)
}

/// Returns regular expressions for the `canonicalArn` of the callers that a pattern matches. That
/// ARN has no role path, so a pattern that depends on a path gives its matches in IAM by name.
pub(super) fn caller_patterns(pattern: &PrincipalPattern, fleet: &Snapshot) -> Vec<String> {
    let Spelling { partition, account, kind, path, name } = pattern.spelling();
    if path.is_some() {
        let members = listed(fleet, account, |arn| pattern.matches_arn(arn));
        let arns = members.iter().map(Principal::as_caller).map(|caller| caller.to_string());
        return arns.map(|arn| arn.chars().map(escaped).collect()).collect();
    }
    let [partition, account, name] = [partition, account, name].map(|field| {
        let translate = |character| match character {
            '*' => "[^:/]*".to_owned(),
            '?' => "[^:/]".to_owned(),
            other => escaped(other),
        };
        field.chars().map(translate).collect::<String>()
    });
    let any_path = if kind == "user" { "(.*/)?" } else { "" };
    vec![format!("arn:{partition}:iam::{account}:{kind}/{any_path}{name}")]
}

/// Writes a character so that it means only itself to RE2, CEL and YAML.
fn escaped(character: char) -> String {
    if character.is_ascii_alphanumeric() || ":/_-".contains(character) {
        character.to_string()
    } else {
        format!("\\x{{{:x}}}", u32::from(character))
    }
}
