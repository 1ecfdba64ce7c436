//! Property tests of reading and writing aws-auth.

use std::collections::BTreeMap;

use itertools::Itertools;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::loaded;
use crate::parse::aws_auth::{AwsAuth, DataKey, Row, Span, manifest, render_manifest, render_rows};

/// Generates text from the pieces that mean something to YAML or to the reader.
fn noise() -> impl Strategy<Value = String> {
    const PIECES: &str = "- § §  §\n§\n  §\r\n§\t§: §:§,§[§]§{§}§{{§\"§'§\\§|§>§|+2§#§?§&a §*a§<<: §!§!!int §\
        %§---§...§\u{feff}§\u{85}§\u{2028}§\u{a0}§é§0§~§no§a§rolearn: §groups: §data: §mapRoles: §${";
    let piece = select(PIECES.split('§').collect::<Vec<_>>()).prop_map(str::to_owned);
    vec(prop_oneof![9 => piece, 1 => any::<char>().prop_map(String::from)], 0..16)
        .prop_map(|pieces| pieces.concat())
}

type Item = Vec<(&'static str, Vec<&'static str>)>;

/// Generates valid and invalid items. A field with one value is a scalar, and any other field is a
/// list.
fn items() -> impl Strategy<Value = Vec<Item>> {
    let name = select(&["rolearn", "roleARN", "username", "groups", "group"][..]);
    let value = select(&["arn:a", "arn:b", "system:masters", "off", "12", "null", "'a, b'"][..]);
    let item = btree_map(name, vec(value, 0..3), 1..5).prop_map(Vec::from_iter);
    vec(item, 1..4)
}

fn flow_value(values: &[&str]) -> String {
    if let [value] = values { (*value).to_owned() } else { format!("[{}]", values.join(", ")) }
}

fn flow(items: &[Item]) -> String {
    let field = |(name, values): &(&str, Vec<&str>)| format!("\"{name}\": {}", flow_value(values));
    let item = |item: &Item| format!("{{{}}}", item.iter().map(field).join(", "));
    format!("[{}]", items.iter().map(item).join(", "))
}

/// Writes the items in block style, with the fields in the opposite order to [`flow`].
fn block(items: &[Item], indent: usize, line_end: &str) -> String {
    let mut lines = Vec::new();
    for item in items {
        lines.push("-".to_owned());
        for (name, values) in item.iter().rev() {
            if values.len() < 2 {
                lines.push(format!("  {name}: {}", flow_value(values)));
            } else {
                lines.push(format!("  {name}:"));
                lines.extend(values.iter().map(|value| format!("  {:indent$}- {value}", "")));
            }
        }
    }
    lines.iter().map(|line| format!("{:indent$}{line}", "")).join(line_end)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1_000)
    })]

    #[test]
    fn no_text_panics_and_every_problem_lies_within_it(text in noise()) {
        for key in DataKey::ALL {
            for problem in AwsAuth::parse_key(key.as_str(), &text).unwrap_or_default().problems {
                let line = text.split('\n').nth(problem.span.line - 1).unwrap();
                prop_assert!(problem.span.column <= line.chars().count() + 1);
            }
        }
        for file in [format!("mapRoles: {text}"), text] {
            for manifest in manifest::read(&file).unwrap_or_default() {
                let start = manifest.locate("mapRoles", Span::START);
                prop_assert!(start.line <= file.split('\n').count());
            }
        }
    }

    #[test]
    fn layout_never_changes_the_result(
        items in items(),
        indent in 0..4_usize,
        line_end in select(&["\n", "\r\n", "  \n\n", " # note\n"][..]),
        start in select(&["", "---\n", "\u{feff}", "# note\n\n"][..]),
    ) {
        let result = |text: &str| {
            let auth = AwsAuth::parse_key("mapRoles", text).unwrap();
            let problems = auth.problems.iter();
            let problems = problems.map(|found| (found.loss, found.arn.clone(), found.tag.clone()));
            (loaded(&auth), problems.collect::<Vec<_>>())
        };
        let block = format!("{start}{}", block(&items, indent, line_end));
        prop_assert_eq!(result(&block), result(&flow(&items)));
    }

    #[test]
    fn rendered_rows_load_as_they_were(
        fields in vec((noise(), noise(), vec(noise(), 0..3)), 0..3),
    ) {
        let fields: Vec<_> = fields.into_iter().filter(|(arn, ..)| !arn.is_empty()).collect();
        let row = |(arn, username, groups)| {
            Row { key: DataKey::Users, arn, username, groups, span: Span::START, lines: 1..=1 }
        };
        let rows: Vec<_> = fields.iter().cloned().map(row).collect();
        let text = render_rows(DataKey::Users, &rows);
        let users = AwsAuth::parse_key("mapUsers", &text).unwrap().users.into_iter();
        let read: Vec<_> = users.map(|row| (row.arn, row.username, row.groups)).collect();
        prop_assert_eq!(read, fields);
    }

    #[test]
    fn a_rendered_manifest_holds_its_data_exactly(
        data in btree_map(noise(), prop_oneof![noise(), "[ \na#]{0,8}"], 0..3),
    ) {
        let file = render_manifest(&data);
        prop_assert!(!file.contains(|c: char| c.is_control() && c != '\n'));
        let read: BTreeMap<_, _> = manifest::read(&file).unwrap().remove(0).config_map.data;
        prop_assert_eq!(read, data);
    }
}
