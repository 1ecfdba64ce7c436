//! Evaluates intrinsic functions and conditions, as far as the template and its parameters decide
//! them. Every other value becomes a placeholder, `${...}`.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use crate::drift::declared::fields::{field, has_placeholder, scalar_text};
use crate::model::AccountId;

const PARTITION: &str = "${AWS::Partition}";
const ACCOUNT: &str = "${AWS::AccountId}";

/// Evaluation is limited, because references may form a cycle or double the text at each step.
const MAX_DEPTH: usize = 100;
const MAX_BYTES: usize = 32 << 20;
const BYTES_PER_VALUE: usize = 32;

pub(super) struct Template<'a> {
    root: &'a Value,
    /// The parameters whose values are known. A default alone does not make one known, because a
    /// deployment may override it.
    parameters: BTreeMap<String, Value>,
    depth: Cell<usize>,
    bytes: Cell<usize>,
}

impl<'a> Template<'a> {
    pub(super) fn new(root: &'a Value, parameters: BTreeMap<String, Value>) -> Self {
        Self { root, parameters, depth: Cell::new(0), bytes: Cell::new(0) }
    }

    /// Evaluates an expression. The stack's partition and account become `aws` and `000000000000`.
    pub(super) fn resolve(&self, expression: &Value) -> Value {
        let text = self.evaluate(expression).to_string();
        let text = text.replace(PARTITION, "aws").replace(ACCOUNT, &AccountId::NONE.to_string());
        serde_json::from_str(&text).unwrap_or_else(|_| placeholder(expression))
    }

    /// Whether the resource is created. Returns `None` if that depends on the deployment.
    pub(super) fn creates(&self, resource: &Value) -> Option<bool> {
        resource.get("Condition").map_or(Some(true), |name| self.condition(name))
    }

    fn condition(&self, name: &Value) -> Option<bool> {
        self.evaluate(self.root["Conditions"].get(name.as_str()?)?).as_bool()
    }

    fn evaluate(&self, expression: &Value) -> Value {
        let depth = self.depth.get();
        self.depth.set(depth + 1);
        let is_within_limits = depth < MAX_DEPTH && self.spend(BYTES_PER_VALUE).is_some();
        let value = is_within_limits.then(|| self.try_evaluate(expression)).flatten();
        self.depth.set(depth);
        value.unwrap_or_else(|| {
            if self.spend(0).is_some() { placeholder(expression) } else { "${}".into() }
        })
    }

    /// Counts bytes toward [`MAX_BYTES`], and returns `None` once the limit is passed.
    fn spend(&self, bytes: usize) -> Option<()> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        (self.bytes.get() <= MAX_BYTES).then_some(())
    }

    fn try_evaluate(&self, expression: &Value) -> Option<Value> {
        Some(match expression {
            // A dynamic reference, such as one to Secrets Manager, becomes a placeholder.
            Value::String(text) => {
                self.spend(text.len())?;
                text.replace("{{resolve:", "${resolve:").into()
            }
            Value::Array(items) => items
                .iter()
                .map(|item| self.evaluate(item))
                .filter(|value| !value.is_null())
                .collect(),
            Value::Object(fields) if fields.contains_key("Fn::Transform") => return None,
            Value::Object(fields) => {
                if let Some((key, argument)) = fields.iter().next().filter(|_| fields.len() == 1)
                    && let Some(name) = function_name(key)
                {
                    return self.call(name, argument);
                }
                fields.iter().map(|(key, value)| (key.clone(), self.evaluate(value))).collect()
            }
            other => other.clone(),
        })
    }

    fn call(&self, function: &str, argument: &Value) -> Option<Value> {
        let text = |index: usize| scalar_text(&self.evaluate(&argument[index]));
        let literal = |index| text(index).filter(|text| !text.contains("${"));
        let list = |index: usize| match self.evaluate(&argument[index]) {
            Value::Array(items) => Some(items),
            _ => None,
        };
        Some(match function {
            "Ref" => self.reference(argument.as_str()?),
            "GetAtt" => match argument {
                Value::String(path) => self.reference(path),
                _ => self.reference(&format!("{}.{}", text(0)?, text(1)?)),
            },
            "Sub" if argument.is_array() => self.substitute(&argument[0], &argument[1])?.into(),
            "Sub" => self.substitute(argument, &Value::Null)?.into(),
            "Join" => {
                let parts: Vec<_> = list(1)?.iter().map(scalar_text).collect::<Option<_>>()?;
                let separator = text(0)?;
                self.spend(separator.len().saturating_mul(parts.len()))?;
                parts.join(&separator).into()
            }
            "Split" => {
                let separator = literal(0).filter(|separator| !separator.is_empty())?;
                let whole = literal(1)?;
                self.spend(whole.matches(&separator).count() * BYTES_PER_VALUE)?;
                whole.split(&separator).collect()
            }
            "Select" => list(1)?.into_iter().nth(literal(0)?.parse().ok()?)?,
            "FindInMap" => {
                let map = self.root["Mappings"].get(literal(0)?)?;
                self.evaluate(map.get(literal(1)?)?.get(literal(2)?)?)
            }
            "If" => match self.condition(&argument[0]) {
                Some(holds) => self.evaluate(&argument[if holds { 1 } else { 2 }]),
                None => Some(self.evaluate(&argument[1])).filter(|value| {
                    !has_placeholder(value) && *value == self.evaluate(&argument[2])
                })?,
            },
            "Condition" => self.condition(argument)?.into(),
            "Equals" => (literal(0)? == literal(1)?).into(),
            "Not" => (!self.evaluate(&argument[0]).as_bool()?).into(),
            "And" | "Or" => {
                let decisive = Value::Bool(function == "Or");
                let operands = self.evaluate(argument);
                let operands = operands.as_array()?;
                if operands.contains(&decisive) {
                    return Some(decisive);
                }
                operands.iter().all(Value::is_boolean).then_some((function == "And").into())?
            }
            _ => return None,
        })
    }

    fn substitute(&self, pattern: &Value, variables: &Value) -> Option<String> {
        let pattern = pattern.as_str()?;
        self.spend(pattern.len())?;
        let mut parts = pattern.split("${");
        let mut result = parts.next()?.to_owned();
        for part in parts {
            let (name, rest) = part.split_once('}')?;
            let reference = json!({"Ref": name.trim()});
            result += &scalar_text(&self.evaluate(variables.get(name).unwrap_or(&reference)))?;
            result += rest;
        }
        Some(result.replace("{{resolve:", "${resolve:"))
    }

    /// `path` is a name for `Ref`, or `Name.Attribute`.
    fn reference(&self, path: &str) -> Value {
        match path {
            "AWS::NoValue" => Value::Null,
            "AWS::Partition" => PARTITION.into(),
            "AWS::AccountId" => ACCOUNT.into(),
            _ => match self.parameters.get(path) {
                Some(value) => self.evaluate(value),
                None => self.attribute(path).map_or_else(|| placeholder(&path.into()), Into::into),
            },
        }
    }

    /// Returns the name or ARN of a role or user, or the name of a cluster. Returns `None` for
    /// anything else, and for a name that CloudFormation generates.
    fn attribute(&self, path: &str) -> Option<String> {
        let (id, attribute) = path.split_once('.').unwrap_or((path, ""));
        let resource = self.root["Resources"].get(id)?;
        let properties = &resource["Properties"];
        let property = |name| scalar_text(&self.evaluate(&properties[name]));
        let (kind, name) = match (resource["Type"].as_str()?, attribute) {
            ("AWS::IAM::Role", _) => ("role", property("RoleName")?),
            ("AWS::IAM::User", _) => ("user", property("UserName")?),
            (_, "") => {
                return scalar_text(&self.evaluate(field(cluster_settings(resource)?, "name")));
            }
            _ => return None,
        };
        let path = property("Path").unwrap_or_else(|| "/".to_owned());
        match attribute {
            "" => Some(name),
            "Arn" => Some(format!("arn:{PARTITION}:iam::{ACCOUNT}:{kind}{path}{name}")),
            _ => None,
        }
    }
}

/// If the resource is a cluster, returns the object that holds its name and `accessConfig`.
pub(super) fn cluster_settings(resource: &Value) -> Option<&Value> {
    match resource["Type"].as_str()? {
        "AWS::EKS::Cluster" => Some(&resource["Properties"]),
        "Custom::AWSCDK-EKS-Cluster" => Some(&resource["Properties"]["Config"]),
        _ => None,
    }
}

/// Returns the function that a key calls, such as `Sub` for `Fn::Sub` or `!Sub`.
fn function_name(key: &str) -> Option<&str> {
    let bare = matches!(key, "Ref" | "Condition").then_some(key);
    bare.or_else(|| key.strip_prefix("Fn::")).or_else(|| key.strip_prefix('!'))
}

/// Equal expressions get the same placeholder. It needs no escaping, so it can be joined into JSON.
fn placeholder(expression: &Value) -> Value {
    let mut hasher = DefaultHasher::new();
    expression.hash(&mut hasher);
    format!("${{{}}}", hasher.finish()).into()
}
