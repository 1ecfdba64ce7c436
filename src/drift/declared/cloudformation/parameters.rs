//! Reads a stack's parameters, and works out the value that `Ref` gives for each.
//!
//! The formats are the JSON files that `aws cloudformation deploy --parameter-overrides` and
//! `create-stack --parameters` take, and the output of `describe-stacks`. A value may be a secret,
//! so no error quotes one.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::drift::declared::error::{DeclaredError, FileError, ParameterError};
use crate::drift::declared::fields::{is_true, scalar_text};
use crate::parse::text;

/// This type has no `Debug`, which would print the values.
pub(crate) struct Parameters {
    /// The file's path or URL.
    name: String,
    given: BTreeMap<String, Given>,
}

#[derive(PartialEq)]
struct Given {
    /// This is `None` for `UsePreviousValue`.
    value: Option<String>,
    /// The value in Systems Manager, which `describe-stacks` shows for an SSM parameter type.
    resolved: Option<String>,
}

impl Parameters {
    /// The parameters of `eks.yaml` are in `eks.parameters.json`.
    pub(crate) const SUFFIX: &str = ".parameters.json";

    pub(crate) fn parse(name: &str, bytes: &[u8]) -> Result<Self, DeclaredError> {
        match parse(bytes) {
            Ok(given) => Ok(Self { name: name.to_owned(), given }),
            Err(cause) => Err(DeclaredError { name: name.to_owned(), cause }),
        }
    }

    /// Whether the file may be a template that has parameters.
    pub(crate) fn may_apply_to(bytes: &[u8]) -> bool {
        text::decode(bytes).is_ok_and(|text| text.contains("Parameters") && text.contains("::"))
    }

    /// Returns the value of each of the template's parameters that is known and is not a secret.
    pub(super) fn values(&self, template: &Value) -> Result<BTreeMap<String, Value>, FileError> {
        let declared = &template["Parameters"];
        // `deploy` ignores such a key. It may be misspelt, and the default would then be mistaken
        // for the value.
        if let Some(key) = self.given.keys().find(|key| declared.get(key).is_none()) {
            return Err(ParameterError::NotInTemplate(self.name.clone(), key.clone()).into());
        }
        let mut values = BTreeMap::new();
        for (key, parameter) in declared.as_object().into_iter().flatten() {
            values.extend(self.value(key, parameter)?.map(|value| (key.clone(), value)));
        }
        Ok(values)
    }

    fn value(&self, key: &str, parameter: &Value) -> Result<Option<Value>, ParameterError> {
        let kind = parameter["Type"].as_str().unwrap_or_default();
        let is_from_ssm = kind.starts_with("AWS::SSM::Parameter::Value");
        let given = self.given.get(key);
        let text = match given {
            _ if is_true(&parameter["NoEcho"]) => None,
            // The value or the default is only the name of a parameter in Systems Manager.
            _ if is_from_ssm => given.and_then(|given| given.resolved.clone()),
            Some(given) => given.value.clone(),
            None => scalar_text(&parameter["Default"]),
        };
        let Some(text) = text else { return Ok(None) };
        let is_list = kind.contains("List");
        let items = if is_list { text.split(',').map(str::trim).collect() } else { vec![&*text] };
        let allowed = parameter["AllowedValues"].as_array();
        if let Some(allowed) = allowed.filter(|_| given.is_some() && !is_from_ssm) {
            let allowed: Vec<_> = allowed.iter().filter_map(scalar_text).collect();
            let is_allowed = |item: &str| allowed.iter().any(|one| one == item);
            if !is_allowed(&text) && !items.iter().all(|item| is_allowed(item)) {
                return Err(ParameterError::NotAllowed(self.name.clone(), key.to_owned()));
            }
        }
        Ok(Some(if is_list { items.into() } else { text.into() }))
    }
}

fn parse(bytes: &[u8]) -> Result<BTreeMap<String, Given>, FileError> {
    let text = text::decode_without_nul(bytes)?;
    if text.trim().is_empty() {
        return Err(FileError::Empty);
    }
    let root: Value = serde_json::from_str(&text)
        .map_err(|error| ParameterError::NotJson(error.line(), error.column()))?;
    let holder = match root["Stacks"].as_array().map(Vec::as_slice) {
        Some([stack]) => stack,
        Some(stacks) => return Err(ParameterError::NotOneStack(stacks.len()).into()),
        None => &root,
    };
    let items: Vec<_> = match holder.get("Parameters").or(root.is_array().then_some(&root)) {
        Some(Value::Array(items)) => items.iter().map(item).collect(),
        Some(Value::Object(fields)) => {
            fields.iter().map(|(key, value)| Some(plain(key, scalar_text(value)?))).collect()
        }
        _ => return Err(ParameterError::UnknownLayout.into()),
    };
    let mut given = BTreeMap::new();
    for (index, item) in items.into_iter().enumerate() {
        let (key, value) = item.ok_or(ParameterError::BadItem(index + 1))?;
        if given.get(&key).is_some_and(|earlier| *earlier != value) {
            return Err(ParameterError::Repeated(key).into());
        }
        given.insert(key, value);
    }
    Ok(given)
}

/// Reads `"Key=Value"`, or an object of the CloudFormation API's type `Parameter`.
fn item(item: &Value) -> Option<(String, Given)> {
    if let Value::String(pair) = item {
        return pair.split_once('=').map(|(key, value)| plain(key, value.to_owned()));
    }
    let is_previous = is_true(&item["UsePreviousValue"]);
    let value = if is_previous { None } else { Some(scalar_text(&item["ParameterValue"])?) };
    let resolved = scalar_text(&item["ResolvedValue"]);
    Some((item["ParameterKey"].as_str()?.to_owned(), Given { value, resolved }))
}

fn plain(key: &str, value: String) -> (String, Given) {
    (key.to_owned(), Given { value: Some(value), resolved: None })
}
