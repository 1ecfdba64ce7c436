//! Reads one statement of a trust policy as callers and the conditions on them.

use super::callers::{Callers, PRINCIPAL_ACCOUNT, PRINCIPAL_ARN, PRINCIPAL_ORG, PolicyContext};
use crate::access::iam::variable::{self, Variable};
use crate::model::{AccountId, Principal};
use crate::parse::iam_policy::{Condition, PolicyPrincipal, Statement};

/// Made-up condition keys, for a principal that is one session of a role. No request has these
/// keys, so their conditions are always shown as undecided.
const SESSION_NAME: &str = "the caller's session name";
const SESSION: &str = "the caller's session";

const RESOURCE_ACCOUNT: &str = "aws:ResourceAccount";
const RESOURCE_ORG: &str = "aws:ResourceOrgID";

/// Callers that a `Principal` element names.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Named<'a> {
    pub callers: Callers,
    /// The ARN of the session, if the element names only one session of a role.
    session: Option<&'a str>,
}

impl Named<'_> {
    /// Whether a role is named as a whole. Its permissions boundary then applies to it.
    pub(super) fn is_whole_role(&self) -> bool {
        let is_role =
            matches!(&self.callers, Callers::Iam { resource, .. } if resource.starts_with("role/"));
        is_role && self.session.is_none()
    }

    /// Returns a condition on the session name, if only one session is named.
    pub(super) fn session_name(&self) -> Option<Condition> {
        let name = self.session?.splitn(3, '/').nth(2).map(str::to_owned);
        Some(Condition::new("StringEquals", SESSION_NAME, Vec::from_iter(name)))
    }
}

pub(super) fn named_by<'a>(
    principal: &'a PolicyPrincipal,
    true_arn: &impl Fn(Principal) -> Principal,
) -> Vec<Named<'a>> {
    let oidc = |issuer: &str| Callers::Oidc { issuer: issuer.to_owned(), subject: "*".to_owned() };
    let saml = |provider: &str| Callers::Saml { provider: provider.to_owned() };
    let callers = match principal {
        PolicyPrincipal::Aws(all) if all == "*" => {
            vec![Callers::everyone_in(None), oidc(all), saml(all)]
        }
        PolicyPrincipal::Aws(arn) => {
            let id = arn.strip_suffix(":root").and_then(|head| head.rsplit(':').next());
            if let Ok(account) = id.unwrap_or(arn).parse::<AccountId>() {
                vec![Callers::everyone_in(Some(account))]
            } else if arn.contains(":assumed-role/") {
                let role = Principal::of_caller(arn).map(true_arn);
                let named = |role| Named { callers: Callers::from(&role), session: Some(arn) };
                return Vec::from_iter(role.map(named));
            } else {
                // IAM replaces the ARN of a deleted principal with its ID, which admits nobody.
                Vec::from_iter(arn.parse::<Principal>().ok().map(|named| Callers::from(&named)))
            }
        }
        PolicyPrincipal::Service(name) => vec![Callers::Service { name: name.clone() }],
        PolicyPrincipal::Federated(all) if all == "*" => vec![oidc(all), saml(all)],
        PolicyPrincipal::Federated(arn) if arn.contains(":saml-provider/") => vec![saml(arn)],
        PolicyPrincipal::Federated(arn) => {
            vec![oidc(arn.split_once(":oidc-provider/").map_or(arn, |(_, issuer)| issuer))]
        }
    };
    callers.into_iter().map(|callers| Named { callers, session: None }).collect()
}

/// Lists the services that a statement for the principal `*` picks out by their name.
pub(super) fn services_of(statement: &Statement) -> impl Iterator<Item = Named<'static>> {
    let is_for_all = statement.principals.contains(&PolicyPrincipal::Aws("*".to_owned()));
    let on_name = statement.conditions.iter().filter(move |condition| {
        is_for_all && condition.key.to_lowercase().starts_with("aws:principalservicename")
    });
    let names = on_name.filter_map(Condition::patterns).flatten();
    names.map(|name| Named { callers: Callers::Service { name: name.into() }, session: None })
}

/// Returns the actions for assuming a role that the statement applies to.
pub(super) fn actions_of(statement: &Statement) -> Vec<&'static str> {
    Callers::ACTIONS.into_iter().filter(|action| statement.applies_to(action)).collect()
}

/// Returns statements whose trustees are the callers that may bring session tags.
pub(super) fn for_tagging(mut statements: Vec<Statement>) -> Vec<Statement> {
    statements.retain(|statement| statement.applies_to("sts:TagSession"));
    for statement in &mut statements {
        (statement.actions, statement.is_not_action) = (vec!["*".to_owned()], false);
    }
    statements
}

/// Returns the statement's conditions, with `${aws:ResourceAccount}` and `${aws:ResourceOrgID}`
/// replaced by the role's own account and organization.
pub(super) fn conditions_of(statement: &Statement, context: PolicyContext<'_>) -> Vec<Condition> {
    let account = context.role.account.to_string();
    let organization = context.organization_of(context.role.account);
    let own = |variable: Variable<'_>| {
        let account = variable.is(RESOURCE_ACCOUNT).then_some(account.as_str());
        account.or(organization.filter(|_| variable.is(RESOURCE_ORG)))
    };
    let mut conditions = statement.conditions.clone();
    for condition in &mut conditions {
        // A policy may compare the role's key with the caller's variable. Swap the two sides, so
        // that the key is always the caller's.
        for (of_role, of_caller) in
            [(RESOURCE_ACCOUNT, PRINCIPAL_ACCOUNT), (RESOURCE_ORG, PRINCIPAL_ORG)]
        {
            // With a default, the variable also matches for a caller that lacks the key.
            let variable = format!("${{{of_caller}}}");
            if condition.has_key(of_role)
                && matches!(&condition.values[..], [value] if value.eq_ignore_ascii_case(&variable))
            {
                let parts = condition.parts_mut();
                (parts.key, parts.values) = (of_caller.to_owned(), vec![format!("${{{of_role}}}")]);
                (parts.if_exists, parts.set_operator) = (false, None);
            }
        }
        if condition.values.iter().any(|value| variable::has_variable(value)) {
            for value in &mut condition.parts_mut().values {
                *value = variable::replace(value, own).into_owned();
            }
        }
    }
    conditions
}

/// A Deny statement, as lists of conditions. Each list denies a caller that meets all of it.
pub(super) struct Deny {
    actions: Vec<&'static str>,
    is_for_everyone: bool,
    /// The services and identity providers that the statement names.
    others: Vec<Callers>,
    conditions: Vec<Condition>,
    /// One list each for the accounts, the principals and the sessions that the statement names.
    /// Being one of them is one more condition in the list.
    for_iam: Vec<Vec<Condition>>,
}

impl Deny {
    pub(super) fn new(
        statement: &Statement,
        context: PolicyContext<'_>,
        true_arn: &impl Fn(Principal) -> Principal,
    ) -> Self {
        let [mut accounts, mut arns, mut roles, mut sessions] = [const { Vec::new() }; 4];
        let mut others = Vec::new();
        let mut is_for_everyone = false;
        let named = statement.principals.iter().flat_map(|principal| named_by(principal, true_arn));
        for Named { callers, session } in named {
            let arn = callers.arn(&context.role.partition);
            match (&callers, session) {
                (_, Some(session)) => {
                    roles.extend(arn);
                    sessions.push(session.to_owned());
                }
                (Callers::Iam { account: None, .. }, _) => is_for_everyone = true,
                (Callers::Iam { account: Some(id), resource }, _) if resource == "*" => {
                    accounts.push(id.to_string());
                }
                (Callers::Iam { .. }, _) => arns.extend(arn),
                _ => others.push(callers),
            }
        }
        let conditions = conditions_of(statement, context);
        let equals = |key, values| Condition::new("StringEquals", key, values);
        let for_iam = [
            vec![equals(PRINCIPAL_ACCOUNT, accounts)],
            vec![equals(PRINCIPAL_ARN, arns)],
            vec![equals(PRINCIPAL_ARN, roles), equals(SESSION, sessions)],
        ];
        let for_iam = for_iam.into_iter().filter(|who| !who[0].values.is_empty());
        let for_iam = for_iam.map(|who| [conditions.clone(), who].concat()).collect();
        Self { actions: actions_of(statement), is_for_everyone, others, conditions, for_iam }
    }

    /// Returns the lists of conditions under which some of the callers are denied.
    pub(super) fn denials(&self, callers: &Callers) -> &[Vec<Condition>] {
        let for_all = std::slice::from_ref(&self.conditions);
        match callers {
            _ if !self.actions.contains(&callers.action()) => &[],
            _ if self.is_for_everyone => for_all,
            Callers::Iam { .. } => &self.for_iam,
            _ if self.others.iter().any(|denied| denied.covers(callers)) => for_all,
            _ => &[],
        }
    }
}
