//! Reads an enum from the name that a person wrote.

use std::str::FromStr;

use strum::VariantNames;

/// Parses one of an enum's names in any letter case, listing the choices if it is none of them.
pub fn parse_name<T: FromStr + VariantNames>(name: &str) -> Result<T, String> {
    name.trim().parse().map_err(|_| format!("`{name}` is not one of: {}", T::VARIANTS.join(", ")))
}

/// Implements `Deserialize` with [`parse_name`].
#[macro_export]
macro_rules! deserialize_by_name {
    ($($name:ty),+) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let name = <String as serde::Deserialize>::deserialize(deserializer)?;
                $crate::names::parse_name(&name).map_err(serde::de::Error::custom)
            }
        }
    )+};
}
