//! Reads a policy, as IAM's JSON grammar defines it. That may be a role's trust policy, or a policy
//! that gives or limits permissions.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

/// This is several times IAM's quota for a policy. A limit is needed because comparing patterns
/// takes quadratic time.
const MAX_BYTES: usize = 32 << 10;

/// The text that is printed in place of an external ID.
pub(crate) const WITHHELD: &str = "(withheld)";

#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate part of the statement")]
pub(crate) struct Statement {
    pub is_allow: bool,
    /// Only a trust policy has principals.
    pub principals: Vec<PolicyPrincipal>,
    pub actions: Vec<String>,
    /// Whether `actions` is the statement's `NotAction`.
    pub is_not_action: bool,
    /// A trust policy has no resources.
    pub resources: Vec<String>,
    /// Whether `resources` is the statement's `NotResource`.
    pub is_not_resource: bool,
    pub conditions: Vec<Condition>,
    /// Whether the policy's version is one in which IAM fills in variables.
    pub has_variables: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum PolicyPrincipal {
    /// Holds `*`, an account, an ARN, or the ID of a deleted principal.
    Aws(String),
    Service(String),
    Federated(String),
}

/// One operator applied to one key. Clones share their parts, because each caller that a statement
/// admits holds the statement's conditions.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Condition(Arc<ConditionParts>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ConditionParts {
    /// The operator without its set prefix, `Not` and `IfExists`, such as `StringEquals`.
    pub operator: String,
    pub is_negated: bool,
    pub if_exists: bool,
    pub set_operator: Option<SetOperator>,
    pub key: String,
    pub values: Vec<String>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString,
)]
pub(crate) enum SetOperator {
    ForAllValues,
    ForAnyValue,
}

/// Why a policy is not understood. The text never quotes a value that could be an external ID.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct PolicyError(String);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Document {
    #[serde(default)]
    version: Value,
    statement: Value,
}

/// A statement as JSON. Unknown elements are refused, because they might narrow or widen the
/// statement.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct WrittenStatement {
    #[serde(default, rename = "Sid")]
    _sid: Value,
    effect: Effect,
    principal: Option<Value>,
    action: Option<Value>,
    not_action: Option<Value>,
    resource: Option<Value>,
    not_resource: Option<Value>,
    condition: Option<Value>,
}

#[derive(Deserialize, PartialEq)]
enum Effect {
    Allow,
    Deny,
}

#[derive(Clone, Copy)]
enum Kind {
    Trust,
    Permissions,
}

pub(crate) fn parse_trust(text: &str) -> Result<Vec<Statement>, PolicyError> {
    parse(text, Kind::Trust)
}

/// Lists the AWS services that a trust policy admits. Returns `None` if it names anyone else, or is
/// not understood.
pub(crate) fn trusted_services(trust_policy: &str) -> Option<Vec<String>> {
    let allows = parse_trust(trust_policy).ok()?.into_iter().filter(|it| it.is_allow);
    let service =
        |named| if let PolicyPrincipal::Service(name) = named { Some(name) } else { None };
    allows.flat_map(|statement| statement.principals).map(service).collect()
}

/// Compacts a policy, and withholds each external ID in it. A text that is not JSON is withheld
/// whole, since it could hold one anywhere.
pub(crate) fn without_external_ids(policy: &str) -> String {
    fn withhold(value: &mut Value, is_secret: bool) {
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| {
                withhold(value, key.to_lowercase().contains("externalid"));
            }),
            Value::Array(items) => items.iter_mut().for_each(|item| withhold(item, is_secret)),
            // These values say that any external ID will do, or that one must be there.
            Value::String(text) if ["*", "true", "false"].contains(&text.as_str()) => {}
            Value::String(_) | Value::Number(_) if is_secret => *value = WITHHELD.into(),
            _ => {}
        }
    }
    let Ok(mut document) = serde_json::from_str(policy) else { return WITHHELD.to_owned() };
    withhold(&mut document, false);
    document.to_string()
}

/// Reads an identity policy, a permissions boundary or an SCP.
pub(crate) fn parse_permissions(text: &str) -> Result<Vec<Statement>, PolicyError> {
    parse(text, Kind::Permissions)
}

fn parse(text: &str, kind: Kind) -> Result<Vec<Statement>, PolicyError> {
    if text.len() > MAX_BYTES {
        return Err(PolicyError(format!("it is longer than {MAX_BYTES} bytes")));
    }
    if text.is_empty() {
        return Err(PolicyError("its text is missing".to_owned()));
    }
    let invalid = |error: serde_json::Error| PolicyError(error.to_string());
    let Document { version, statement } = serde_json::from_str(text).map_err(|error| {
        if error.is_data() {
            PolicyError("it is not an object with one Statement".into())
        } else {
            invalid(error)
        }
    })?;
    let read = |written: &Value| {
        if !written.is_object() {
            return Err(PolicyError("a statement is not an object".into()));
        }
        WrittenStatement::deserialize(written).map_err(invalid)?.read(kind, version == "2012-10-17")
    };
    one_or_many(&statement).iter().map(read).collect()
}

impl WrittenStatement {
    fn read(self, kind: Kind, has_variables: bool) -> Result<Statement, PolicyError> {
        let (actions, is_not_action) = listed_or_not("Action", self.action, self.not_action)?;
        let has_resource = self.resource.is_some() || self.not_resource.is_some();
        let (principals, (resources, is_not_resource)) = match (kind, self.principal) {
            (Kind::Trust, Some(named)) if !has_resource => {
                (principals(&named)?, Default::default())
            }
            (Kind::Permissions, None) => {
                (Vec::new(), listed_or_not("Resource", self.resource, self.not_resource)?)
            }
            (Kind::Trust, _) => {
                return Err(PolicyError("a statement needs a Principal, and no Resource".into()));
            }
            (Kind::Permissions, _) => {
                return Err(PolicyError("a statement has a Principal".into()));
            }
        };
        Ok(Statement {
            is_allow: self.effect == Effect::Allow,
            principals,
            actions,
            is_not_action,
            resources,
            is_not_resource,
            conditions: self.condition.as_ref().map_or(Ok(Vec::new()), conditions)?,
            has_variables,
        })
    }
}

/// Returns the items of an element or of its `Not` form, and whether it was the `Not` form.
fn listed_or_not(
    element: &str,
    listed: Option<Value>,
    not: Option<Value>,
) -> Result<(Vec<String>, bool), PolicyError> {
    match (listed, not) {
        (Some(items), None) => Ok((texts(&items)?, false)),
        (None, Some(items)) => Ok((texts(&items)?, true)),
        _ => Err(PolicyError(format!("a statement needs one of {element} and Not{element}"))),
    }
}

fn conditions(written: &Value) -> Result<Vec<Condition>, PolicyError> {
    let by_operator = BTreeMap::<String, BTreeMap<String, Value>>::deserialize(written)
        .map_err(|_| PolicyError("a Condition does not list its keys under operators".into()))?;
    let mut conditions = Vec::new();
    for (operator, keys) in &by_operator {
        for (key, values) in keys {
            conditions.push(Condition::new(operator, key, texts(values)?));
        }
    }
    Ok(conditions)
}

fn principals(written: &Value) -> Result<Vec<PolicyPrincipal>, PolicyError> {
    let by_type = match written {
        Value::String(all) if all == "*" => return Ok(vec![PolicyPrincipal::Aws(all.clone())]),
        Value::Object(by_type) => by_type,
        _ => return Err(PolicyError("a Principal is neither \"*\" nor an object".into())),
    };
    let mut principals = Vec::new();
    for (kind, names) in by_type {
        let principal = match kind.as_str() {
            "AWS" => PolicyPrincipal::Aws,
            "Service" => PolicyPrincipal::Service,
            "Federated" => PolicyPrincipal::Federated,
            _ => return Err(PolicyError(format!("{kind:?} is no known type of principal"))),
        };
        principals.extend(texts(names)?.into_iter().map(principal));
    }
    Ok(principals)
}

pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Reads one string or a list of strings. IAM allows numbers and Booleans without quotes.
fn texts(value: &Value) -> Result<Vec<String>, PolicyError> {
    let text = |value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(PolicyError("a value is neither a string nor a list of strings".into())),
    };
    one_or_many(value).iter().map(text).collect()
}

impl Condition {
    pub(crate) fn new(written: &str, key: &str, values: Vec<String>) -> Self {
        let prefixed =
            written.split_once(':').and_then(|(set, rest)| Some((set.parse().ok()?, rest)));
        let (set_operator, operator) =
            prefixed.map_or((None, written), |(set, rest)| (Some(set), rest));
        let bare = operator.strip_suffix("IfExists");
        let operator = bare.unwrap_or(operator);
        Self(Arc::new(ConditionParts {
            operator: operator.replacen("Not", "", 1),
            is_negated: operator.contains("Not"),
            if_exists: bare.is_some(),
            set_operator,
            key: key.to_owned(),
            values,
        }))
    }

    /// Returns the parts for editing. Other clones of the condition do not change.
    pub(crate) fn parts_mut(&mut self) -> &mut ConditionParts {
        Arc::make_mut(&mut self.0)
    }
}

impl Deref for Condition {
    type Target = ConditionParts;

    fn deref(&self) -> &ConditionParts {
        &self.0
    }
}

/// Leaves out an external ID, which may be all that keeps strangers out of the role.
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.key)?;
        if let Some(set) = self.set_operator {
            write!(f, "{set}:")?;
        }
        let types = ["String", "Arn", "Numeric", "Date"];
        let kind =
            types.into_iter().find(|kind| self.operator.starts_with(kind)).unwrap_or_default();
        let test = self.operator.strip_prefix(kind).unwrap_or_default();
        let not = if self.is_negated { "Not" } else { "" };
        let if_exists = if self.if_exists { "IfExists" } else { "" };
        let is_boolean = |value: &String| value.to_lowercase().parse::<bool>().is_ok();
        let is_secret = self.key.to_lowercase().contains("externalid")
            && !(self.operator == "Null" && self.values.iter().all(is_boolean));
        let values = if is_secret { WITHHELD.to_owned() } else { self.values.join(" or ") };
        write!(f, "{kind}{not}{test}{if_exists} {values}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_value_reads_like_a_list_of_one() {
        let single = r#"{"Version": "2012-10-17", "Statement": {"Effect": "Allow", "Principal": "*",
            "Action": "sts:AssumeRole", "Condition": {"Bool": {"aws:SecureTransport": true}}}}"#;
        let listed = r#"{"Version": "2012-10-17", "Statement": [{"Sid": "", "Effect": "Allow",
            "Principal": {"AWS": ["*"]}, "Action": ["sts:AssumeRole"],
            "Condition": {"Bool": {"aws:SecureTransport": ["true"]}}}]}"#;
        assert_eq!(parse_trust(single).unwrap().len(), 1);
        assert_eq!(parse_trust(single), parse_trust(listed));
    }

    #[test]
    fn an_operator_prints_as_it_was_written() {
        for operator in [
            "StringEquals",
            "StringNotEqualsIgnoreCaseIfExists",
            "ForAllValues:ArnNotLike",
            "NotIpAddress",
            "Null",
            "ForSomeValues:Future",
        ] {
            let condition = Condition::new(operator, "key", vec!["a".into(), "b".into()]);
            assert_eq!(condition.to_string(), format!("key {operator} a or b"));
        }
    }

    #[test]
    fn an_external_id_is_not_printed() {
        let printed = |operator, key, value: &str| {
            Condition::new(operator, key, vec![value.into()]).to_string()
        };
        assert_eq!(
            printed("StringNotLike", "STS:externalID", "s3cret"),
            "STS:externalID StringNotLike (withheld)"
        );
        assert_eq!(printed("Null", "sts:ExternalId", "s3cret"), "sts:ExternalId Null (withheld)");
        assert_eq!(printed("Null", "sts:ExternalId", "false"), "sts:ExternalId Null false");
    }

    #[test]
    fn an_error_does_not_quote_an_external_id() {
        let with = |condition: &str| {
            let head = r#""Effect": "Allow", "Principal": "*", "Action": "*""#;
            format!(r#"{{"Statement": {{{head}, "Condition": {condition}}}}}"#)
        };
        let valid = with(r#"{"StringEquals": {"sts:ExternalId": "73313"}}"#);
        let quoted = Value::from(valid).to_string();
        for text in [
            with(r#"{"sts:ExternalId": "73313"}"#),
            with(r#"{"sts:ExternalId": 73313}"#),
            with(r#""sts:ExternalId=73313""#),
            format!(r#"{{"Statement": {quoted}}}"#),
            quoted,
        ] {
            let error = parse_trust(&text).unwrap_err().to_string();
            assert!(!error.contains("73313"), "{error}");
        }
    }

    #[test]
    fn what_is_not_understood_is_an_error_and_never_an_empty_policy() {
        let statement = |fields: &str| format!(r#"{{"Statement": [{{{fields}}}]}}"#);
        let allow = |rest: &str| statement(&format!(r#""Effect": "Allow", {rest}"#));
        for (text, cause) in [
            (String::new(), "missing"),
            ("{".to_owned(), "EOF"),
            ("{}".to_owned(), "Statement"),
            (statement(r#""Effect": "Audit", "Principal": "*", "Action": "*""#), "Audit"),
            (allow(r#""NotPrincipal": {"AWS": "1"}, "Action": "*""#), "NotPrincipal"),
            (allow(r#""Principal": {"Workload": "x"}, "Action": "*""#), "Workload"),
            (allow(r#""Principal": "root", "Action": "*""#), "Principal"),
            (allow(r#""Principal": "*""#), "Action"),
            (allow(r#""Principal": "*", "Action": [["*"]]"#), "list of strings"),
            (" ".repeat(MAX_BYTES + 1), "longer"),
        ] {
            let error = parse_trust(&text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
