//! Holds one parsed policy, with its statements sorted by action.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use super::action::Action;
use crate::parse::iam_policy::{PolicyError, Statement, parse_permissions};

#[derive(Default)]
pub(super) struct Document {
    statements: Vec<Statement>,
    /// The positions of the statements that apply to each action.
    by_action: BTreeMap<Action, Vec<usize>>,
    /// Why the policy is not understood. It may then allow or deny anything.
    pub error: Option<PolicyError>,
    pub tests_principal_tags: bool,
    /// Whether the policy tests a resource's account, organization or tags.
    pub tests_resource: bool,
}

impl Document {
    pub(super) fn parse(text: &str) -> Self {
        let statements = match parse_permissions(text) {
            Ok(statements) => statements,
            Err(error) => return Self { error: Some(error), ..Self::default() },
        };
        let positions = |action: Action| {
            let name = action.to_string();
            (action, (0..statements.len()).filter(|at| statements[*at].applies_to(&name)).collect())
        };
        let mut by_action: BTreeMap<_, Vec<_>> = Action::iter().map(positions).collect();
        by_action.retain(|_, positions| !positions.is_empty());
        let lower = text.to_lowercase();
        Self {
            statements,
            by_action,
            error: None,
            tests_principal_tags: lower.contains("aws:principaltag/"),
            tests_resource: lower.contains("aws:resource") || lower.contains("iam:resourcetag/"),
        }
    }

    pub(super) fn statements(&self, action: Action) -> impl Iterator<Item = &Statement> {
        self.by_action.get(&action).into_iter().flatten().map(|at| &self.statements[*at])
    }

    pub(super) fn has_deny(&self) -> bool {
        self.statements.iter().any(|statement| !statement.is_allow)
    }

    /// Whether the policy allows the action on some resource, under some condition.
    pub(super) fn may_allow(&self, action: Action) -> bool {
        self.error.is_some() || self.statements(action).any(|statement| statement.is_allow)
    }
}
