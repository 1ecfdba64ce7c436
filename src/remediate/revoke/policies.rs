//! Plans the removal of the IAM policies with which a principal can let itself in.

use std::collections::{BTreeMap, BTreeSet};

use super::Part;
use super::commands::chain;
use super::part::is_selected;
use crate::access::iam::Attachment;
use crate::access::{ClusterAnalysis, Decision, Gain, Graph};
use crate::model::{Cluster, ClusterArn, Principal, Selected};
use crate::rules::command;

/// Returns one part for each of the `holders`, however many clusters its policies reach.
pub(super) fn plan(
    holders: &BTreeSet<Principal>,
    selected: &Selected<'_>,
    graph: &Graph<'_>,
) -> Vec<Part> {
    let gains_in = |cluster: &Cluster| {
        let Ok(analysis) = ClusterAnalysis::new(cluster, graph) else { return Vec::new() };
        let gains = analysis.routes().policies_to_remove(|who| holders.contains(who));
        gains.into_iter().map(|gain| (cluster.arn.clone(), gain)).collect()
    };
    let clusters = selected.clusters.iter().copied().filter(|_| !holders.is_empty());
    let gains: Vec<_> = clusters.flat_map(gains_in).collect();
    if gains.is_empty() {
        return Vec::new();
    }
    let source = |gain: &Gain| Some((gain.holder.clone(), gain.permits.first()?.policy.clone()));
    let removed: BTreeSet<_> = gains.iter().filter_map(|(_, gain)| source(gain)).collect();
    // The same policies may let the principal into clusters that were not selected.
    let others = graph.fleet.clusters.iter().filter(|cluster| !is_selected(&cluster.arn, selected));
    let mut also_lost: Vec<_> = others.flat_map(gains_in).collect();
    also_lost.retain(|(_, gain)| source(gain).is_some_and(|it| removed.contains(&it)));
    let mut by_holder = BTreeMap::<_, Vec<_>>::new();
    for (cluster, gain) in gains.iter().chain(&also_lost) {
        by_holder.entry(&gain.holder).or_default().push((cluster, gain));
    }
    by_holder.into_iter().map(|(holder, gains)| part(holder, &gains)).collect()
}

fn part(holder: &Principal, gains: &[(&ClusterArn, &Gain)]) -> Part {
    let clusters: BTreeSet<_> = gains.iter().map(|(cluster, _)| (*cluster).clone()).collect();
    let mut part = Part::new(holder, clusters.into_iter().collect());
    let mut policies = BTreeSet::new();
    for (cluster, gain) in gains {
        let Some(permit) = gain.permits.first() else { continue };
        part.has.push(format!("{cluster}: it can {}, since {permit}", gain.action));
        policies.insert(&*permit.policy);
    }
    let (steps, commands): (Vec<_>, Vec<_>) =
        policies.into_iter().map(|it| removal(holder, it)).unzip();
    let are_all_commands = commands.iter().all(Option::is_some);
    part.steps = steps;
    part.commands = chain(holder.account, commands.into_iter().flatten().collect());
    part.warnings = vec![format!(
        "{} also loses whatever else those policies allow, and is free of whatever they deny.",
        holder.short()
    )];
    part.is_revoked = Decision::from(are_all_commands);
    let result = if are_all_commands {
        "In a simulation, the principal's other policies give it no way in after these steps."
    } else {
        "The principal keeps this access until those steps are done."
    };
    result.clone_into(&mut part.result);
    part
}

/// Returns the step that takes the policy away, and its command if that can be undone.
fn removal(holder: &Principal, attachment: &Attachment) -> (String, Option<String>) {
    let permission_set = holder.permission_set().filter(|_| holder.is_of_identity_center());
    let command = command::detach(holder, attachment);
    let name = holder.short();
    let step = match (attachment.group_name(), permission_set) {
        _ if holder.has_service_path() => format!(
            "By hand: stop using the service and delete its role, because only AWS can change \
             {attachment}."
        ),
        (_, Some(set)) => format!(
            "By hand: in Identity Center, take {attachment} out of the permission set {set}. That \
             changes it in every account."
        ),
        _ if command.is_none() => format!("By hand: edit or delete {attachment} of {name}."),
        (Some(group), _) => {
            format!("Remove {name} from the group {group}, which has {}.", attachment.name())
        }
        (None, _) => format!("Detach {attachment} from {name}."),
    };
    (step, command)
}
