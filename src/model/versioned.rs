//! Every stored file has a format version. A file from a later release is refused, and never read
//! in part.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The `schema_version` field of format version `N`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Version<const N: u32>;

impl<const N: u32> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(N)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(number: D) -> Result<Self, D::Error> {
        match u32::deserialize(number)? {
            found if found == N => Ok(Self),
            found => Err(D::Error::custom(format!("schema_version is {found}, not {N}"))),
        }
    }
}

impl<const N: u32> schemars::JsonSchema for Version<N> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        format!("Version{N}").into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "const": N })
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FormatError {
    #[error("its format is version {0}, from a later release; upgrade eks-access-auditor")]
    Newer(u32),
    #[error("it is damaged, or not that kind of file ({0})")]
    Damaged(#[from] serde_json::Error),
}

/// Use this with `skip_serializing_if`, to leave a field out of a file while it has its default
/// value.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A kind of stored file. Each kind numbers its own versions.
pub(crate) trait Versioned: DeserializeOwned {
    /// The `schema_version` that this release reads and writes.
    const VERSION: u32;
}

pub(crate) fn from_versioned_json<T: Versioned>(json: &[u8]) -> Result<T, FormatError> {
    #[derive(Deserialize)]
    struct Header {
        schema_version: u32,
    }

    serde_json::from_slice(json).map_err(|error| match serde_json::from_slice(json) {
        Ok(Header { schema_version }) if schema_version > T::VERSION => {
            FormatError::Newer(schema_version)
        }
        _ => error.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Deserialize)]
    struct Third {
        #[serde(rename = "schema_version")]
        _version: Version<{ Third::VERSION }>,
    }

    impl Versioned for Third {
        const VERSION: u32 = 3;
    }

    #[test]
    fn only_a_version_above_that_of_the_format_is_from_a_later_release() {
        let read = |version: u32| {
            from_versioned_json::<Third>(format!(r#"{{"schema_version":{version}}}"#).as_bytes())
        };
        assert!(matches!(read(2), Err(FormatError::Damaged(_))));
        assert!(read(3).is_ok());
        assert!(matches!(read(4), Err(FormatError::Newer(4))));
    }
}
