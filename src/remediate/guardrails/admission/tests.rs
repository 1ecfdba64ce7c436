use serde_json::json;
use strum::VariantArray;

use super::{Enforcement, plan};
use crate::access::{Graph, NodeKind};
use crate::parse::yaml::documents;
use crate::remediate::guardrails::{Guardrail, Known};
use crate::testing::{Cluster, Fleet, PRINCIPALS_CREATED, Row, config_map, role, role_in, user};

fn policy(cluster: &Cluster, emergency_roles: &[String]) -> Guardrail {
    let fleet = Fleet::new().create_principal(&user("it's/@ACTION@/a.b"), PRINCIPALS_CREATED);
    let fleet = fleet.snapshot([cluster]);
    let config = &serde_json::from_value(json!({"emergency_roles": emergency_roles})).unwrap();
    let known = Known { graph: &Graph::new(&fleet), config, histories: None };
    plan(&fleet.clusters[0], Enforcement::Warn, known).unwrap()
}

#[test]
fn the_policy_knows_what_every_kind_of_node_needs() {
    let document = policy(&config_map("prod"), &[]).document;
    assert_eq!(documents(&document).unwrap().len(), 2);
    for kind in NodeKind::VARIANTS {
        let template = kind.username().trim_start_matches("system:node:").trim_matches(['{', '}']);
        assert!(document.contains(template), "{template}");
        assert!(kind.groups().iter().all(|group| document.contains(&format!("'{group}'"))));
    }
}

#[test]
fn an_emergency_role_stays_text() {
    let roles = [role_in("*", "a+b-*"), user("it's/*")];
    let document = policy(&config_map("prod"), &roles).document;
    assert!(document.contains(r"r'(?i)^arn:aws:iam::[^:/]*:role/a\x{2b}b-[^:/]*$'"));
    assert!(document.contains(r":user/it\x{27}s/\x{40}ACTION\x{40}/a\x{2e}b$'"));
}

#[test]
fn a_row_that_the_policy_cannot_read_is_never_called_protected() {
    let plain = Row::node(&role("Nodes")).yaml();
    let with =
        |text: &str| policy(&config_map("prod").aws_auth_key("kubectl", "mapRoles", text), &[]);
    assert!(with(&plain).summary.contains("It protects the rows of role/Nodes"));
    for (text, warning) in [
        (plain.replace("rolearn: ", "rolearn: &arn "), "may not protect role/Nodes"),
        (plain.replace("  username", "   username"), "has a mistake"),
        (plain.clone() + &Row::new(&role("Odd"), "a[b", &[]).yaml(), "a name with a bracket"),
        (format!("{plain}  rolearn: {}\n", role("Nodes")), "has a mistake"),
        (plain.repeat(201), "only checks that the number"),
        (plain.replace("role/", "role/eks/"), "node group workers"),
    ] {
        let Guardrail { summary, warnings, .. } = with(&text);
        assert!(!summary.contains("It protects"), "{text}");
        assert!(warnings.iter().any(|it| it.contains(warning)), "{text}\n{warnings:?}");
    }
}
