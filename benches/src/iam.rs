//! The identity policies of a lived-in account, and the SCPs above it.

use serde_json::Value;

use crate::support::policies::{Policies, ROOT, Scp, forbid, permit};
use crate::support::trust::{self, Statement};
use crate::support::{World, role_in};

const ROLES: usize = 300;
const CUSTOMER_POLICIES: usize = 50;
const AWS_POLICIES: usize = 20;
const SCPS: usize = 10;

/// Adds 300 roles, each with an inline policy, one of the account's 50 and one of AWS's 20. One
/// role is an administrator, and one a power user. Three of the 50 policies bear on access, so 18
/// roles have one that does. Every tenth role trusts its account, as does each cluster's admin.
pub(crate) fn furnish(world: &mut World, account: &str) {
    world.trust(&role_in(account, "Admin"), &[trust::allow(account)]);
    for number in 0..ROLES {
        let role = role_in(account, &format!("workload-{number}"));
        let (own, of_aws) = (number % CUSTOMER_POLICIES, number % AWS_POLICIES);
        let base = match number {
            0 => Policies::administrator(),
            10 => Policies::power_user(),
            _ => Policies::default(),
        };
        let policies = base
            .inline("own", &unrelated(number))
            .managed(&format!("arn:aws:iam::aws:policy/Service{of_aws}"), &unrelated(of_aws))
            .managed(&format!("arn:aws:iam::{account}:policy/team-{own}"), &customer(account, own))
            .tagged("team", &format!("team-{own}"));
        world.permit(&role, policies);
        if number.is_multiple_of(10) {
            world.trust(&role, &[trust::allow(account)]);
        }
    }
}

fn customer(account: &str, number: usize) -> Vec<Value> {
    let related = match number {
        1 => Some(permit("sts:AssumeRole", &role_in(account, "workload-*"))),
        2 => Some(permit("eks:*", &format!("arn:aws:eks:*:{account}:cluster/dev"))),
        3 => Some(permit("iam:CreateRole iam:PassRole", &role_in(account, "apps/*"))),
        _ => None,
    };
    unrelated(number).into_iter().chain(related).collect()
}

fn unrelated(number: usize) -> Vec<Value> {
    vec![
        permit("s3:GetObject s3:PutObject s3:ListBucket", &format!("arn:aws:s3:::data-{number}/*")),
        permit("logs:CreateLogStream logs:PutLogEvents", "arn:aws:logs:*:*:log-group:/apps/*"),
        permit("eks:DescribeCluster kms:Decrypt sqs:ReceiveMessage sqs:DeleteMessage", "*"),
    ]
}

/// Full access everywhere, and guardrails on the root that each protect one role.
pub(crate) fn scps() -> Vec<Scp> {
    let guardrail = |number| {
        let protected = format!("arn:aws:iam::*:role/protected-{number}");
        let exempt = "arn:aws:iam::*:role/Admin";
        let deny = forbid("iam:*", &protected).when("ArnNotLike", "aws:PrincipalArn", exempt);
        Scp::on(ROOT, &format!("guardrail-{number}"), &[deny])
    };
    [Scp::full_access()].into_iter().chain((1..SCPS).map(guardrail)).collect()
}
