//! Writes a plan as a bash script. The script has the functions of `script.sh`, followed by one
//! call for each thing that the plan does.

use serde_json::{Value, json};

use super::request;
use crate::model::text_safety::printable;
use crate::model::{AccessEntry, Mode};
use crate::remediate::code::{comment, shell};
use crate::remediate::migrate::plan::{Plan, StaleEntry, StaleReason};
use crate::remediate::migrate::step::{Action, Step};
use crate::remediate::migrate::translate::admin_binding;

const USAGE: &str = "
Run it as an admin of the cluster, with credentials of its account. It needs aws, kubectl and
jq. It is safe to run again, and stops if the cluster is not as the scan saw it.

  (no flag)             Every step up to Verify. Going to API_AND_CONFIG_MAP is one-way.
  --prepare             Stop before entries are created, to leave them to a template.
  --remove-rows         Also remove rows from aws-auth.
  --switch-to-api NAME  Also go to API, permanently. NAME is the cluster's.
  --accept-losses       Go ahead although access is lost, as listed below.
  --context CONTEXT     Use this kubectl context, not one made for the AWS credentials.
";

pub(crate) fn emit(plan: &Plan) -> String {
    let Plan { cluster, as_of, .. } = plan;
    if plan.mode == Mode::Api {
        return format!("#!/usr/bin/env bash\necho '{cluster} is in API mode already.'\n");
    }
    let purpose =
        format!("Moves {cluster} from aws-auth to access entries.\nScanned {as_of:.0}.\n");
    // Those who keep some access lose the rest as soon as their entry is created. Those who get no
    // entry lose their access only when the rows are removed.
    let (by_entries, by_removal) =
        plan.losses().partition::<Vec<_>, _>(|change| change.after.is_some());
    let trimmed = plan.trimmed_aws_auth.as_ref().or(plan.aws_auth.as_ref());
    let facts = [
        format!("scanned_aws_auth={}", shell::json(&json!(plan.aws_auth))),
        format!("trimmed_aws_auth={}", shell::json(&json!(trimmed))),
        format!("temporary_group='{}'", plan.temporary_group.as_deref().unwrap_or_default()),
        format!("losses_by_entries={}", by_entries.len()),
        format!("losses_by_removal={}", by_removal.len()),
        format!("begin {cluster} \"$@\"\n"),
    ];
    let mut parts = vec![
        format!("#!/usr/bin/env bash\n{}", comment(&(purpose + USAGE + &plan.caveats()))),
        shell::PRELUDE.to_owned(),
        include_str!("script.sh").to_owned(),
        facts.join("\n"),
    ];
    let mut prepared = false;
    for (number, step) in (1..).zip(plan.steps()) {
        if !prepared && step.action >= Action::CreateEntries {
            parts.push("stop_here_if_preparing\n".to_owned());
            prepared = true;
        }
        parts.push(format!("say '{number}. {}'\n{}\n", step.title, calls(plan, &step).join("\n")));
        if step.action == Action::ByHand {
            break;
        }
    }
    parts.join("\n")
}

fn calls(plan: &Plan, step: &Step) -> Vec<String> {
    let call = |function: &str, input: &Value| format!("{function} {}", shell::json(input));
    let on_entry = |function: &str, entry: &AccessEntry| {
        let mut input = request::entry(entry, &plan.cluster.partition);
        if input.get("username").is_none() && !entry.entry_type.is_node() {
            input["defaultUsername"] = entry.username.as_str().into();
        }
        call(function, &input)
    };
    let on_admins = |function: &'static str| {
        plan.new_admins()
            .map(move |entry| call(function, &json!({ "principalArn": entry.principal })))
    };
    let plain = |line: &str| std::iter::once(line.to_owned());
    let advice =
        step.details.iter().map(|detail| call("say_json", &printable(detail.as_str()).into()));
    match step.action {
        Action::BackUp => plain("back_up_aws_auth").collect(),
        Action::EnableEntries => {
            // If EKS does not create one of its entries, the script does.
            let entries = plan.lasting_by_eks().map(|entry| on_entry("create_entry", entry));
            plain("set_mode API_AND_CONFIG_MAP").chain(entries).collect()
        }
        Action::Bind => {
            let temporary = plan.temporary_group.as_deref().map(admin_binding);
            let bindings = temporary.iter().chain(&plan.bindings).map(request::binding);
            bindings
                .map(|binding| call("create_binding", &binding))
                .chain(plain("wait_for_eks"))
                .collect()
        }
        Action::DeleteEntries => {
            plan.stale.iter().map(|stale| call("delete_entry", &identify(stale))).collect()
        }
        Action::CreateEntries => {
            plan.new_entries.iter().map(|entry| on_entry("create_entry", entry)).collect()
        }
        Action::AttachPolicies => on_admins("attach_admin_policy").collect(),
        Action::DropTemporaryGroup => {
            let drops = on_admins("leave_temporary_group");
            plain("wait_for_eks").chain(drops).chain(plain("unbind_temporary_group")).collect()
        }
        Action::ByHand => advice.chain(plain("stop_for_work_by_hand")).collect(),
        Action::Verify => {
            let kept = plan.kept.iter().filter(|kept| kept.is_relied_on).map(|kept| &kept.entry);
            let entries = kept.chain(plan.lasting_by_eks()).chain(&plan.new_entries);
            entries.map(|entry| on_entry("verify_entry", entry)).chain(advice).collect()
        }
        Action::RemoveRows => plain("remove_rows").collect(),
        Action::SwitchToApi => plain("switch_to_api").collect(),
    }
}

/// Identifies a stale entry in a way that does not match its replacement.
fn identify(StaleEntry { principal, reason }: &StaleEntry) -> Value {
    match reason {
        StaleReason::Recreated { created_at } => {
            json!({ "principalArn": principal, "createdAt": created_at.as_second() })
        }
        StaleReason::WrongType(found) => json!({ "principalArn": principal, "type": found }),
    }
}
