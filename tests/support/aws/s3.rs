//! S3 with path-style addresses and conditional writes.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use crate::support::call::{Call, Context, Handler};
use crate::support::wire::{Answer, Protocol, Refusal, Reply, Request, fields, tag};
use crate::support::world::World;

#[derive(Default)]
pub(crate) struct Bucket {
    pub objects: BTreeMap<String, Vec<u8>>,
    /// Without `s3:ListBucket`, a missing key is a 403.
    pub deny_listing: bool,
    /// If set, a call that is signed for another Region is redirected.
    pub region: Option<&'static str>,
}

impl Bucket {
    pub(crate) fn put(&mut self, key: &str, body: impl Into<Vec<u8>>) {
        self.objects.insert(key.to_owned(), body.into());
    }

    pub(crate) fn keys(&self, prefix: &str) -> Vec<String> {
        self.objects.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    pub(crate) fn text(&self, key: &str) -> String {
        String::from_utf8(self.objects[key].clone()).expect("a UTF-8 object")
    }
}

pub(super) fn route(request: &Request, call: &mut Call) -> Option<Handler> {
    let key = key(request);
    let (operation, action, handler): (&str, &str, Handler) =
        match (request.method.as_str(), key.is_empty()) {
            ("GET", true) if request.param("list-type") == Some("2") => {
                ("ListObjectsV2", "ListBucket", list)
            }
            ("HEAD", true) => ("HeadBucket", "ListBucket", list),
            ("GET", false) => ("GetObject", "GetObject", get),
            ("HEAD", false) => ("HeadObject", "GetObject", get),
            ("PUT", false) => ("PutObject", "PutObject", put),
            ("DELETE", false) => ("DeleteObject", "DeleteObject", delete),
            _ => return None,
        };
    let separator = if key.is_empty() { "" } else { "/" };
    call.operation = operation.into();
    call.action = format!("s3:{action}");
    call.resource = format!("arn:{}:s3:::{}{separator}{key}", call.partition(), request.path[0]);
    Some(handler)
}

fn key(request: &Request) -> String {
    request.path[1..].join("/")
}

fn etag(body: &[u8]) -> String {
    format!("\"{:.32}\"", hex::encode(Sha256::digest(body)))
}

fn bucket<'a>(
    world: &'a mut World,
    call: &Call,
    request: &Request,
) -> Result<&'a mut Bucket, Refusal> {
    let bucket = world.buckets.get_mut(&request.path[0]);
    let bucket = bucket
        .ok_or_else(|| Refusal::new(404, "NoSuchBucket", "The specified bucket does not exist"))?;
    if bucket.region.is_some_and(|region| region != call.region) {
        let message = "The bucket must be addressed using the specified endpoint.";
        return Err(Refusal {
            bucket_region: bucket.region,
            ..Refusal::new(301, "PermanentRedirect", message)
        });
    }
    Ok(bucket)
}

fn no_such_key() -> Refusal {
    Refusal::new(404, "NoSuchKey", "The specified key does not exist.")
}

fn get(Context { world, call, request, .. }: &mut Context) -> Answer {
    let bucket = bucket(world, call, request)?;
    match bucket.objects.get(&key(request)) {
        Some(body) => {
            Ok(Reply::new("application/octet-stream", body.clone()).header("etag", etag(body)))
        }
        None if bucket.deny_listing => Err(call.denied(Protocol::S3, "")),
        None => Err(no_such_key()),
    }
}

fn check_conditions(request: &Request, current: Option<&Vec<u8>>) -> Result<(), Refusal> {
    let holds = match (request.header("if-match"), current) {
        (Some(_), None) => return Err(no_such_key()),
        (Some(wanted), Some(body)) => etag(body).trim_matches('"') == wanted.trim_matches('"'),
        (None, _) => request.header("if-none-match").is_none() || current.is_none(),
    };
    let message = "At least one of the pre-conditions you specified did not hold";
    holds.then_some(()).ok_or_else(|| Refusal::new(412, "PreconditionFailed", message))
}

fn put(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (bucket, key) = (bucket(world, call, request)?, key(request));
    check_conditions(request, bucket.objects.get(&key))?;
    let body = if request
        .header("content-encoding")
        .is_some_and(|encoding| encoding.contains("aws-chunked"))
    {
        join_chunks(&request.body)
            .ok_or_else(|| Refusal::new(400, "IncompleteBody", "Bad chunk."))?
    } else {
        request.body.to_vec()
    };
    let reply = Reply::new("application/xml", "").header("etag", etag(&body));
    bucket.put(&key, body);
    Ok(reply)
}

/// Each chunk is `SIZE[;signature]\r\nDATA\r\n`. One of size 0 comes last, before the trailers.
fn join_chunks(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let (line, data) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
        let size = usize::from_str_radix(str::from_utf8(line).ok()?.split([';', '\r']).next()?, 16)
            .ok()?;
        if size == 0 {
            return Some(body);
        }
        body.extend(data.get(..size)?);
        rest = data.get(size + 2..)?;
    }
}

fn delete(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (bucket, key) = (bucket(world, call, request)?, key(request));
    check_conditions(request, bucket.objects.get(&key))?;
    bucket.objects.remove(&key);
    Ok(Reply::new("application/xml", "").status(204))
}

fn list(Context { world, call, request, .. }: &mut Context) -> Answer {
    let (paging, bucket) = (world.paging, bucket(world, call, request)?);
    if bucket.deny_listing {
        return Err(call.denied(Protocol::S3, ""));
    }
    let (prefix, after) =
        (request.param("prefix").unwrap_or_default(), request.param("start-after"));
    let keys =
        bucket.objects.keys().filter(|key| key.starts_with(prefix) && Some(key.as_str()) > after);
    // A key with the delimiter after the prefix is listed only up to there, as a folder.
    let names: BTreeSet<(&str, bool)> = keys
        .map(|key| {
            let end = request
                .param("delimiter")
                .and_then(|delimiter| Some(key[prefix.len()..].find(delimiter)? + delimiter.len()));
            end.map_or((key.as_str(), false), |end| (&key[..prefix.len() + end], true))
        })
        .collect();
    let size =
        request.param("max-keys").and_then(|size| size.parse().ok()).unwrap_or(1000).min(1000);
    let (page, next) = paging.page(names, request.param("continuation-token"), size)?;
    let mut result =
        fields(&[("Name", &request.path[0]), ("Prefix", prefix)]) + &tag("KeyCount", page.len());
    result += &tag("IsTruncated", next.is_some());
    result.extend(next.map(|next| tag("NextContinuationToken", next)));
    result.extend(page.into_iter().map(|(name, is_folder)| {
        if is_folder {
            return tag("CommonPrefixes", fields(&[("Prefix", name)]));
        }
        let body = &bucket.objects[name];
        let detail = fields(&[
            ("Key", name),
            ("ETag", &etag(body)),
            ("LastModified", "2026-01-01T00:00:00.000Z"),
        ]);
        tag("Contents", detail + &tag("Size", body.len()))
    }));
    Ok(Reply::new("application/xml", tag("ListBucketResult", result)))
}
