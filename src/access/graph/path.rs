//! Puts a path through the graph into words.

use itertools::Itertools;

use super::kubernetes::{ADMIN, Words, service_account};
use super::node::{Link, Node, Reached};
use super::route::{Escalation, Permit, Route, Step};
use super::search::path;
use crate::access::Entrance;
use crate::model::{ClusterArn, Confidence, Principal, RbacSubject};

/// A chain may have hundreds of roles, so its description names at most this many of them, and at
/// most this many conditions.
pub(super) const MOST_NAMED: usize = 6;
/// A route remembers this many of the roles that it relies on.
const MOST_ROLES: usize = 40;

/// Describes the undecided conditions of IAM's policies on the way from `start`.
pub(super) fn conditions(reached: &[Reached], start: usize) -> Vec<String> {
    let mut all = Vec::new();
    // The conditions on a pattern's match wait for the role that has the pattern.
    let mut own = Vec::new();
    for here in path(reached, start) {
        let Some((next, link)) = &here.next else { break };
        if here.certainty == Some(Confidence::High) && own.is_empty() {
            break;
        }
        if all.len() >= MOST_NAMED {
            all.push("and more conditions further on".to_owned());
            break;
        }
        own.extend(link.verdict().into_iter().flat_map(|verdict| &verdict.reasons).cloned());
        match link {
            Link::Match { lacks_tags: true, .. } | Link::Trust { lacks_tags: true, .. } => {
                own.push(WITHOUT_TAGS.to_owned());
            }
            Link::Pod(pod) => own.extend(pod.conditions.iter().cloned()),
            Link::Permission(_) => all.append(&mut own),
            _ => {}
        }
        if let Some(role) = reached[*next].node.policy() {
            all.extend(own.drain(..).map(|it| format!("to assume {}: {it}", role.role.short())));
        }
    }
    all
}

/// Whether an SCP that was not read may close the way from `start`.
pub(super) fn lacks_scps(reached: &[Reached], start: usize) -> bool {
    let mut verdicts = path(reached, start).filter_map(|here| here.next.as_ref()?.1.verdict());
    verdicts.any(|verdict| verdict.lacks_scps)
}

pub(super) const WITHOUT_SCPS: &str = "unless an SCP denies it; the SCPs were not read";

pub(super) const WITHOUT_TAGS: &str = "only if the pod's association disables session tags, \
    because a trust policy does not allow sts:TagSession";

/// Shortens a list of roles, by leaving out the middle of a long one.
pub(super) fn abridged(roles: &[&Principal], name: fn(&Principal) -> String) -> Vec<String> {
    if roles.len() <= MOST_NAMED {
        return roles.iter().map(|role| name(role)).collect();
    }
    let skipped = format!("{} more roles", roles.len() - 2);
    vec![name(roles[0]), skipped, name(roles[roles.len() - 1])]
}

/// Describes the way from `start` to a goal in the cluster `home`.
pub(super) fn escalation(reached: &[Reached], start: usize, home: &ClusterArn) -> Escalation {
    let mut writer =
        Writer { home, steps: Vec::new(), roles: Vec::new(), is_by_pod: false, policy: None };
    let mut route = Route::new(reached[start].certainty.unwrap_or(Confidence::Low));
    let mut doubts = Vec::new();
    for here in path(reached, start) {
        let Some((next, link)) = &here.next else { break };
        let role = reached[*next].node.policy().map(|policy| &policy.role);
        if let Some((verdict, caller)) = link.verdict().zip(here.node.policy()) {
            let room = MOST_ROLES.saturating_sub(route.permits.len());
            route.permits.extend(Permit::all(&caller.role, verdict).take(room));
            route.lacks_scps |= verdict.lacks_scps;
            if writer.roles.is_empty() && !matches!(link, Link::Permission(_)) {
                writer.policy = verdict.policies().next().map(ToString::to_string);
            }
        }
        match (link, &here.node) {
            (Link::Kubernetes(Words::Doubt(why)), _) => doubts.push(why.to_string()),
            (Link::Kubernetes(words), Node::Kubernetes(cluster, _)) => {
                writer.add(words, &cluster.arn);
            }
            (Link::Pod(pod), Node::Kubernetes(_, node)) => {
                if *node == ADMIN {
                    let (action, by) = ("run a workload as".into(), "as its admin".into());
                    writer.add(&Words::Step { action, by }, &pod.cluster);
                }
                writer.extend(&format!(" {}", service_accounts(&pod.account)));
                writer.is_by_pod = true;
                writer.roles.extend(pod.first_role.iter().chain(role));
                doubts.extend(pod.doubt.clone());
                route.clusters.insert(pod.cluster.clone());
            }
            (Link::SignIn, _) => {
                writer.end_chain(&mut route);
                if let Node::Kubernetes(cluster, node) = &reached[*next].node {
                    let entrant = cluster.entrant(*node).filter(|_| cluster.arn == *home);
                    route.needs_sign_ins |= entrant.is_some_and(|it| it.via == Entrance::Log);
                }
            }
            (Link::Permission(means), _) => {
                writer.end_chain(&mut route);
                writer.steps.extend(means.steps());
                if let Node::Kubernetes(abroad, _) = &reached[*next].node {
                    writer.extend(&format!(", to become admin of {}", abroad.arn.short()));
                }
                route.assumes.extend(role.filter(|_| route.assumes.len() < MOST_ROLES).cloned());
            }
            _ => writer.roles.extend(role),
        }
    }
    route.steps = writer.steps;
    route.conditions = conditions(reached, start);
    match reached[start].certainty {
        Some(_) if route.steps.is_empty() => Escalation::None,
        Some(_) if route.lacks_scps => {
            route.confidence = route.confidence.min(Confidence::Medium);
            route.conditions.push(WITHOUT_SCPS.to_owned());
            Escalation::Route(route)
        }
        Some(_) => Escalation::Route(route),
        // A doubt inside one cluster stands for itself.
        None if route.assumes.is_empty() && route.permits.is_empty() => Escalation::Unknown(doubts),
        None => {
            let doubts = route.conditions.iter().chain(&doubts).join("; ");
            Escalation::Unknown(vec![format!("it can {route}; {doubts}")])
        }
    }
}

/// Describes the service accounts that a username, which may have wildcards, stands for.
fn service_accounts(username: &str) -> String {
    match service_account(username) {
        Some(("*", "*")) => "any service account".to_owned(),
        Some((namespace, "*")) => format!("any service account in {namespace}"),
        _ => format!("the {}", RbacSubject::User(username.to_owned())),
    }
}

struct Writer<'a> {
    home: &'a ClusterArn,
    steps: Vec<Step>,
    /// The roles that are assumed one after another, and have yet to be written.
    roles: Vec<&'a Principal>,
    /// Whether a pod assumes those roles, as part of the last step.
    is_by_pod: bool,
    /// The identity policy that allows assuming the first of those roles, if one is needed.
    policy: Option<String>,
}

impl Writer<'_> {
    fn add(&mut self, words: &Words, cluster: &ClusterArn) {
        match words {
            Words::Step { action, by } => {
                let action = if cluster == self.home {
                    action.to_string()
                } else {
                    format!("use the cluster {} to {action}", cluster.short())
                };
                self.steps.push(Step { action, by: by.to_string() });
            }
            Words::More(text) => self.extend(text),
            Words::Nothing | Words::Doubt(_) => {}
        }
    }

    fn extend(&mut self, text: &str) {
        if let Some(step) = self.steps.last_mut() {
            step.action.push_str(text);
        }
    }

    fn end_chain(&mut self, route: &mut Route) {
        let Some(first) = self.roles.first() else { return };
        let room = MOST_ROLES - route.assumes.len();
        route.assumes.extend(self.roles.iter().take(room).copied().cloned());
        let action =
            format!("assume {}", abridged(&self.roles, Principal::short).join(" and then "));
        if std::mem::take(&mut self.is_by_pod) {
            self.extend(&format!(", and {action}"));
        } else {
            let trust = format!("the trust policy of {}", first.short());
            let by = [trust].into_iter().chain(self.policy.take()).join(", and ");
            self.steps.push(Step { action, by });
        }
        self.roles.clear();
    }
}
