//! Types for names and ids, so that one kind cannot be passed where another is meant.

/// Defines types that are stored as plain text, and can be read wherever a `&str` is wanted.
macro_rules! names {
    ($($(#[$doc:meta])* $name:ident;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(transparent)]
        pub struct $name(String);

        impl<T: Into<String> + $crate::base::names::Plain> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into())
            }
        }

        #[allow(dead_code, reason = "not every kind of name needs both")]
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }

            /// The name of something that goes with this one.
            pub fn with_suffix(&self, suffix: impl std::fmt::Display) -> Self {
                Self(format!("{self}{suffix}"))
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<std::ffi::OsStr> for $name {
            fn as_ref(&self) -> &std::ffi::OsStr {
                self.0.as_ref()
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, text: &&str) -> bool {
                self.0 == *text
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    )+};
}
pub(crate) use names;

/// Text that is no kind of name yet. One kind of name never converts into another.
pub trait Plain {}

impl Plain for String {}
impl Plain for &str {}
