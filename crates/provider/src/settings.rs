//! A provider's flags.

use std::{collections::BTreeMap, fmt, str::FromStr};

use crate::Error;

/// A flag and its environment variable. The flag wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// In lower case with hyphens, without the leading `--`.
    pub flag: &'static str,
    pub variable: &'static str,
    pub help: &'static str,
    pub default: Option<&'static str>,
    /// The flag without a value means `true`.
    pub is_switch: bool,
    /// `--help` leaves it out.
    pub is_hidden: bool,
}

impl Setting {
    pub const fn new(flag: &'static str, variable: &'static str, help: &'static str) -> Self {
        Self { flag, variable, help, default: None, is_switch: false, is_hidden: false }
    }

    pub const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub const fn switch(self) -> Self {
        Self { is_switch: true, ..self }
    }

    pub const fn hidden(self) -> Self {
        Self { is_hidden: true, ..self }
    }

    /// An error that names this setting. `fix` says what to write instead.
    pub fn invalid(&self, fix: impl fmt::Display) -> Error {
        Error::Invalid(format!("--{} (or {}): {fix}", self.flag, self.variable))
    }
}

/// The values that the user gave, by flag. An empty value counts as none.
#[derive(Clone, Default)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn get(&self, setting: &Setting) -> Option<&str> {
        self.0.get(setting.flag).map(String::as_str).filter(|value| !value.is_empty()).or(setting.default)
    }

    /// Whether the user gave an empty value, for a setting where that means something else than the default.
    pub fn is_blank(&self, setting: &Setting) -> bool {
        self.0.get(setting.flag).is_some_and(String::is_empty)
    }

    pub fn require(&self, setting: &Setting) -> Result<&str, Error> {
        self.get(setting).ok_or_else(|| setting.invalid(format_args!("missing; set it to this: {}", setting.help)))
    }

    /// The error does not repeat the value, which may be a secret.
    pub fn parse<T: FromStr<Err: fmt::Display>>(&self, setting: &Setting) -> Result<T, Error> {
        self.require(setting)?.parse().map_err(|error| setting.invalid(format_args!("{error}. {}", setting.help)))
    }

    /// Takes the spellings that Karpenter's flags take.
    pub fn is_on(&self, setting: &Setting) -> Result<bool, Error> {
        match self.get(setting) {
            Some("true" | "True" | "TRUE" | "t" | "T" | "1") => Ok(true),
            Some("false" | "False" | "FALSE" | "f" | "F" | "0") | None => Ok(false),
            Some(_) => Err(setting.invalid("write true or false")),
        }
    }
}

impl<F: Into<String>, V: Into<String>> FromIterator<(F, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (F, V)>>(values: I) -> Self {
        Self(values.into_iter().map(|(flag, value)| (flag.into(), value.into())).collect())
    }
}

/// Shows no values, since some are secrets.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
