//! Works out whom one trust policy admits: the principals of its Allow statements, without those
//! that a condition or a Deny rules out.

use itertools::Itertools;
use wildmatch::WildMatch;

use super::callers::{Callers, PRINCIPAL_ACCOUNT, PRINCIPAL_ARN, PRINCIPAL_ORG, PolicyContext};
use super::condition::KeyValue;
use crate::access::permissions::{Decision, all};
use crate::model::{AccountId, Principal};
use crate::parse::trust_policy::{Condition, PolicyPrincipal, Statement};

/// Callers that a trust policy admits, if the conditions that could not be decided hold.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Trustee {
    pub callers: Callers,
    /// The undecided conditions, all of which must hold.
    pub(super) requires: Vec<Condition>,
    /// The undecided Deny statements. Each applies if all of its conditions hold.
    pub(super) unless: Vec<Vec<Condition>>,
    /// Whether the caller also needs permission from the policies in its own account.
    pub is_delegated: bool,
}

/// A made-up condition key, for a principal that is one session of a role. No request has this key,
/// so the condition is always shown as undecided.
const SESSION_NAME: &str = "the caller's session name";

/// Returns the trustees of a policy. `true_arn` adds a role's path, which a session's ARN lacks.
pub(super) fn trustees(
    statements: &[Statement],
    context: PolicyContext<'_>,
    true_arn: &impl Fn(Principal) -> Principal,
) -> Vec<Trustee> {
    let mut found = Vec::new();
    for allow in statements.iter().filter(|statement| statement.is_allow) {
        for principal in &allow.principals {
            for (callers, session) in named_by(principal, true_arn) {
                if !applies_to(allow, &callers) {
                    continue;
                }
                let denies = statements
                    .iter()
                    .filter(|statement| !statement.is_allow && applies_to(statement, &callers));
                let is_whole_account = matches!(
                    &callers,
                    Callers::Iam { account: Some(_), resource } if resource == "*"
                );
                let trustee = Trustee {
                    requires: conditions_of(allow, context).chain(session).collect(),
                    unless: denies
                        .flat_map(|deny| denials(deny, &callers, context, true_arn))
                        .collect(),
                    is_delegated: is_whole_account,
                    callers,
                };
                for trustee in trustee.narrowed(context) {
                    if !found.contains(&trustee) {
                        found.push(trustee);
                    }
                }
            }
        }
    }
    found
}

/// Returns the callers that a `Principal` element names. A single session of a role comes with a
/// condition on the session name.
fn named_by(
    principal: &PolicyPrincipal,
    true_arn: &impl Fn(Principal) -> Principal,
) -> Vec<(Callers, Option<Condition>)> {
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
            } else if let Some((_, session)) = arn.split_once(":assumed-role/") {
                let name = session.split_once('/').map(|(_, name)| name.to_owned());
                let session = Condition::new("StringEquals", SESSION_NAME, Vec::from_iter(name));
                let role = Principal::of_caller(arn).map(true_arn);
                return Vec::from_iter(role.map(|role| (Callers::from(&role), Some(session))));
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
    callers.into_iter().map(|callers| (callers, None)).collect()
}

fn applies_to(statement: &Statement, callers: &Callers) -> bool {
    let matches =
        |action: &String| WildMatch::new_case_insensitive(action).matches(callers.action());
    statement.actions.iter().any(matches) != statement.is_not_action
}

/// Returns the statement's conditions, with `${aws:ResourceAccount}` and `${aws:ResourceOrgID}`
/// replaced by the role's own account and organization.
fn conditions_of(
    statement: &Statement,
    context: PolicyContext<'_>,
) -> impl Iterator<Item = Condition> {
    statement.conditions.iter().cloned().map(move |mut condition| {
        // A policy may compare the role's key with the caller's variable. Swap the two sides, so
        // that the key is always the caller's.
        for (of_role, of_caller) in
            [("aws:ResourceAccount", PRINCIPAL_ACCOUNT), ("aws:ResourceOrgID", PRINCIPAL_ORG)]
        {
            if condition.has_key(of_role) && condition.values == [format!("${{{of_caller}}}")] {
                let key = of_caller.to_owned();
                let values = vec![format!("${{{of_role}}}")];
                condition =
                    Condition { key, values, if_exists: false, set_operator: None, ..condition };
            }
        }
        let own = context
            .organization
            .filter(|organization| organization.members.contains(&context.role.account));
        for value in condition.values.iter_mut().filter(|value| value.contains("${")) {
            *value = value.replace("${aws:ResourceAccount}", &context.role.account.to_string());
            if let Some(id) = own.and_then(|organization| organization.id.as_ref()) {
                *value = value.replace("${aws:ResourceOrgID}", id);
            }
        }
        condition
    })
}

/// Converts a Deny into one list of conditions for each of its principals that may be among
/// `callers`. Being that principal becomes one more condition in the list.
fn denials(
    deny: &Statement,
    callers: &Callers,
    context: PolicyContext<'_>,
    true_arn: &impl Fn(Principal) -> Principal,
) -> Vec<Vec<Condition>> {
    let equals = |key, value| Condition::new("StringEquals", key, vec![value]);
    let mut denials = Vec::new();
    for principal in &deny.principals {
        let is_everyone = *principal == PolicyPrincipal::Aws("*".to_owned());
        for (denied, session) in named_by(principal, true_arn) {
            let who = match (&denied, callers) {
                _ if is_everyone || denied.covers(callers) => None,
                (Callers::Iam { account: Some(id), resource }, Callers::Iam { .. })
                    if resource == "*" =>
                {
                    Some(equals(PRINCIPAL_ACCOUNT, id.to_string()))
                }
                (Callers::Iam { .. }, Callers::Iam { .. }) => {
                    denied.arn(&context.role.partition).map(|arn| equals(PRINCIPAL_ARN, arn))
                }
                _ => continue,
            };
            denials.push(conditions_of(deny, context).chain(who).chain(session).collect());
        }
    }
    denials.dedup();
    denials
}

impl Trustee {
    /// Splits the trustee by its conditions on who the caller is, and drops the conditions that
    /// this decides.
    fn narrowed(self, context: PolicyContext<'_>) -> Vec<Self> {
        let Some(mut whole) = self.decided(context) else { return Vec::new() };
        // "Deny unless the caller is X" admits the same callers as "allow if it is X".
        for denial in std::mem::take(&mut whole.unless) {
            match denial.first().filter(|_| denial.len() == 1).and_then(Condition::without_negation)
            {
                Some(condition) => whole.requires.push(condition),
                None => whole.unless.push(denial),
            }
        }
        let mut subsets = vec![whole.callers.clone()];
        for condition in &whole.requires {
            let narrow = |callers: Callers| {
                callers.narrowed_by(condition, &context.role.partition).unwrap_or(vec![callers])
            };
            let before = std::mem::take(&mut subsets);
            for callers in before.into_iter().flat_map(narrow) {
                if !subsets.contains(&callers) {
                    subsets.push(callers);
                }
            }
        }
        subsets.into_iter().filter_map(|callers| whole.limited_to(callers, context)).collect()
    }

    /// Narrows the trustee to some of its callers. Returns `None` if it does not admit them.
    pub(super) fn limited_to(&self, callers: Callers, context: PolicyContext<'_>) -> Option<Self> {
        if !self.callers.covers(&callers) {
            return None;
        }
        let own = Some(context.role.account);
        let is_foreign = matches!(callers, Callers::Iam { account, .. } if account != own);
        Self { callers, is_delegated: self.delegates_to_account() || is_foreign, ..self.clone() }
            .decided(context)
    }

    /// Whether every caller needs permission from its own account. That is not so for the principal
    /// `*`, where callers in the role's own account need none.
    pub(crate) fn delegates_to_account(&self) -> bool {
        self.is_delegated && !matches!(self.callers, Callers::Iam { account: None, .. })
    }

    /// Drops the conditions that can be decided. Returns `None` if they keep the callers out.
    fn decided(self, context: PolicyContext<'_>) -> Option<Self> {
        self.decided_by(|callers, condition| callers.value_of(condition, context))
    }

    /// Like [`Self::decided`], but `value_of` says what each condition's key holds.
    pub(super) fn decided_by(
        mut self,
        value_of: impl Fn(&Callers, &Condition) -> KeyValue,
    ) -> Option<Self> {
        let decide = |condition: &Condition| condition.decide(&value_of(&self.callers, condition));
        let holds = |conditions: &Vec<Condition>| all(conditions.iter().map(decide));
        if holds(&self.requires) == Decision::No
            || self.unless.iter().any(|denial| holds(denial) == Decision::Yes)
        {
            return None;
        }
        self.unless.retain(|denial| holds(denial) == Decision::Unknown);
        for conditions in self.unless.iter_mut().chain([&mut self.requires]) {
            conditions.retain(|condition| decide(condition) == Decision::Unknown);
        }
        Some(self)
    }

    /// Whether this trustee admits every caller that `other` does. When in doubt, the answer is no.
    ///
    /// Trusting an account does not cover naming one of its roles, because a named role may need no
    /// permission of its own.
    pub(super) fn covers(&self, other: &Self, context: PolicyContext<'_>) -> bool {
        self.limited_to(other.callers.clone(), context).is_some_and(|own| {
            (other.is_delegated || !own.is_delegated)
                && own
                    .requires
                    .iter()
                    .all(|own| other.requires.iter().any(|theirs| theirs.implies(own)))
                && own.unless.iter().all(|denial| other.unless.contains(denial))
        })
    }

    /// Returns the role or user, if the trustee is exactly one.
    pub(crate) fn principal(&self, partition: &str) -> Option<Principal> {
        self.callers.arn(partition).filter(|arn| super::pattern::is_exact(arn))?.parse().ok()
    }

    /// Describes what must still hold for the callers to get in: the undecided conditions and, for
    /// a named caller, its own policies, which are not read.
    pub(crate) fn undecided(&self) -> Vec<String> {
        let own = match &self.callers {
            Callers::Iam { account: Some(account), resource }
                if self.is_delegated && resource != "*" =>
            {
                Some(format!("if its policies in account {account} allow it"))
            }
            _ => None,
        };
        self.conditions().into_iter().chain(own).collect()
    }

    /// Describes each condition that could not be decided.
    pub(crate) fn conditions(&self) -> Vec<String> {
        let unless = |denial: &Vec<Condition>| format!("unless {}", denial.iter().join(" and "));
        let requires = self.requires.iter().map(|condition| format!("if {condition}"));
        requires.chain(self.unless.iter().map(unless)).collect()
    }

    /// Whether the callers certainly get in. A condition on the audience is no obstacle, because a
    /// pipeline or pod can ask for any audience.
    pub(crate) fn is_certain(&self) -> bool {
        let is_audience =
            |condition| self.callers.claim(condition).is_some_and(|claim| claim == "aud");
        !self.is_delegated && self.unless.is_empty() && self.requires.iter().all(is_audience)
    }

    /// Returns the organization IDs or paths that the caller must be in one of, if a condition
    /// requires that.
    pub(in crate::access) fn organizations(&self) -> Option<Vec<&str>> {
        let is_about_organization = |condition: &&Condition| {
            condition.has_key(PRINCIPAL_ORG) || condition.has_key("aws:PrincipalOrgPaths")
        };
        let mut limits = self
            .requires
            .iter()
            .filter(is_about_organization)
            .filter(|condition| self.rejects_absent(condition));
        limits.find_map(|condition| {
            let values = condition.values.iter().map(String::as_str);
            let is_one =
                |value: &str| value.split('/').next().is_some_and(super::pattern::is_exact);
            (!condition.is_negated && condition.operator != "Null" && values.clone().all(is_one))
                .then(|| values.collect())
        })
    }

    /// Whether a request without the condition's key is refused, either by this condition or by
    /// another on the same key, such as `Null`.
    pub(super) fn rejects_absent(&self, condition: &Condition) -> bool {
        self.requires
            .iter()
            .any(|required| required.has_key(&condition.key) && !required.holds_if_absent())
    }
}
