//! Checks that a cluster can use the admission policy, and says what it protects there.

use itertools::Itertools;

use super::document::{self, Enforcement, MAX_CHARACTERS, MAX_NODE_ROWS};
use super::past;
use crate::access::{Access, Admin, ClusterAnalysis, Grant, winning_rows};
use crate::model::text_safety::some_of;
use crate::model::{Cluster, Mode, is_version_before};
use crate::parse::aws_auth::{AwsAuth, DataKey, Loss, Row};
use crate::remediate::guardrails::{Guardrail, Known};

/// Admission policies are on by default from this version of Kubernetes.
const FIRST_VERSION: &str = "1.30";

const LIMITS: [&str; 4] = [
    "No policy can protect itself, so any cluster admin can delete this one.",
    "Whoever can write aws-auth can also set the annotation, or write under the field manager \
     `rollback`. The policy stops accidents, not attacks.",
    "It lets anyone add a row, or remove the row of a person or pipeline.",
    "CEL cannot parse YAML, so some typos get through. Run `lint` before you apply.",
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("{0} is in API mode and ignores aws-auth, so it needs no such policy; use --emit scp")]
    ApiMode(String),
    #[error(
        "{name} runs Kubernetes {version}, and admission policies need {FIRST_VERSION}; upgrade \
         it, and until then put check-plan before each apply"
    )]
    TooOld { name: String, version: String },
}

pub(crate) fn plan(
    cluster: &Cluster,
    enforcement: Enforcement,
    known: Known<'_>,
) -> Result<Guardrail, Refusal> {
    let mut guardrail = Guardrail::default();
    let name = cluster.arn.name.clone();
    if cluster.mode() == Some(Mode::Api) {
        return Err(Refusal::ApiMode(name));
    }
    match cluster.details.value().and_then(|details| details.version.clone()) {
        Some(version) if is_version_before(&version, FIRST_VERSION) => {
            return Err(Refusal::TooOld { name, version });
        }
        Some(_) => {}
        None => guardrail.warnings.push(format!(
            "The cluster's version was not read. The policy needs Kubernetes {FIRST_VERSION}."
        )),
    }
    let emergency = exempt_callers(known, &mut guardrail);
    guardrail.document = document::write(&emergency, enforcement);
    let action = match enforcement {
        Enforcement::Warn => "only warns, until you print it with --deny",
        Enforcement::Deny => "denies",
    };
    guardrail.summary =
        format!("This admission policy for {} {action}. Nothing has been applied.", cluster.arn);
    past::add(cluster, known, &mut guardrail);
    match ClusterAnalysis::new(cluster, known.graph) {
        Ok(analysis) => {
            check_rows(cluster, analysis.access(), &mut guardrail);
            add_writers(&analysis, known, &mut guardrail);
            guardrail.gaps = analysis.gaps();
        }
        Err(_) => guardrail.gaps = cluster.gaps(),
    }
    if guardrail.restrained.is_empty() {
        let none = "What was read shows nobody else who can write aws-auth.";
        guardrail.restrained.push(none.to_owned());
    }
    guardrail.limits = LIMITS.map(str::to_owned).into();
    Ok(guardrail)
}

fn exempt_callers(known: Known<'_>, guardrail: &mut Guardrail) -> Vec<String> {
    guardrail.exempt.push("EKS is exempt, and so is a rollback that the auditor prints.".into());
    let mut all = Vec::new();
    for pattern in known.config.emergency_roles.patterns() {
        let (written, own) =
            (pattern.as_written(), document::caller_patterns(pattern, known.fleet()));
        if pattern.spelling().path.is_some() {
            guardrail.warnings.push(format!(
                "Kubernetes does not see a role's path, so for {written} the policy names the \
                 matches that IAM had in this scan, which number {}.",
                own.len()
            ));
        }
        guardrail.exempt.extend((!own.is_empty()).then(|| format!("{written} is exempt.")));
        all.extend(own);
    }
    if all.is_empty() {
        let none = "No emergency role is exempt. List yours in emergency_roles, and give --config.";
        guardrail.warnings.push(none.to_owned());
    }
    all.into_iter().unique().collect()
}

/// Says which of today's node rows the policy protects, and warns of the others.
fn check_rows(cluster: &Cluster, access: &Access, guardrail: &mut Guardrail) {
    let Ok(aws_auth) = &access.aws_auth else {
        let unread = "aws-auth was not read, so it is unknown which rows the policy protects.";
        guardrail.warnings.push(unread.to_owned());
        return;
    };
    let text = cluster.aws_auth.value().and_then(|it| it.data.get(DataKey::Roles.as_str()));
    let text = text.map_or("", String::as_str);
    let rows = winning_rows(aws_auth);
    let nodes = rows.values().filter(|(_, row)| Grant::from(*row).admits_nodes());
    let (plain, hidden): (Vec<_>, Vec<_>) = nodes.partition(|(_, row)| is_plain(row, text));
    let [plain, hidden] =
        [plain, hidden].map(|rows| rows.iter().map(|(role, _)| role.short()).collect_vec());
    let mut warn = |warning: String| guardrail.warnings.push(warning);
    if text.chars().count() > MAX_CHARACTERS || text.matches("system:node:").count() > MAX_NODE_ROWS
    {
        warn(format!(
            "mapRoles has over {MAX_CHARACTERS} characters or {MAX_NODE_ROWS} node rows, so the \
             policy only checks that the number of node rows does not fall."
        ));
    } else if may_look_broken(aws_auth) {
        warn(
            "mapRoles has a mistake that `lint` shows, or a name with a bracket, quote or #. The \
             policy may take any edit for a repair, so fix that first."
                .to_owned(),
        );
    } else if plain.is_empty() {
        guardrail.summary += " aws-auth has no node row to protect yet.";
    } else {
        let roles = some_of(&plain);
        guardrail.summary = format!(
            "{} It protects the rows of {roles}, and of any node role that is mapped later.",
            guardrail.summary
        );
    }
    if !hidden.is_empty() {
        warn(format!(
            "The policy may not protect {}. Write each row in mapRoles, without YAML anchors, \
             tags or escapes.",
            some_of(&hidden)
        ));
    }
    let unmapped = access.node_uses.iter().filter(|(key, _)| {
        !access.has_entry(key) && !rows.get(key).is_some_and(|it| Grant::from(it.1).admits_nodes())
    });
    let unmapped = unmapped.filter_map(|(_, uses)| uses.first()).map(ToString::to_string);
    let unmapped = unmapped.collect_vec();
    if !unmapped.is_empty() && access.complete().is_ok() {
        warn(format!("There is no working row to protect for {}.", some_of(&unmapped)));
    }
}

fn may_look_broken(aws_auth: &AwsAuth) -> bool {
    let mut problems = aws_auth.problems.iter();
    // The policy counts brackets and quotes, even those inside a name.
    let is_confusing = |name: &String| {
        name.contains(['[', ']', '"'])
            || name.contains(" #")
            || name.matches('{').count() != name.matches('}').count()
    };
    let mut names = aws_auth.roles.iter().flat_map(|row| row.groups.iter().chain([&row.username]));
    names.any(is_confusing)
        || problems.any(|it| {
            it.data_key == DataKey::Roles.as_str() && (it.loss != Loss::Part || it.arn.is_none())
        })
}

/// Whether the row is written in a way that the policy's expressions can read.
fn is_plain(row: &Row, text: &str) -> bool {
    let lines = text.lines().skip(row.lines.start().saturating_sub(1));
    let own = lines.take(row.lines.clone().count()).join("\n");
    row.key == DataKey::Roles
        && [&row.arn, &row.username, "system:nodes"].iter().all(|part| own.contains(part))
        && ![": &", ": !", "\\", "? "].iter().any(|mark| own.contains(mark))
        && !text.trim_start().starts_with(['&', '!', '%'])
}

fn add_writers(analysis: &ClusterAnalysis<'_>, known: Known<'_>, guardrail: &mut Guardrail) {
    let (mut admins, mut writers) = (Vec::new(), Vec::new());
    for row in analysis.rows().iter().filter(|row| row.works) {
        let Some(effective) = &row.effective else { continue };
        let is_emergency = |who| known.config.emergency_roles.has(who, known.fleet());
        if row.identity.iam().is_some_and(|who| is_emergency(who) || who.has_service_path()) {
            continue;
        }
        if row.admin() == Admin::Yes {
            admins.push(row.identity.short());
        } else if let Some(reason) = effective.aws_auth_write_reason(true) {
            writers.push(format!("{} can write aws-auth, by {reason}.", row.identity.short()));
        }
    }
    if !admins.is_empty() {
        let admins = some_of(&admins);
        guardrail.restrained.push(format!("These admins can write aws-auth: {admins}."));
    }
    guardrail.restrained.extend(writers);
    if analysis.cluster().oidc_providers.items().is_ok_and(|providers| !providers.is_empty()) {
        let posing = "An OIDC provider passes for EKS if it can assert a username that starts with \
                      `eks:`.";
        guardrail.remaining.push(posing.to_owned());
    }
    guardrail.unseen.push(
        "Service accounts that write aws-auth, and a hidden creator of the cluster, are \
         restrained too, but are not listed."
            .to_owned(),
    );
}
