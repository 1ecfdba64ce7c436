//! A macro for enums whose variants are spelt the same way in JSON, flags, the config and messages.

/// The first argument is a case style, as in serde's `rename_all`. The enum's definition follows.
macro_rules! word_enum {
    ($case:literal, $(#[$attribute:meta])* $visibility:vis enum $name:ident $variants:tt) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
        #[serde(rename_all = $case)]
        #[strum(serialize_all = $case)]
        $(#[$attribute])*
        $visibility enum $name $variants
    };
}

pub(crate) use word_enum;
