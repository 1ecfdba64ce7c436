//! Plans the removal of a person's access, which is granted in Identity Center and not in any
//! cluster.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Part;
use super::commands::chain;
use crate::access::graph::AssumerKind;
use crate::access::who::Answer;
use crate::access::{ClusterAnalysis, Decision, Graph};
use crate::model::{ClusterArn, Directory, Instance, Person, Principal, Reading, Snapshot};
use crate::rules::command::word;

/// A group membership or a direct assignment that gives a person an Identity Center role.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Link<'a> {
    Group { user: &'a str, group: &'a str },
    Assignment { user: &'a str, role: &'a Principal },
}

/// Returns `None` if no person among `targets` has access through Identity Center.
pub(super) fn plan(targets: &BTreeSet<String>, answer: &Answer, graph: &Graph<'_>) -> Option<Part> {
    let fleet = graph.fleet;
    let directory = fleet.directory.as_ref()?.value()?;
    let rows = answer.access.iter().filter(|row| row.is_assumed);
    let people = rows.flat_map(|row| row.assumers().map(move |assumer| (row, assumer)));
    let people: Vec<_> =
        people.filter(|(_, assumer)| assumer.kind == AssumerKind::Person).collect();
    let mut links = BTreeSet::new();
    for (_, person) in &people {
        let members = directory
            .assignment(person.role())
            .into_iter()
            .flat_map(|assignment| directory.members(assignment));
        links.extend(members.filter(|member| member.person.name == person.name).map(|member| {
            match member.group {
                Some((group, _)) => Link::Group { user: member.user_id, group },
                None => Link::Assignment { user: member.user_id, role: person.role() },
            }
        }));
    }
    if links.is_empty() {
        return None;
    }
    let mut edited = directory.clone();
    for link in &links {
        link.remove_from(&mut edited);
    }
    let comparison = compare(directory, &edited, graph);
    let Comparison { before, after, .. } = &comparison;
    let lost: Vec<_> = before.difference(after).collect();
    let clusters: BTreeSet<_> = lost.iter().map(|(cluster, ..)| (*cluster).clone()).collect();
    let asked: BTreeSet<_> = people.iter().map(|(row, _)| &row.cluster).collect();
    let keeps_access =
        after.iter().any(|(cluster, _, name)| asked.contains(cluster) && targets.contains(name));
    let is_exact = !keeps_access
        && after.is_subset(before)
        && lost.iter().all(|(.., name)| targets.contains(name));

    let mut part = Part::new(&directory.instance.arn, clusters.into_iter().collect());
    part.has = lost
        .iter()
        .map(|(cluster, role, name)| format!("{name}: {cluster}, as {}", role.short()))
        .unique()
        .collect();
    part.steps = links.iter().filter_map(|link| link.step(directory)).collect();
    part.warnings = warnings(&links, &comparison, fleet);
    let commands = links.iter().filter_map(|link| link.command(directory)).collect();
    part.commands = chain(directory.instance.account, commands);
    let result = if is_exact {
        "In a simulation, these steps remove this person's access and change nobody else's."
    } else {
        "In a simulation, these steps leave this person some access, or change someone else's."
    };
    Some(Part { is_revoked: Decision::from(is_exact), result: result.to_owned(), ..part })
}

/// A cluster, a role that can get into it, and the name of a person who can use that role.
type Reach<'a> = (&'a ClusterArn, Principal, String);

/// Who gets in through Identity Center, before and after the edits.
#[derive(Default)]
struct Comparison<'a> {
    before: BTreeSet<Reach<'a>>,
    after: BTreeSet<Reach<'a>>,
    /// The admins of each cluster that no enabled person is behind after the edits.
    emptied_admins: BTreeSet<(&'a ClusterArn, Principal)>,
}

/// Compares who gets in under the two directories. This covers even the clusters that the user did
/// not select, because a group may give access to any cluster.
fn compare<'a>(before: &Directory, after: &Directory, graph: &'a Graph<'a>) -> Comparison<'a> {
    let mut comparison = Comparison::default();
    for cluster in &graph.fleet.clusters {
        let Ok(analysis) = ClusterAnalysis::new(cluster, graph) else { continue };
        let mapped = analysis.access().working();
        let mapped = mapped.map(|(who, access)| (&who.principal, access.is_admin()));
        let through_iam = analysis.routes().through_iam().map(|role| (role, false));
        for (role, is_admin) in mapped.chain(through_iam) {
            let hops = analysis.routes().behind(role);
            let [before, after] = [before, after].map(|directory| {
                let assignments = hops.iter().filter_map(|hop| directory.assignment(hop.role()));
                let members = assignments.flat_map(|assignment| directory.members(assignment));
                members.map(|member| member.person).collect_vec()
            });
            let is_usable = |people: &[&Person]| people.iter().any(|person| person.is_enabled());
            if is_admin && is_usable(&before) && !is_usable(&after) {
                comparison.emptied_admins.insert((&cluster.arn, role.clone()));
            }
            let reach = |person: &Person| (&cluster.arn, role.clone(), person.name.clone());
            comparison.before.extend(before.into_iter().map(reach));
            comparison.after.extend(after.into_iter().map(reach));
        }
    }
    comparison
}

fn warnings(
    links: &BTreeSet<Link<'_>>,
    comparison: &Comparison<'_>,
    fleet: &Snapshot,
) -> Vec<String> {
    let mut warnings = vec![
        "Sessions that have already started last until they expire, for up to 12 hours.".to_owned(),
    ];
    if links.iter().any(|link| matches!(link, Link::Group { .. })) {
        warnings.push(
            "Leaving a group also ends any other access that the group gives. If an identity \
             provider provisions the group, make the change there, or the membership may come back."
                .to_owned(),
        );
    }
    warnings.extend(comparison.emptied_admins.iter().map(|(cluster, role)| {
        format!("Nobody else is behind {}, which is admin of {cluster}.", role.short())
    }));
    if let Some(Reading::Copy { at, .. }) = &fleet.directory {
        warnings.push(format!("Identity Center was last read at {at:.0}."));
    }
    warnings
}

impl Link<'_> {
    fn remove_from(&self, directory: &mut Directory) {
        match self {
            Self::Group { user, group } => {
                directory
                    .groups
                    .entry((*group).to_owned())
                    .and_modify(|group| _ = group.members.remove(*user));
            }
            Self::Assignment { user, role } => {
                if let Some(Reading::Read { value, .. }) = directory.roles.get_mut(&role.key()) {
                    value.users.remove(*user);
                }
            }
        }
    }

    fn step(&self, directory: &Directory) -> Option<String> {
        let (Self::Group { user, .. } | Self::Assignment { user, .. }) = self;
        let name = &directory.users.get(*user)?.name;
        Some(match self {
            Self::Group { group, .. } => {
                format!("Remove {name} from the group {}.", directory.groups.get(*group)?.name)
            }
            Self::Assignment { role, .. } => format!(
                "Delete the assignment of the permission set {} to {name} in account {}.",
                role.permission_set()?,
                role.account
            ),
        })
    }

    fn command(&self, directory: &Directory) -> Option<String> {
        let Instance { region, arn, identity_store, .. } = &directory.instance;
        let region = word(region);
        Some(match self {
            Self::Group { user, group } => {
                let store =
                    format!("--region {region} --identity-store-id {}", word(identity_store));
                format!(
                    "membership=$(aws identitystore get-group-membership-id {store} \
                     --group-id {} --member-id {} --query MembershipId --output text) && \
                     aws identitystore delete-group-membership {store} \
                     --membership-id \"$membership\"",
                    word(group),
                    word(&format!("UserId={user}")),
                )
            }
            Self::Assignment { user, role } => format!(
                "aws sso-admin delete-account-assignment --region {region} --instance-arn {} \
                 --permission-set-arn {} --target-type AWS_ACCOUNT --target-id {} \
                 --principal-type USER --principal-id {}",
                word(arn),
                word(&directory.assignment(role)?.permission_set_arn),
                role.account,
                word(user),
            ),
        })
    }
}
