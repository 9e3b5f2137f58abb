//! Strings that are checked once, when they are parsed.

use std::ops::RangeInclusive;

/// Declares a string that has passed a check, a `Fn(&str) -> Result<(), String>`.
#[macro_export]
macro_rules! checked_text {
    ($($(#[$meta:meta])* $visibility:vis struct $name:ident = $check:expr;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
        $visibility struct $name(String);

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let check: fn(&str) -> Result<(), String> = $check;
                check(text).map(|()| Self(text.to_owned()))
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.0)
            }
        }
    )+};
}

/// Declares an enum whose variants the user spells as strings.
#[macro_export]
macro_rules! string_enum {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($variant:ident = $spelling:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
        $visibility enum $name {
            $(#[serde(rename = $spelling)] $variant,)+
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $($spelling => Ok(Self::$variant),)+
                    _ => Err(format!("{text:?} is not one of {:?}", [$($spelling),+])),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $spelling,)+
                })
            }
        }
    };
}

/// The usual rule for a name: a length, and ASCII letters, digits and `punctuation`.
pub fn check_name(name: &str, length: RangeInclusive<usize>, punctuation: &str) -> Result<(), String> {
    if let Some(odd) = name.chars().find(|each| !each.is_ascii_alphanumeric() && !punctuation.contains(*each))
    {
        return Err(format!("{name:?} contains {odd:?}; use letters, digits and any of {punctuation}"));
    }
    if !length.contains(&name.len()) {
        return Err(format!(
            "{name:?} has {} characters; use {} to {}",
            name.len(),
            length.start(),
            length.end()
        ));
    }
    Ok(())
}

/// `the 1 node` or `the 3 nodes`.
pub fn counted_nodes(count: impl ToString) -> String {
    let count = count.to_string();
    format!("the {count} node{}", if count == "1" { "" } else { "s" })
}
