//! OpenSM's flags, from the library's table, and the ways in which OpenSM lets them be spelled.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use ibfab::sm::opensm::{Flag, Options};
use ibfab::wire::Guid;

const SET: &str = "set";
const GUID: &str = "guid";

/// The flags that were given, in their order.
#[derive(Debug, Default)]
pub(super) struct KeyFlags(Vec<Setting>);

enum Setting {
    Flag(&'static Flag, String),
    Key(String, String),
}

/// Shows no value, since some are secret.
impl std::fmt::Debug for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Flag(flag, _) => flag.long(),
            Self::Key(..) => SET,
        })
    }
}

impl KeyFlags {
    pub(super) fn applied_to(&self, options: Options) -> Options {
        self.0.iter().fold(options, |options, given| match given {
            Setting::Flag(flag, value) => options.with_flag(flag, value),
            Setting::Key(key, value) => options.with_key(key, value),
        })
    }
}

impl clap::Args for KeyFlags {
    fn augment_args(command: Command) -> Command {
        let set = Arg::new(SET).long(SET).value_name("KEY=VALUE").action(ArgAction::Append);
        let set =
            set.help("Set any key of opensm.conf, overriding the file").help_heading("Settings");
        command.arg(set).args(Flag::all().iter().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn argument(flag: &'static Flag) -> Arg {
    let argument =
        Arg::new(flag.long()).long(flag.long()).short(flag.short()).action(ArgAction::Append);
    let argument = match flag.value_name() {
        Some(name) => argument.value_name(name),
        None => argument.num_args(0).default_missing_value(""),
    };
    let (meaning, key) = (flag.meaning(), flag.key());
    match key.filter(|key| key.is_applied()) {
        Some(key) => argument.help(format!("{meaning}: {}", key.note())).help_heading("Settings"),
        None => argument
            .help(key.map_or(meaning, |key| format!("{}: {}", key.treatment(), key.note())))
            .help_heading("OpenSM flags that ibfab does not apply")
            .hide_short_help(true),
    }
}

impl clap::FromArgMatches for KeyFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let uses = |id| {
            let values = matches.get_many::<String>(id).into_iter().flatten();
            matches.indices_of(id).into_iter().flatten().zip(values)
        };
        let mut given = Vec::new();
        for flag in Flag::all() {
            given.extend(
                uses(flag.long()).map(|(at, value)| (at, Setting::Flag(flag, value.clone()))),
            );
        }
        for (at, assignment) in uses(SET) {
            let malformed = || clap::Error::raw(ErrorKind::InvalidValue, "--set takes KEY=VALUE");
            let (key, value) = assignment.split_once('=').ok_or_else(malformed)?;
            given.push((at, Setting::Key(key.trim().to_owned(), value.to_owned())));
        }
        // `--guid` sets a key too, so its position among the other flags matters.
        if let Some((at, guid)) = matches.index_of(GUID).zip(matches.get_one::<Guid>(GUID)) {
            given.push((at, Setting::Key(GUID.to_owned(), guid.to_string())));
        }
        given.sort_by_key(|&(at, _)| at);
        Ok(Self(given.into_iter().map(|(_, given)| given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// OpenSM takes long flags with one dash too, as in `-console off`, and its manual is loose about
/// `-` and `_`. This gives those of `ibfab sm` the spelling that the parser knows.
pub(crate) fn normalise_sm_flags(mut words: Vec<OsString>) -> Vec<OsString> {
    if words.get(1).is_some_and(|command| command == "sm") {
        let command = <super::Arguments as clap::Args>::augment_args(Command::new("sm"));
        let longs: Vec<_> =
            command.get_arguments().filter_map(Arg::get_long).chain(["help"]).collect();
        for word in &mut words[2..] {
            if let Some(normalised) = word.to_str().and_then(|word| long_form(word, &longs)) {
                *word = normalised.into();
            }
        }
    }
    words
}

fn long_form(word: &str, longs: &[&str]) -> Option<String> {
    let flag = word.strip_prefix("--").or(word.strip_prefix('-'))?;
    let (name, value) = flag.split_at(flag.find('=').unwrap_or(flag.len()));
    let plain = |name: &str| name.replace('_', "-");
    let exact = longs.iter().find(|long| plain(long) == plain(name));
    // Two letters after one dash are rather two flags, such as -or.
    let mut longer =
        longs.iter().filter(|long| name.len() > 2 && plain(long).starts_with(&plain(name)));
    let long = exact.or_else(|| longer.next().filter(|_| longer.next().is_none()))?;
    (name.len() > 1).then(|| format!("--{long}{value}"))
}
