//! A config value that can be written either as one word or in a long form, as a map or a list.

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer};

/// Either a single word or the long form.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(untagged, inline)]
pub(crate) enum WordOr<W, L> {
    Word(W),
    Long(L),
}

struct Visitor<W, L>(PhantomData<(W, L)>);

impl<'de, W: Deserialize<'de>, L: Deserialize<'de>> de::Visitor<'de> for Visitor<W, L> {
    type Value = WordOr<W, L>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a word, or the long form")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Self::Value, E> {
        W::deserialize(word.into_deserializer()).map(WordOr::Word)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        L::deserialize(MapAccessDeserializer::new(map)).map(WordOr::Long)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        L::deserialize(SeqAccessDeserializer::new(list)).map(WordOr::Long)
    }
}

// Deriving this with serde's `untagged` would replace each error with one that gives neither the
// cause nor the line.
impl<'de, W: Deserialize<'de>, L: Deserialize<'de>> Deserialize<'de> for WordOr<W, L> {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        value.deserialize_any(Visitor(PhantomData))
    }
}
