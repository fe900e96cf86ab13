//! The examples at the end of each command's help.

mod examples;
#[cfg(all(test, feature = "kwok", feature = "cluster-api", feature = "aws", feature = "azure", feature = "lab"))]
mod tests;

use std::fmt::Write;

use clap::Command;
use tenon_provider::Plugin;

use self::examples::Example;

pub fn add_examples(cli: Command, plugins: &[Box<dyn Plugin>]) -> Command {
    ending_with(cli, examples::FIRST_STEPS, plugins).mut_subcommands(|command| {
        let examples = examples::of(command.get_name());
        ending_with(command, examples, plugins)
    })
}

fn ending_with(command: Command, examples: &[Example], plugins: &[Box<dyn Plugin>]) -> Command {
    let mut text = String::new();
    for (purpose, arguments) in examples.iter().filter(|(_, arguments)| has_its_provider(arguments, plugins)) {
        let _infallible = write!(text, "\n  # {purpose}\n  tenon {arguments}\n");
    }
    if text.is_empty() {
        return command;
    }
    let heading = *command.get_styles().get_header();
    command.after_help(format!("{heading}Examples:{heading:#}{}", text.trim_end()))
}

/// A program can be built with other providers than ours, or with fewer.
fn has_its_provider(arguments: &str, plugins: &[Box<dyn Plugin>]) -> bool {
    let named = arguments.split(' ').skip_while(|word| *word != "--provider").nth(1);
    named.is_none_or(|name| plugins.iter().any(|plugin| plugin.name() == name))
}
