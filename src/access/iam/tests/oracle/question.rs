//! Puts one question to our evaluator, and writes it as the requests that `iam-simulate` takes.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::access::iam::{Action, Given, Request, Tags};
use crate::access::{Decision, Graph};
use crate::testing::iam::{Policies, ROOT, Scp, forbid};
use crate::testing::iam_simulate::{named, simulation};
use crate::testing::trust::{ORGANIZATION, allow};
use crate::testing::{Fleet, HUB, NOW, principal, role};

pub(super) const CLUSTER: &str = "arn:aws:eks:eu-west-1:111111111111:cluster/prod";
const ENTRY: &str =
    "arn:aws:eks:eu-west-1:111111111111:access-entry/prod/role/111111111111/Dev/1c2d";
pub(super) const TARGET: &str = "arn:aws:iam::111111111111:role/ops/Target";
const MAPPED_USER: &str = "arn:aws:iam::111111111111:user/kim";
pub(super) const ADMIN_POLICY: &str =
    "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy";
/// Every text that the generated policies can tell apart, for a key that the caller chooses.
const TEXTS: [&str; 5] = ["devs", "team-a", "team-x", "ops", "other"];

type Key<T> = (&'static str, T);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    CreateEntry,
    AssociateOnCluster,
    AssociateInNamespaces,
    TurnEntriesOn,
    AttachProvider,
    EditTrust,
    MakeKey,
    Assume,
}

impl Call {
    pub(super) const ALL: [Self; 8] = [
        Self::CreateEntry,
        Self::AssociateOnCluster,
        Self::AssociateInNamespaces,
        Self::TurnEntriesOn,
        Self::AttachProvider,
        Self::EditTrust,
        Self::MakeKey,
        Self::Assume,
    ];

    pub(super) fn action_and_resource(self) -> (Action, &'static str) {
        match self {
            Self::CreateEntry => (Action::CreateAccessEntry, CLUSTER),
            Self::AssociateOnCluster | Self::AssociateInNamespaces => {
                (Action::AssociateAccessPolicy, ENTRY)
            }
            Self::TurnEntriesOn => (Action::UpdateClusterConfig, CLUSTER),
            Self::AttachProvider => (Action::AssociateIdentityProviderConfig, CLUSTER),
            Self::EditTrust => (Action::UpdateAssumeRolePolicy, TARGET),
            Self::MakeKey => (Action::CreateAccessKey, MAPPED_USER),
            Self::Assume => (Action::AssumeRole, TARGET),
        }
    }

    /// Returns the call's own keys that are fixed, and those that the caller chooses, each with
    /// whether it is a list.
    fn keys(self) -> (Vec<Key<Value>>, &'static [Key<bool>]) {
        let dev = ("eks:principalArn", json!(role("Dev")));
        let policy = ("eks:policyArn", json!(ADMIN_POLICY));
        match self {
            Self::CreateEntry => (
                vec![dev, ("eks:accessEntryType", json!("STANDARD"))],
                &[
                    ("eks:kubernetesGroups", true),
                    ("eks:username", false),
                    ("aws:RequestTag/team", false),
                ],
            ),
            Self::AssociateOnCluster => {
                (vec![dev, policy, ("eks:accessScope", json!("cluster"))], &[])
            }
            Self::AssociateInNamespaces => {
                let namespaces = ("eks:namespaces", json!(["ops", "team-a"]));
                (vec![dev, policy, ("eks:accessScope", json!("namespace")), namespaces], &[])
            }
            Self::TurnEntriesOn => {
                (vec![("eks:authenticationMode", json!("API_AND_CONFIG_MAP"))], &[])
            }
            Self::AttachProvider => {
                (Vec::new(), &[("eks:clientId", false), ("aws:RequestTag/team", false)])
            }
            Self::Assume => {
                (Vec::new(), &[("sts:RoleSessionName", false), ("aws:RequestTag/team", false)])
            }
            Self::EditTrust | Self::MakeKey => (Vec::new(), &[]),
        }
    }
}

pub(super) struct Question {
    pub call: Call,
    pub caller: String,
    /// The value of the caller's tag `team`. Every resource has `team=ops`.
    pub team: Option<&'static str>,
    pub identity: Vec<Value>,
    pub boundary: Option<Value>,
    /// The SCPs of the root, and those of the account.
    pub scps: [Vec<Value>; 2],
    /// The statements of the target's trust policy.
    pub trust: Vec<Value>,
}

/// The tool is asked about one call, so nobody may edit their own permissions first.
pub(super) fn no_edits() -> Value {
    let edits = "iam:Put* iam:Attach* iam:Detach* iam:Delete* iam:CreatePolicyVersion";
    json!({"Version": "2012-10-17", "Statement": forbid(edits, "*")})
}

impl Question {
    pub(super) fn plain(call: Call, policy: Value) -> Self {
        let scps =
            [(); 2].map(|()| vec![serde_json::from_str(&Scp::full_access().document).unwrap()]);
        let (identity, trust) = (vec![policy, no_edits()], vec![allow(HUB)]);
        Self { call, caller: role("Dev"), team: None, identity, boundary: None, scps, trust }
    }

    pub(super) fn ours(&self) -> Decision {
        let (caller, target) = (principal(&self.caller), principal(TARGET));
        let policies = Policies {
            inline: self
                .identity
                .iter()
                .zip(0..)
                .map(|(it, n)| (format!("p{n}"), it.to_string()))
                .collect(),
            boundary: self
                .boundary
                .as_ref()
                .map(|it| (format!("arn:aws:iam::{}:policy/b", caller.account), it.to_string())),
            tags: self.team.map(|team| ("team".to_owned(), team.to_owned())).into_iter().collect(),
            ..Policies::default()
        };
        let levels = self.scps.iter().zip([ROOT.to_owned(), caller.account.to_string()]);
        let scps = levels.flat_map(|(all, target)| {
            all.iter().zip(0..).map(move |(policy, number)| Scp {
                name: format!("{target}-{number}"),
                document: policy.to_string(),
                targets: Some(vec![target.clone()]),
            })
        });
        let snapshot = Fleet::new()
            .trusting(TARGET, &self.trust)
            .permitting(TARGET, Policies::default().tagged("team", "ops"))
            .trusting(&self.caller, &[allow("999999999999")])
            .permitting(&self.caller, policies)
            .with_scps(&scps.collect_vec())
            .snapshot([]);
        let graph = Graph::new(&snapshot);
        let (action, resource) = self.call.action_and_resource();
        if self.call == Call::Assume {
            // This goes through the trust policy's sets of callers, as `who` does.
            let all = graph.assumers(&graph.behind(&target));
            let own = all.iter().filter(|assumer| assumer.principal().as_ref() == Some(&caller));
            return own.map(|assumer| assumer.can_assume).max().unwrap_or(Decision::No);
        }
        let tags = BTreeMap::from([("team".to_owned(), "ops".to_owned())]);
        let region = Given::text(self.region());
        let mut request =
            Request::new(action, &resource, target.account, region, Tags::Known(&tags));
        let (fixed, chosen) = self.call.keys();
        for (key, value) in fixed {
            let list: Option<Vec<String>> = serde_json::from_value(value.clone()).ok();
            request = request.with(
                key,
                list.map_or_else(|| Given::text(value.as_str().unwrap()), |it| Given::list(&it)),
            );
        }
        for (key, is_list) in chosen {
            request = request
                .with(key, if *is_list { Given::ListChoice(self.groups()) } else { Given::Choice });
        }
        graph.policies.caller(&caller).unwrap().allows(&request).decision
    }

    /// Returns the groups that an entry must have among its own: the caller's team, if it has one.
    fn groups(&self) -> Vec<String> {
        self.team.map(str::to_owned).into_iter().collect()
    }

    fn region(&self) -> &'static str {
        if matches!(self.call, Call::EditTrust | Call::MakeKey) { "us-east-1" } else { "eu-west-1" }
    }

    /// Returns, for each setting of the keys that we cannot know, each request to choose from.
    pub(super) fn simulations(&self) -> Vec<Vec<Value>> {
        let whole = self.simulation();
        let text = whole.to_string().to_lowercase();
        let is_tested = |key: &str| text.contains(&key.to_lowercase());
        let unknown = [
            ("aws:MultiFactorAuthPresent", vec![Value::Null, json!("true"), json!("false")]),
            ("aws:SourceIp", vec![json!("10.1.2.3"), json!("203.0.113.7")]),
            ("aws:CalledVia", vec![Value::Null, json!(["emr-containers.amazonaws.com"])]),
            ("aws:IsMcpServiceAction", vec![Value::Null, json!("true")]),
        ];
        let chosen = self.call.keys().1.iter().map(|(key, is_list)| {
            let lists = TEXTS.into_iter().powerset();
            let lists = lists.filter(|list| self.team.is_none_or(|group| list.contains(&group)));
            let lists = lists.map(|list| if list.is_empty() { Value::Null } else { json!(list) });
            let texts = [Value::Null].into_iter().chain(TEXTS.map(|it| json!(it)));
            (*key, if *is_list { lists.collect_vec() } else { texts.collect() })
        });
        let regions = ["eu-west-1", "us-east-1", "ap-south-1"].map(|region| json!(region));
        let region = (self.call == Call::Assume).then(|| ("aws:RequestedRegion", regions.to_vec()));
        let unknown = unknown.into_iter().filter(|(key, _)| is_tested(key)).collect_vec();
        let is_stated = |key: &str| {
            text.matches(&key.to_lowercase()).count() > usize::from(key == "aws:RequestedRegion")
        };
        let chosen = chosen.chain(region).filter(|(key, _)| is_stated(key)).collect_vec();
        let settings = with_each(&whole, &unknown);
        settings.iter().map(|setting| with_each(setting, &chosen)).collect()
    }

    fn simulation(&self) -> Value {
        let caller = principal(&self.caller);
        let is_user = self.caller.contains(":user/");
        let session = format!("arn:aws:sts::{}:assumed-role/{}/s", caller.account, caller.name);
        let (action, resource) = self.call.action_and_resource();
        let who = if is_user { &self.caller } else { &session };
        let mut all = simulation(who, &action.to_string(), (resource, HUB), &self.identity);
        let mut keys = json!({
            "aws:PrincipalArn": self.caller,
            "aws:PrincipalAccount": caller.account,
            "aws:PrincipalOrgID": ORGANIZATION,
            "aws:PrincipalOrgPaths": [format!("{ORGANIZATION}/{ROOT}/")],
            "aws:PrincipalType": if is_user { "User" } else { "AssumedRole" },
            "aws:PrincipalIsAWSService": "false",
            "aws:SecureTransport": "true",
            "aws:CurrentTime": NOW,
            "aws:RequestedRegion": self.region(),
            "aws:ResourceAccount": HUB,
            "aws:ResourceOrgID": ORGANIZATION,
            "aws:ResourceTag/team": "ops",
        });
        let optional = [
            ("aws:username", is_user.then_some(&*caller.name)),
            ("aws:PrincipalTag/team", self.team),
        ];
        let optional = optional.into_iter().filter_map(|(key, value)| Some((key, json!(value?))));
        for (key, value) in optional.chain(self.call.keys().0) {
            keys[key] = value;
        }
        all["request"]["contextVariables"] = keys;
        let levels = self.scps.iter().zip([ROOT.to_owned(), caller.account.to_string()]);
        all["serviceControlPolicies"] = levels
            .map(|(scps, id)| json!({"orgIdentifier": id, "policies": named(scps)}))
            .collect();
        if let Some(boundary) = &self.boundary {
            all["permissionBoundaryPolicies"] = named(std::slice::from_ref(boundary));
        }
        if self.call == Call::Assume {
            all["resourcePolicy"] = json!({"Version": "2012-10-17", "Statement": self.trust});
        }
        all
    }
}

/// Returns the simulation with each combination of these keys' values. Null leaves a key out.
fn with_each(simulation: &Value, keys: &[(&str, Vec<Value>)]) -> Vec<Value> {
    keys.iter().fold(vec![simulation.clone()], |all, (key, values)| {
        let set = |(mut simulation, value): (Value, &Value)| {
            if !value.is_null() {
                simulation["request"]["contextVariables"][key] = value.clone();
            }
            simulation
        };
        all.into_iter().cartesian_product(values).map(set).collect()
    })
}
