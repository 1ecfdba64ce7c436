//! Gives a scalar the type that Go gives it. Go follows YAML 1.1, but has no base-60 numbers.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

#[derive(Debug)]
pub(crate) struct Scalar {
    pub text: String,
    pub resolved: Type,
    pub style: Style,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Type {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    /// A date is a string too, because it reaches JSON as it was written.
    String,
    /// `<<` merges maps when it is a key, and is a string anywhere else.
    Merge,
    /// The text does not fit its tag, as in `!!int ten`.
    Mistagged,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// The text follows `|` or `>`.
    Block,
}

impl Scalar {
    pub(super) fn new(mut text: String, tag: Option<&str>, style: Style) -> Self {
        let fitting = |fits: fn(&Type) -> bool| Some(infer(&text)).filter(fits);
        let resolved = match tag.map(|tag| tag.strip_prefix("tag:yaml.org,2002:").ok_or(tag)) {
            None if style == Style::Plain => Some(infer(&text)),
            Some(Ok("merge") | Err("!")) if text == "<<" => Some(Type::Merge),
            Some(Ok("null")) => fitting(|found| *found == Type::Null),
            Some(Ok("bool")) => fitting(|found| matches!(found, Type::Bool(_))),
            Some(Ok("int")) => fitting(|found| matches!(found, Type::Int(_))),
            Some(Ok("float")) => fitting(|found| match *found {
                Type::Int(value) => i64::try_from(value).is_ok(),
                other => matches!(other, Type::Float(_)),
            }),
            Some(Ok("timestamp")) => starts_with_date(&text).then_some(Type::String),
            Some(Ok("binary")) => decode_base64(&text).map(|decoded| {
                text = decoded;
                Type::String
            }),
            _ => Some(Type::String),
        };
        Self { text, resolved: resolved.unwrap_or(Type::Mistagged), style }
    }

    pub(super) fn key_name(&self) -> String {
        match self.resolved {
            Type::Bool(value) => value.to_string(),
            Type::Int(value) => value.to_string(),
            _ => self.text.clone(),
        }
    }
}

/// Whether the text is still read as a string when it is written without quotes.
pub(crate) fn is_plain_string(text: &str) -> bool {
    infer(text) == Type::String
}

fn infer(text: &str) -> Type {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Type::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Type::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Type::Bool(false)
        }
        ".nan" | ".NaN" | ".NAN" => Type::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Type::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Type::Float(f64::NEG_INFINITY),
        "<<" => Type::Merge,
        _ => number(text).unwrap_or(Type::String),
    }
}

fn number(text: &str) -> Option<Type> {
    let is_digit = |character: char| character.is_ascii_digit();
    let may_be_number = match text.chars().next()? {
        '0'..='9' | '+' | '-' => true,
        // Go's own number syntax applies here, and requires a digit on each side of an underscore.
        '.' => text
            .split('_')
            .zip(text.split('_').skip(1))
            .all(|(before, after)| before.ends_with(is_digit) && after.starts_with(is_digit)),
        _ => false,
    };
    let digits = may_be_number.then(|| text.replace('_', ""))?;
    // Rust also reads `inf` and `nan`, and overflows to infinity. To Go, all three are strings.
    let float = || digits.parse().ok().filter(|value: &f64| value.is_finite());
    integer(&digits).map(Type::Int).or_else(|| float().map(Type::Float))
}

fn integer(text: &str) -> Option<i128> {
    if let Some(Ok(value)) = text.strip_prefix("0b").map(|bits| i64::from_str_radix(bits, 2)) {
        return Some(value.into());
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let value = if text.starts_with('-') { -i128::from(magnitude) } else { magnitude.into() };
    (unsigned == text || i64::try_from(value).is_ok()).then_some(value)
}

fn starts_with_date(text: &str) -> bool {
    let date = text.split(['T', 't', ' ']).next().unwrap_or_default();
    date.find('-') == Some(4) && jiff::civil::Date::strptime("%Y-%m-%d", date).is_ok()
}

fn decode_base64(text: &str) -> Option<String> {
    let config = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let engine = GeneralPurpose::new(&base64::alphabet::STANDARD, config);
    let bytes = engine.decode(text.replace(['\r', '\n'], "")).ok()?;
    // Go replaces each invalid byte, where `from_utf8_lossy` replaces each run of them.
    let repair = |chunk: std::str::Utf8Chunk| {
        chunk.valid().to_owned() + &"\u{fffd}".repeat(chunk.invalid().len())
    };
    Some(bytes.utf8_chunks().map(repair).collect())
}
