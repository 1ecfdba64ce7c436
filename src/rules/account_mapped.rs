//! Reports each account that `mapAccounts` lets sign in.

use super::{Family, FindingBuilder, Kind, Rule, RuleContext};
use crate::access::Identity;
use crate::model::{AccountId, Consequence, ControlArea, Severity, Source};
use crate::parse::aws_auth::DataKey;

inventory::submit!(RULE);

const RULE: Rule = Rule {
    id: "account-mapped",
    family: Family::AwsAuth,
    kind: Kind::Fault,
    severity: Severity::Medium,
    consequence: Consequence::Edit,
    controls: &[ControlArea::LeastPrivilege],
    title: "A whole account can sign in",
    finds: "`mapAccounts` lists an account. The finding is high if RBAC lets every signed-in \
        caller be admin or become admin.",
    why: "Every role and user in that account, present or future, can sign in and gets whatever \
        RBAC gives to all authenticated users or to its ARN. Access entries cannot map a whole \
        account, so the mapping blocks the move to `API` mode.",
    fix: "Map the principals that need access one by one, then remove the account.",
    needs: &[Source::AwsAuth],
    uses: &[Source::Rbac],
    uses_service_accounts: false,
    check,
};

fn check(cx: &RuleContext<'_>) -> Vec<FindingBuilder> {
    let Some(aws_auth) = cx.access.live_aws_auth().filter(|it| !it.accounts.is_empty()) else {
        return Vec::new();
    };
    // Every account gets the same, which is what RBAC gives to all who sign in.
    let mut accounts = cx.analysis.rows().iter().filter(|row| row.visit.is_none());
    let Some(anyone) = accounts.find(|row| matches!(row.identity, Identity::Account(_))) else {
        return Vec::new();
    };
    let escalation = &anyone.escalation;
    let is_open = escalation.is_certain();
    let route = escalation.route().filter(|_| is_open);
    let reach = if is_open { "sign in and become admin" } else { "sign in" };
    let rows = aws_auth.accounts.iter().filter(|row| row.account.parse::<AccountId>().is_ok());
    let findings = rows.map(|row| {
        let text = format!("mapAccounts lists {}", row.account);
        FindingBuilder::new(
            format!("Every role and user of account {} can {reach}", row.account),
            "Map the principals that need access one by one, then take the account out of mapAccounts.",
        )
        .tag(&row.account)
        .severity_if(is_open, Severity::High)
        .consequence_if(is_open, Consequence::Admin)
        .relying_on(route)
        .evidence([cx.quoter.quote(DataKey::Accounts.as_str(), row.span, None, text)])
    });
    findings.collect()
}
