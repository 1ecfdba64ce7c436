//! Puts a path through the graph into words.

use itertools::Itertools;

use super::kubernetes::{ADMIN, Words, service_account};
use super::node::{Link, Node, Reached};
use super::route::{Escalation, Route, Step};
use super::search::path;
use crate::access::trust::delegation;
use crate::model::{ClusterArn, Confidence, Principal, RbacSubject};

/// A chain may have hundreds of roles, so its description names at most this many of them, and at
/// most this many conditions.
pub(super) const MOST_NAMED: usize = 6;
/// A route remembers this many of the roles that it relies on.
const MOST_ROLES: usize = 40;

/// Describes the undecided conditions of the trust policies on the way from `start`.
pub(super) fn conditions(reached: &[Reached], start: usize) -> Vec<String> {
    let mut all = Vec::new();
    let mut caller = None;
    // The conditions on a pattern's match wait for the role that has the pattern.
    let mut own = Vec::new();
    for here in path(reached, start) {
        caller = here.node.policy().map(|policy| &policy.role).or(caller);
        let Some((next, link)) = &here.next else { break };
        if here.certainty == Some(Confidence::High) && own.is_empty() {
            break;
        }
        if all.len() >= MOST_NAMED {
            all.push("and more conditions further on".to_owned());
            break;
        }
        let role = reached[*next].node.policy();
        let lacks_tags = match (link, role) {
            (Link::Match { conditions, lacks_tags }, _) => {
                own.extend(conditions.iter().cloned());
                *lacks_tags
            }
            (Link::Trust { position, is_delegated, lacks_tags }, Some(role)) => {
                if here.node.policy().is_some() {
                    own.extend(role.known_trustees()[*position].undecided());
                }
                own.extend(caller.filter(|_| *is_delegated).map(|it| delegation(it.account)));
                *lacks_tags
            }
            (Link::Pod(pod), _) => {
                own.extend(pod.conditions.iter().cloned());
                false
            }
            _ => false,
        };
        own.extend(lacks_tags.then(|| WITHOUT_TAGS.to_owned()));
        if let Some(role) = role {
            all.extend(own.drain(..).map(|it| format!("to assume {}: {it}", role.role.short())));
        }
    }
    all
}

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
    let mut writer = Writer { home, steps: Vec::new(), roles: Vec::new(), is_by_pod: false };
    let mut route = Route::new(reached[start].certainty.unwrap_or(Confidence::Low));
    let mut doubts = Vec::new();
    for here in path(reached, start) {
        let Some((next, link)) = &here.next else { break };
        let role = reached[*next].node.policy().map(|policy| &policy.role);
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
                let room = MOST_ROLES - route.assumes.len();
                route.assumes.extend(writer.roles.iter().take(room).copied().cloned());
                writer.end_chain();
            }
            _ => writer.roles.extend(role),
        }
    }
    route.steps = writer.steps;
    route.conditions = conditions(reached, start);
    match reached[start].certainty {
        Some(_) if route.steps.is_empty() => Escalation::None,
        Some(_) => Escalation::Route(route),
        // A doubt inside one cluster stands for itself.
        None if route.assumes.is_empty() => Escalation::Unknown(doubts),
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

    fn end_chain(&mut self) {
        let Some(first) = self.roles.first() else { return };
        let action =
            format!("assume {}", abridged(&self.roles, Principal::short).join(" and then "));
        if std::mem::take(&mut self.is_by_pod) {
            self.extend(&format!(", and {action}"));
        } else {
            self.steps.push(Step { action, by: format!("the trust policy of {}", first.short()) });
        }
        self.roles.clear();
    }
}
