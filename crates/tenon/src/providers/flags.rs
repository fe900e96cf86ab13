//! Providers' flags, on the commands that need them.
//!
//! clap knows neither their variables nor their defaults: a shared flag can have another of each for every provider.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::{
    Arg, ArgMatches, Command,
    builder::{PossibleValue, PossibleValuesParser},
};
use tenon_provider::{Plugin, Setting};

pub const COMMANDS_WITH_FLAGS: [&str; 6] = ["run", "preflight", "plan", "explain", "catalog", "lab"];

/// Every use of one name, with its provider.
struct Flag(Vec<(&'static str, Setting)>);

/// It also gives each `--provider` its possible values.
pub fn add(cli: Command, plugins: &[Box<dyn Plugin>]) -> Result<Command> {
    let flags = merged(plugins)?;
    for command in cli.get_subcommands().filter(|command| COMMANDS_WITH_FLAGS.contains(&command.get_name())) {
        let own: BTreeSet<_> = command.get_arguments().filter_map(Arg::get_long).chain(["help"]).collect();
        for (provider, Setting { flag, .. }) in flags.iter().map(|flag| flag.0[0]) {
            ensure!(
                !own.contains(flag),
                "the provider {provider} has a flag --{flag}, and so has `tenon {}`; rename the provider's",
                command.get_name()
            );
        }
    }
    let args: Vec<_> = flags.iter().map(Flag::arg).collect();
    let names = || plugins.iter().map(|plugin| PossibleValue::new(plugin.name()).help(plugin.about()));
    Ok(cli.mut_subcommands(|command| {
        let command = command.mut_args(|arg| match arg.get_long() {
            Some("provider") => arg.value_parser(PossibleValuesParser::new(names())),
            _ => arg,
        });
        if COMMANDS_WITH_FLAGS.contains(&command.get_name()) { command.args(&args) } else { command }
    }))
}

pub fn value(matches: &ArgMatches, setting: &Setting) -> Option<String> {
    matches.subcommand()?.1.try_get_one(&id(setting)).ok()?.cloned()
}

/// It cannot be the name of a field, as the other IDs are.
fn id(setting: &Setting) -> String {
    format!("--{}", setting.flag)
}

fn merged(plugins: &[Box<dyn Plugin>]) -> Result<Vec<Flag>> {
    let (mut names, mut flags) = (BTreeSet::new(), Vec::<Flag>::new());
    for plugin in plugins {
        let name = plugin.name();
        ensure!(names.insert(name), "two providers are named {name}; rename one");
        for setting in plugin.settings() {
            let is_word = setting.flag.starts_with(|first: char| first.is_ascii_lowercase())
                && setting.flag.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
            let advice = "start it with a letter, and use only lower-case letters, digits and '-'";
            ensure!(is_word, "the provider {name} has a flag {:?}; {advice}", setting.flag);
            match flags.iter_mut().find(|known| known.0[0].1.flag == setting.flag) {
                Some(known) => known.0.push((name, setting)),
                None => flags.push(Flag(vec![(name, setting)])),
            }
        }
    }
    Ok(flags)
}

impl Flag {
    fn arg(&self) -> Arg {
        let (_, first) = &self.0[0];
        let providers: Vec<_> = self.0.iter().map(|(provider, _)| *provider).collect();
        let heading = format!("Provider{} {}", if providers.len() > 1 { "s" } else { "" }, providers.join(" and "));
        let arg = Arg::new(&*id(first).leak()).long(first.flag).help(self.help()).help_heading(&*heading.leak());
        let arg = arg.hide(self.0.iter().all(|(_, setting)| setting.is_hidden));
        match self.0.iter().any(|(_, setting)| setting.is_switch) {
            true => arg.value_name("BOOL").num_args(0..=1).default_missing_value("true"),
            // PEM starts with hyphens, and so does a negative number.
            false => arg.value_name("VALUE").allow_hyphen_values(true).value_parser(not_a_flag),
        }
    }

    fn help(&self) -> String {
        let describe = |Setting { help, variable, default, .. }: &Setting| {
            let default = default.map(|default| format!(" [default: {default}]")).unwrap_or_default();
            format!("{help} [env: {variable}]{default}")
        };
        let first = describe(&self.0[0].1);
        if self.0.iter().all(|(_, setting)| describe(setting) == first) {
            return first;
        }
        let lines: Vec<_> =
            self.0.iter().map(|(provider, setting)| format!("{provider}: {}", describe(setting))).collect();
        lines.join("\n")
    }
}

fn not_a_flag(text: &str) -> Result<String, &'static str> {
    let is_flag =
        text.strip_prefix("--").is_some_and(|name| name.starts_with(|first: char| first.is_ascii_lowercase()));
    if is_flag { Err("that is another flag; give this one a value") } else { Ok(text.to_owned()) }
}
