//! Writes a migration plan in the format that the user asked for.

use serde_json::{Value, json};

use super::json::write_json;
use crate::model::{AccessEntry, Version, word_enum};
use crate::remediate::migrate::emit::{cloudformation, module, request, script, terraform};
use crate::remediate::migrate::{MissingEvidence, Plan, admin_binding};

word_enum! { "lowercase",
    pub(crate) enum Form {
        Terraform,
        Module,
        CloudFormation,
        Cli,
        Json,
    }
}

impl Plan {
    pub(crate) fn emit(&self, form: Form) -> Result<String, cloudformation::TemplateError> {
        Ok(match form {
            Form::Terraform => terraform::emit(self),
            Form::Module => module::emit(self),
            Form::CloudFormation => cloudformation::emit(self)?,
            Form::Cli => script::emit(self),
            Form::Json => json(self),
        })
    }
}

/// Writes the plan as public JSON. Fields may be added, but never renamed.
fn json(plan: &Plan) -> String {
    let entries = |entries: &mut dyn Iterator<Item = &AccessEntry>| -> Value {
        entries.map(|entry| request::entry(entry, &plan.cluster.partition)).collect()
    };
    let temporary = plan.temporary_group.as_deref().map(admin_binding);
    render(&json!({
        "schema_version": Version::<1>,
        "cluster": plan.cluster,
        "as_of": plan.as_of,
        "authentication_mode": plan.mode,
        "migration": plan.today,
        "missing_evidence": plan.unknowns,
        "steps": plan.steps(),
        "entries": {
            "created_by_eks": entries(&mut plan.by_eks.iter()),
            "delete": plan.stale.iter().map(|stale| &stale.principal).collect::<Vec<_>>(),
            "create": entries(&mut plan.new_entries.iter()),
            "keep": entries(&mut plan.kept.iter().map(|kept| &kept.entry)),
        },
        "bindings": plan.bindings.iter().map(request::binding).collect::<Value>(),
        "temporary_binding": temporary.as_ref().map(request::binding),
        "aws_auth_after": plan.trimmed_aws_auth,
        "changes": plan.changes,
        "overridden": plan.overridden,
        "by_hand": plan.by_hand,
        "notes": plan.notes,
        "usage": plan.usage,
    }))
}

impl MissingEvidence {
    /// Writes the JSON for a cluster that has no plan. `steps` is null, because an empty list would
    /// mean that nothing is left to do.
    pub(crate) fn json(&self) -> String {
        render(&json!({
            "schema_version": Version::<1>,
            "cluster": self.cluster,
            "authentication_mode": self.mode,
            "migration": self.today,
            "missing_evidence": self.missing,
            "steps": null,
            "usage": self.usage,
        }))
    }
}

fn render(document: &Value) -> String {
    let mut bytes = Vec::new();
    // Writing a `Value` to a `Vec` cannot fail.
    let _ = write_json(document, &mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}
