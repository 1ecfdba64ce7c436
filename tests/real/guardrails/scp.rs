//! The printed SCP, judged by an evaluator that shares no code with ours.

use serde_json::{Value, json};

use crate::support::iam_simulate::{are_allowed, named, simulation};
use crate::support::policies::{Policies, permit};
use crate::support::trust::service;
use crate::support::{Cluster, Fake, MEMBER, Mode, REGION};

const CONFIG: &str = "
trusted_writers:
  - arn:aws:iam::*:role/deployer
  - arn:aws:iam::*:role/terraform-*
  - arn:aws:iam::*:user/bot
emergency_roles: ['arn:aws:iam::*:role/awsreservedsso_breakglass_*']
";
const SSO: &str = "role/aws-reserved/sso.amazonaws.com/eu-west-1";
const BACKUP: &str = "role/service-role/AWSBackupDefaultServiceRole";
const BACKUP_POLICY: &str =
    "arn:aws:iam::aws:policy/service-role/AWSBackupServiceRolePolicyForBackup";

fn arn(resource: &str) -> String {
    format!("arn:aws:iam::{MEMBER}:{resource}")
}

/// A request by a caller whose own policies allow everything.
fn request(scp: &Value, caller: &str, action: &str, resource: &str, mut keys: Value) -> Value {
    let everything = json!({"Version": "2012-10-17", "Statement": [permit("*", "*")]});
    let policies = [everything, scp.clone()];
    let mut asked = simulation(&arn(caller), action, (resource, MEMBER), &policies[..1]);
    keys["aws:PrincipalArn"] = json!(arn(caller));
    asked["request"]["contextVariables"] = keys;
    asked["serviceControlPolicies"] =
        json!([{"orgIdentifier": MEMBER, "policies": named(&policies)}]);
    asked
}

#[test]
#[ignore = "needs iam-simulate"]
fn the_scp_stops_everyone_but_the_exempt_and_aws() {
    let fake = Fake::start();
    let cluster = fake.add(Cluster::healthy_in(MEMBER, REGION, "prod", Mode::Dual)).arn();
    let break_glass = format!("{SSO}/AWSReservedSSO_BreakGlass_0123456789abcdef");
    let exempt = ["role/ci/Deployer", "role/terraform-prod", "user/staff/bot", &break_glass];
    let developer = format!("{SSO}/AWSReservedSSO_Developer_0123456789abcdef");
    let others = ["role/Dev", "role/terraform-x/evil", "role/deployer2", "user/ann", &developer];
    for who in exempt.iter().chain(&others) {
        fake.world().permit(&arn(who), Policies::administrator());
    }
    let for_backups = [permit("eks:CreateAccessEntry", "*")];
    fake.world().permit(&arn(BACKUP), Policies::default().managed(BACKUP_POLICY, &for_backups));
    fake.world().trust(&arn(BACKUP), &[service("backup.amazonaws.com")]);
    fake.write("auditor.yaml", CONFIG);
    let printed = fake.cli("guardrails --emit scp --org --config auditor.yaml").run().exits(0);

    let eks = format!("arn:aws:eks:{REGION}:{MEMBER}");
    let entry = format!("{eks}:access-entry/prod/role/{MEMBER}/Dev/0f3a");
    let provider = format!("{eks}:identityproviderconfig/prod/oidc/own/0f3a");
    let none = || json!({});
    let mode = |mode: &str| json!({"eks:authenticationMode": mode});
    let guarded = [
        ("eks:CreateAccessEntry", cluster.clone(), none()),
        ("eks:UpdateAccessEntry", entry.clone(), none()),
        ("eks:DeleteAccessEntry", entry.clone(), none()),
        ("eks:AssociateAccessPolicy", entry.clone(), none()),
        ("eks:DisassociateAccessPolicy", entry.clone(), none()),
        ("eks:AssociateIdentityProviderConfig", cluster.clone(), none()),
        ("eks:DisassociateIdentityProviderConfig", provider, none()),
        ("eks:UpdateClusterConfig", cluster.clone(), mode("API")),
        ("iam:CreateRole", arn("role/deployer"), none()),
        ("iam:CreateRole", arn("role/mine/deployer"), none()),
        ("iam:CreateRole", arn(BACKUP), none()),
        ("iam:UpdateAssumeRolePolicy", arn("role/ci/Deployer"), none()),
        ("iam:DeleteRole", arn("role/terraform-prod"), none()),
        ("iam:UpdateUser", arn("user/bot"), none()),
        ("iam:CreateAccessKey", arn("user/staff/bot"), none()),
    ];
    let routine = [
        ("eks:UpdateClusterConfig", cluster.clone(), json!({"eks:endpointPublicAccess": "false"})),
        ("eks:CreateNodegroup", cluster.clone(), none()),
        ("eks:CreateCluster", "*".to_owned(), mode("API")),
        ("eks:CreateCluster", "*".to_owned(), mode("API_AND_CONFIG_MAP")),
        ("iam:CreateRole", arn("role/app"), none()),
    ];
    let mut cases = Vec::new();
    let mut expect = |is_allowed: bool, caller: &str, action: &str, resource: &str, keys: Value| {
        cases.push((is_allowed, request(printed.json(), caller, action, resource, keys)));
    };
    for caller in exempt.iter().chain(&others) {
        for (action, resource, keys) in &guarded {
            expect(exempt.contains(caller), caller, action, resource, keys.clone());
        }
        for (action, resource, keys) in &routine {
            expect(true, caller, action, resource, keys.clone());
        }
        for keys in [mode("CONFIG_MAP"), none()] {
            expect(false, caller, "eks:CreateCluster", "*", keys);
        }
    }
    for (is_allowed, service) in [(true, "emr-containers"), (false, "cloudformation")] {
        let via = json!({"aws:CalledViaLast": format!("{service}.amazonaws.com")});
        expect(is_allowed, "role/Dev", "eks:CreateAccessEntry", &cluster, via);
    }
    expect(true, BACKUP, "eks:CreateAccessEntry", &cluster, none());
    expect(false, BACKUP, "eks:UpdateAccessEntry", &entry, none());
    for (is_allowed, name) in
        [(true, "AWSBackupFullAccessPolicyForBackup"), (false, "AmazonEKSClusterAdminPolicy")]
    {
        let policy = format!("arn:aws:eks::aws:cluster-access-policy/{name}");
        let keys = json!({"eks:policyArn": policy});
        expect(is_allowed, BACKUP, "eks:AssociateAccessPolicy", &entry, keys);
    }

    let (expected, requests): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    for ((expected, found), asked) in expected.iter().zip(are_allowed(&requests)).zip(&requests) {
        assert_eq!(*expected, found, "{}\n{printed}", asked["request"]);
    }
}
