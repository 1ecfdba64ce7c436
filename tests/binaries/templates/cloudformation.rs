//! As much of CloudFormation as it takes to read our templates with given parameters.

use std::collections::{BTreeMap, BTreeSet};

use libyaml_safer::{Document, NodeData, Parser};
use serde_json::{Map, Value, json};

use crate::support::REGION;
use crate::support::docs::repo_file;

pub(super) struct Stack {
    pub template: Value,
    /// Parameters, pseudo parameters, and stand-ins for what resources return.
    values: BTreeMap<String, String>,
}

/// Scalars stay strings, and `!Sub x` becomes `{"!Sub": "x"}`.
fn to_json(document: &Document, index: i32) -> Value {
    let node = document.get_node(index).expect("a node");
    let value = match &node.data {
        NodeData::Scalar { value, .. } => json!(value),
        NodeData::Sequence { items, .. } => {
            items.iter().map(|item| to_json(document, *item)).collect()
        }
        NodeData::Mapping { pairs, .. } => (pairs.iter())
            .map(|pair| (text(&to_json(document, pair.key)), to_json(document, pair.value)))
            .collect(),
        NodeData::NoNode => Value::Null,
    };
    match node.tag.as_deref().filter(|tag| tag.starts_with('!')) {
        Some(function) => json!({ function: value }),
        None => value,
    }
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}")).to_owned()
}

/// A list, or one value standing for a list.
pub(super) fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Stack {
    pub(super) fn new(path: &str, account: &str, given: &[(&str, &str)]) -> Self {
        let yaml = repo_file(path);
        let (mut parser, mut bytes) = (Parser::new(), yaml.as_bytes());
        parser.set_input_string(&mut bytes);
        let template = to_json(&Document::load(&mut parser).expect("YAML"), 1);
        // A value for a name that the template lacks would leave an option off, and so untested.
        for (name, _) in given {
            let id = name.split_once('.').map_or(*name, |(resource, _)| resource);
            let is_in = |section: &str| template[section].get(id).is_some();
            assert!(is_in("Parameters") || is_in("Resources"), "{path} has no {id}");
        }
        let parameters = template["Parameters"].as_object().expect("parameters").iter();
        let mut values: BTreeMap<_, _> = parameters
            .filter_map(|(name, p)| Some((name.clone(), p["Default"].as_str()?.to_owned())))
            .collect();
        let pseudo =
            [("AWS::Partition", "aws"), ("AWS::Region", REGION), ("AWS::AccountId", account)];
        values.extend(
            pseudo
                .iter()
                .chain(given)
                .map(|(name, value)| ((*name).to_owned(), (*value).to_owned())),
        );
        Self { template, values }
    }

    /// The value at a JSON pointer, with every function worked out.
    pub(super) fn get(&self, pointer: &str) -> Value {
        self.evaluate(self.template.pointer(pointer).unwrap_or_else(|| panic!("no {pointer}")))
    }

    /// `AWS::NoValue` is null, and is left out of whatever holds it.
    pub(super) fn evaluate(&self, value: &Value) -> Value {
        match value {
            Value::Array(items) => {
                items.iter().map(|item| self.evaluate(item)).filter(|v| !v.is_null()).collect()
            }
            Value::Object(members) => match members.iter().next() {
                Some((name, argument)) if name.starts_with('!') => self.call(name, argument),
                _ => {
                    let members =
                        members.iter().map(|(key, value)| (key.clone(), self.evaluate(value)));
                    Value::Object(
                        members.filter(|(_, value)| !value.is_null()).collect::<Map<_, _>>(),
                    )
                }
            },
            scalar => scalar.clone(),
        }
    }

    /// Each resource whose condition holds, with the names that it depends on directly.
    pub(super) fn dependencies(&self) -> BTreeMap<String, BTreeSet<String>> {
        let resources = self.template["Resources"].as_object().expect("resources");
        let mut graph = BTreeMap::new();
        for (id, resource) in resources {
            if resource.get("Condition").is_some_and(|name| !self.holds(name)) {
                continue;
            }
            let mut names = self.references(resource);
            names.retain(|name| resources.contains_key(name));
            names.extend(resource.get("DependsOn").into_iter().flat_map(each).map(text));
            graph.insert(id.clone(), names);
            // SAM makes a separate resource of this property.
            if resource["Properties"].get("EventInvokeConfig").is_some() {
                graph.insert(format!("{id}EventInvokeConfig"), BTreeSet::from([id.clone()]));
            }
        }
        graph
    }

    fn holds(&self, condition: &Value) -> bool {
        self.get(&format!("/Conditions/{}", text(condition))) == true
    }

    /// The names in every `!Ref`, `!GetAtt` and `!Sub`, except in the unused branch of an `!If`.
    fn references(&self, value: &Value) -> BTreeSet<String> {
        let id = |name: &str| name.split(['.', '}']).next().unwrap_or_default().to_owned();
        if let Some(choice) = value.get("!If") {
            return self.references(&choice[if self.holds(&choice[0]) { 1 } else { 2 }]);
        }
        let mut names: BTreeSet<String> = match value {
            Value::Array(items) => items.iter().flat_map(|item| self.references(item)).collect(),
            Value::Object(members) => {
                members.values().flat_map(|member| self.references(member)).collect()
            }
            _ => BTreeSet::new(),
        };
        if let Some(name) = value.get("!Ref").or_else(|| value.get("!GetAtt")) {
            names.insert(id(&text(name)));
        }
        if let Some(argument) = value.get("!Sub") {
            names.extend(text(&each(argument)[0]).split("${").skip(1).map(id));
        }
        names
    }

    fn call(&self, function: &str, argument: &Value) -> Value {
        let nth = |index: usize| self.evaluate(&each(argument)[index]);
        let condition = |name: &Value| self.get(&format!("/Conditions/{}", text(name)));
        let conditions = || each(argument).iter().map(|item| self.evaluate(item) == true);
        match function {
            "!Ref" if argument == "AWS::NoValue" => Value::Null,
            "!Ref" | "!GetAtt" => {
                json!(self.values.get(&text(argument)).unwrap_or_else(|| panic!("give {argument}")))
            }
            "!Condition" => condition(argument),
            "!If" => nth(if condition(&argument[0]) == true { 1 } else { 2 }),
            "!Equals" => json!(nth(0) == nth(1)),
            "!Not" => json!(nth(0) == false),
            "!And" => json!(conditions().all(|holds| holds)),
            "!Or" => json!(conditions().any(|holds| holds)),
            "!Split" => text(&nth(1)).split(&text(&nth(0))).collect(),
            "!Join" => {
                json!(each(&nth(1)).iter().map(text).collect::<Vec<_>>().join(&text(&nth(0))))
            }
            "!Sub" => {
                let own = argument.get(1).map(|own| self.evaluate(own)).unwrap_or_default();
                let own = own
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, value)| (name.clone(), text(value)));
                let fill = |text: String, (name, value): (String, String)| {
                    text.replace(&format!("${{{name}}}"), &value)
                };
                let filled = own.chain(self.values.clone()).fold(text(&nth(0)), fill);
                assert!(!filled.contains("${"), "give a value for {filled}");
                json!(filled)
            }
            _ => panic!("{function} is not implemented"),
        }
    }
}
