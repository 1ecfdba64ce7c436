//! CloudWatch Logs, holding the clusters' audit and authenticator logs.

use serde_json::json;

use super::log_filter::{Filter, line_of};
use super::{page_size, require_region};
use crate::support::call::{Call, Context, Handler};
use crate::support::wire::{Answer, Refusal, Reply, Request, items, text};
use crate::support::{LogGroup, time};

const AUDIT: &str = "kube-apiserver-audit-0123456789abcdef0123456789abcdef";
const AUTHENTICATOR: &str = "authenticator-0123456789abcdef0123456789abcdef";
/// 1 January 2024. Events before it cannot be read newest first.
const EARLIEST_REVERSIBLE_MS: i64 = 1_704_067_200_000;

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    let input = request.json();
    let group = input["logGroupName"].as_str().or(input["logGroupIdentifier"].as_str())?;
    call.cluster = group
        .strip_prefix("/aws/eks/")
        .and_then(|group| group.strip_suffix("/cluster"))
        .map(str::to_owned);
    call.resource = call.arn(&format!("log-group:{group}:log-stream:"));
    (call.operation == "FilterLogEvents").then_some(filter_log_events)
}

fn filter_log_events(Context { world, call, request, .. }: &mut Context) -> Answer {
    require_region(world, call)?;
    let (input, paging) = (request.json(), world.paging);
    let invalid = |message| Refusal::new(400, "InvalidParameterException", message);
    match world.cluster(&call.cluster_id()).map(|cluster| cluster.conditions.log_group) {
        Some(LogGroup::InfrequentAccess) => {
            let message = "This operation is only supported on the Standard log class.";
            return Err(Refusal::new(400, "InvalidOperationException", message));
        }
        Some(LogGroup::Encrypted) => {
            let message = "The specified KMS key does not exist or is not allowed to be used with \
                this log group.";
            return Err(Refusal::new(400, "AccessDeniedException", message));
        }
        Some(LogGroup::Standard | LogGroup::Slow(_)) | None => {}
    }
    let group = world.cluster(&call.cluster_id()).map(|cluster| cluster.conditions.log_group);
    let cluster = world.cluster(&call.cluster_id()).map(|cluster| &*cluster);
    let cluster = cluster
        .filter(|cluster| {
            cluster.audit_log.is_some() || !cluster.conditions.authenticator_log.is_empty()
        })
        .ok_or_else(|| {
            Refusal::new(
                400,
                "ResourceNotFoundException",
                "The specified log group does not exist.",
            )
        })?;
    let filter = Filter::parse(text(&input["filterPattern"]))
        .ok_or_else(|| invalid("Invalid filter pattern"))?;
    let range =
        input["startTime"].as_i64().unwrap_or(0)..=input["endTime"].as_i64().unwrap_or(i64::MAX);
    // After the first page, the token decides the direction.
    let token = input["nextToken"].as_str().and_then(|token| token.split_once(':'));
    let backward = token.map_or(input["startFromHead"] == false, |(direction, _)| direction == "b");
    if backward && *range.start() < EARLIEST_REVERSIBLE_MS {
        return Err(invalid("startFromHead=false needs a startTime on or after Jan 1, 2024"));
    }
    let streams = items(&input["logStreamNames"]);
    let has_stream = |stream: &str| {
        stream.starts_with(text(&input["logStreamNamePrefix"]))
            && (streams.is_empty() || streams.iter().any(|name| name == stream))
    };
    let audit = cluster
        .audit_log
        .iter()
        .flatten()
        .map(|record| (time(text(&record["stageTimestamp"])), AUDIT, record));
    let authenticator =
        cluster.conditions.authenticator_log.iter().map(|(at, line)| (*at, AUTHENTICATOR, line));
    let mut events: Vec<_> = (audit.chain(authenticator).enumerate())
        .map(|(id, (at, stream, event))| (at.as_millisecond(), id, stream, event))
        .filter(|(at, _, stream, event)| {
            has_stream(stream) && range.contains(at) && filter.matches(event)
        })
        .collect();
    events.sort_by_key(|(at, ..)| *at);
    if backward {
        events.reverse();
    }
    let size = page_size(input["limit"].as_u64(), 10_000, 10_000)?;
    let token = token.map(|(_, token)| token);
    // A search with no pattern finds its first line at once.
    let (page, next) = if let Some(LogGroup::Slow(seconds)) = group.filter(|_| size > 1) {
        let (start, end) =
            (*range.start(), jiff::Timestamp::now().as_millisecond().min(*range.end()));
        let number: i64 = token.map_or(0, |token| token.parse().expect("a page number"));
        let page_of = |at: i64| if backward { end - at } else { at - start } / (seconds * 1000);
        events.retain(|(at, ..)| page_of(*at) == number);
        (events, (number < (end - start) / (seconds * 1000)).then(|| (number + 1).to_string()))
    } else {
        paging.page(events, token, size)?
    };
    let events = page.into_iter().map(|(at, id, stream, event)| {
        json!({
            "logStreamName": stream, "timestamp": at, "ingestionTime": at,
            "message": line_of(event), "eventId": format!("{id:056}"),
        })
    });
    let next = next.map(|next| format!("{}:{next}", if backward { "b" } else { "f" }));
    Ok(Reply::json(
        json!({"events": events.collect::<Vec<_>>(), "searchedLogStreams": [], "nextToken": next}),
    ))
}
