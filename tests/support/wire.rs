//! Requests, replies and errors, in each protocol's encoding.

use std::collections::BTreeMap;
use std::fmt::Display;

use http::HeaderMap;
use hyper::body::Bytes;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::builders::UUID;

pub(crate) use super::output::{items, text};

pub(crate) type Params = BTreeMap<String, String>;
pub(crate) type Answer = Result<Reply, Refusal>;

pub(crate) struct Request {
    pub method: http::Method,
    /// Split at each `/`, then percent-decoded.
    pub path: Vec<String>,
    pub query: Params,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub(crate) fn new(head: http::request::Parts, body: Bytes) -> Self {
        let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
        Self {
            path: head.uri.path().split('/').skip(1).map(decode).collect(),
            query: params(head.uri.query().unwrap_or_default().as_bytes()),
            method: head.method,
            headers: head.headers,
            body,
        }
    }

    pub(crate) fn segments(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn param(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// The body as JSON, or null.
    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(crate) fn form(&self) -> Params {
        params(&self.body)
    }
}

fn params(encoded: &[u8]) -> Params {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

pub(crate) struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
}

impl Reply {
    pub(crate) fn new(content_type: &str, body: impl Into<Bytes>) -> Self {
        Self {
            status: 200,
            headers: vec![("content-type", content_type.into())],
            body: body.into(),
        }
    }

    /// Leaves out null members, as AWS and Kubernetes do.
    pub(crate) fn json(mut body: Value) -> Self {
        drop_nulls(&mut body);
        Self::new("application/json", serde_json::to_vec(&body).expect("JSON serializes"))
    }

    /// The envelope of the Query protocol, which STS, IAM and SNS speak.
    pub(crate) fn query(operation: &str, result: &str) -> Self {
        let metadata = tag("ResponseMetadata", tag("RequestId", UUID));
        let result = tag(&format!("{operation}Result"), result);
        Self::new("text/xml", tag(&format!("{operation}Response"), result + &metadata))
    }

    pub(crate) fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => members.retain(|_, member| {
            drop_nulls(member);
            !member.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// An XML element around other elements.
pub(crate) fn tag(name: &str, inner: impl Display) -> String {
    format!("<{name}>{inner}</{name}>")
}

/// XML elements that hold text.
pub(crate) fn fields(fields: &[(&str, &str)]) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    fields.iter().map(|(name, text)| tag(name, escape(text))).collect()
}

/// The items of a JSON array; none for any other value.
pub(crate) fn strings(value: &Value) -> Vec<String> {
    items(value).iter().map(|item| text(item).to_owned()).collect()
}

/// A JSON string; empty for any other value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Protocol {
    RestJson,
    AwsJson,
    Query,
    S3,
    Kubernetes,
    Slack,
}

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
    /// The Region of a bucket that was called in another.
    pub bucket_region: Option<&'static str>,
}

impl Refusal {
    pub(crate) fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), bucket_region: None }
    }

    pub(crate) fn encode(&self, protocol: Protocol) -> Reply {
        let Self { status, code, message, bucket_region } = self;
        let detail = fields(&[("Code", code), ("Message", message)]);
        let reply = match protocol {
            Protocol::RestJson => {
                Reply::json(json!({"message": message})).header("x-amzn-errortype", *code)
            }
            Protocol::AwsJson => Reply::json(json!({"__type": code, "Message": message})),
            Protocol::Query => Reply::new("text/xml", tag("ErrorResponse", tag("Error", detail))),
            Protocol::S3 => Reply::new("application/xml", tag("Error", detail)),
            Protocol::Kubernetes => Reply::json(json!({
                "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
                "message": message, "reason": code, "code": status,
            })),
            Protocol::Slack => Reply::new("text/plain", *code),
        };
        let reply = bucket_region
            .iter()
            .fold(reply, |reply, name| reply.header("x-amz-bucket-region", *name));
        let says_when =
            *status == 429 && matches!(protocol, Protocol::Slack | Protocol::Kubernetes);
        if says_when { reply.header("retry-after", "1") } else { reply }.status(*status)
    }
}
