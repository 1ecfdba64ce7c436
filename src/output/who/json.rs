//! Writes the public JSON of `who`. Fields may be added, but never renamed.

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::access::graph::Assumer;
use crate::access::listing::AccessRow;
use crate::access::who::{Answer, Diagnosis, NoAccess, NotCovered};
use crate::access::{Decision, Entrance, LastUse};
use crate::model::{Labels, Version};
use crate::output::json::{v1, write_json};

#[derive(Serialize)]
struct Who<'a> {
    schema_version: Version<1>,
    as_of: Timestamp,
    access: &'a [AccessRow],
    indirect: &'a [AccessRow],
    no_access: &'a [NoAccess],
    diagnoses: &'a [Diagnosis],
    /// This is null without `--principal`.
    is_name_known: Option<bool>,
    blind_spots: &'a [NotCovered],
    gaps: Vec<v1::Gap<'a>>,
    clusters: Vec<Value>,
}

impl Answer {
    pub(crate) fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { as_of, access, indirect, no_access, not_covered: blind_spots, gaps, .. } = self;
        let cluster = |(arn, labels): (_, &Labels)| {
            let tags = labels.tags.as_ref().map(|tags| &tags.known);
            json!({ "arn": arn, "organizational_units": labels.units, "tags": tags })
        };
        let clusters = self.labels.iter().map(cluster).collect();
        write_json(
            &Who {
                schema_version: Version,
                as_of: *as_of,
                access,
                indirect,
                no_access,
                diagnoses: &self.diagnoses,
                is_name_known: self.asked_for.as_ref().map(|_| self.unknown_name().is_none()),
                blind_spots,
                gaps: v1::list(gaps),
                clusters,
            },
            out,
        )
    }
}

impl Serialize for Diagnosis {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fix = self.fix.as_ref().map(|it| json!({ "text": it.text, "commands": it.commands }));
        let diagnosis = json!({
            "cluster": self.cluster,
            "principal": self.role,
            "passes": self.passes(),
            "error": self.error(),
            "steps": self.steps,
            "fix": fix,
        });
        diagnosis.serialize(serializer)
    }
}

fn with_last_use(mut object: Value, last_use: LastUse) -> Value {
    object["last_used"] = json!(last_use.at());
    object["no_sign_in_since"] = json!(last_use.none_since());
    object
}

fn assumer_json(assumer: &Assumer) -> Value {
    let mut object = json!({
        "kind": assumer.kind,
        "name": assumer.name,
        "via": assumer.via(),
        "can_assume": assumer.can_assume,
        "conditions": assumer.conditions(),
    });
    if let Some(status) = assumer.status() {
        object["status"] = json!(status);
    }
    object
}

/// Rows are serialized one at a time, because all the people of a fleet would not fit in memory as
/// one `Value`.
impl Serialize for AccessRow {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let route = self.whole_escalation().route();
        let steps = route.into_iter().flat_map(|route| &route.steps).map(ToString::to_string);
        let assumers = self
            .assumable_by
            .iter()
            .map(|(assumer, last_use)| with_last_use(assumer_json(assumer), *last_use));
        let decision = self.whole_escalation().decision();
        let mut row = json!({
            "cluster": self.cluster,
            "principal": self.principal,
            "kind": self.kind(),
            "purpose": self.purpose,
            "works": self.works,
            "via": match self.via {
                Entrance::Mapping(via) => json!(via),
                Entrance::Log => json!("authenticator-log"),
                Entrance::Oidc | Entrance::PossiblyOidc => json!("oidc"),
                Entrance::Anonymous => json!("anonymous"),
                Entrance::OtherCluster => json!("other-cluster"),
                Entrance::IamPermission | Entrance::Administrator => json!("iam"),
            },
            "username": self.grant.username,
            "groups": self.grant.groups,
            "admin": self.admin(),
            "can_write_aws_auth": self.can_write_aws_auth(),
            "policies": self.policies(),
            "bindings": self.binding_names(),
            "reasons": self.all_reasons(),
            "rights": self.rights().to_string(),
            "can_become_admin": (decision != Decision::Unknown).then_some(decision == Decision::Yes),
            "escalation": steps.collect::<Value>(),
            "escalation_confidence": route.map(|route| route.confidence),
            "assumable_by": assumers.collect::<Value>(),
        });
        if let Some(can) = self.can {
            row["can"] = json!(can);
        }
        with_last_use(row, self.last_use).serialize(serializer)
    }
}
