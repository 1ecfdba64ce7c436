//! Statements of trust policies.

use serde_json::{Value, json};

pub(crate) const ORGANIZATION: &str = "o-fake123456";
pub(crate) const GITHUB: &str = "token.actions.githubusercontent.com";

pub(crate) fn policy(statements: &[Value]) -> String {
    json!({"Version": "2012-10-17", "Statement": statements}).to_string()
}

/// For `*`, an account or an ARN.
pub(crate) fn allow(principal: &str) -> Value {
    json!({"Effect": "Allow", "Principal": {"AWS": principal}, "Action": "sts:AssumeRole"})
}

pub(crate) fn deny(principal: &str) -> Value {
    json!({"Effect": "Deny", "Principal": {"AWS": principal}, "Action": "sts:*"})
}

pub(crate) fn service(name: &str) -> Value {
    json!({"Effect": "Allow", "Principal": {"Service": name}, "Action": ["sts:AssumeRole", "sts:TagSession"]})
}

/// For EKS Pod Identity.
pub(crate) fn pods() -> Value {
    service("pods.eks.amazonaws.com")
}

/// With no condition.
pub(crate) fn issuer(issuer: &str) -> Value {
    let provider = format!("arn:aws:iam::111111111111:oidc-provider/{issuer}");
    json!({"Effect": "Allow", "Principal": {"Federated": provider}, "Action": "sts:AssumeRoleWithWebIdentity"})
}

pub(crate) fn subject(issuer_name: &str, pattern: &str) -> Value {
    issuer(issuer_name).when("StringLike", &format!("{issuer_name}:sub"), pattern)
}

pub(crate) trait Statement {
    fn when(self, operator: &str, key: &str, values: impl Into<Value>) -> Self;
}

impl Statement for Value {
    fn when(mut self, operator: &str, key: &str, values: impl Into<Value>) -> Self {
        self["Condition"][operator][key] = values.into();
        self
    }
}
