//! `tagwarden tag`

use std::io::{IsTerminal, Write, stderr, stdin, stdout};
use std::path::PathBuf;

use anyhow::ensure;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use reqwest::Method;
use serde_json::json;
use tagwarden_model::text::Printable;
use tagwarden_model::{Lock, Lockable, Worded};
use tagwarden_site::Secret;
use tagwarden_writing::single::{self, Reply, Request};

use super::Usage;
use super::running::{DaemonArg, path_segment};

/// Read, write, lock or kill one tag, through the running daemon
///
/// Passwords are 8 hex digits in a file, so that they reach no shell's history.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Args)]
struct Tag {
    /// Its EPC, in any form that `tagwarden epc` takes
    tag: String,
    /// Choose among tags that share the EPC
    #[arg(long, value_name = "HEX")]
    tid: Option<String>,
    /// Where it is. By default, any reader that may write
    #[arg(long, value_name = "NAME")]
    reader: Option<String>,
    /// Use only this port of the reader
    #[arg(long, value_name = "PORT")]
    antenna: Option<u16>,
    /// Its access password, or for `kill` its kill password
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: DaemonArg,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show a tag's memory
    Read {
        #[command(flatten)]
        tag: Tag,
        /// tid, user, epc or reserved, with any first word and count, like user:0:4 [default: tid user]
        #[arg(value_name = "BANK")]
        memory: Vec<String>,
    },
    /// Write a tag's EPC, user memory or a password
    #[command(group = clap::ArgGroup::new("what").required(true))]
    Write {
        #[command(flatten)]
        tag: Tag,
        /// The new EPC, in hex or as a URI
        #[arg(long, group = "what")]
        epc: Option<String>,
        /// Words for the user bank
        #[arg(long, group = "what", value_name = "HEX")]
        user: Option<String>,
        /// The first word of the user bank to write [default: 0]
        #[arg(long, value_name = "N", requires = "user")]
        word: Option<u16>,
        /// The new access password
        #[arg(long, group = "what", value_name = "FILE")]
        access_password_file: Option<PathBuf>,
        /// The new kill password
        #[arg(long, group = "what", value_name = "FILE")]
        kill_password_file: Option<PathBuf>,
    },
    /// Lock or unlock parts of a tag
    Lock {
        #[command(flatten)]
        tag: Tag,
        /// What to lock. A lock keeps out only those who cannot read the access password, so lock that too
        #[arg(required = true, value_name = "PART", value_parser = parts())]
        parts: Vec<Lockable>,
        /// Unlock instead
        #[arg(long)]
        unlock: bool,
        /// For good: no password can change it again
        #[arg(long, alias = "permalock")]
        permanent: bool,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Silence a tag for good
    Kill {
        #[command(flatten)]
        tag: Tag,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

fn parts() -> impl TypedValueParser<Value = Lockable> {
    PossibleValuesParser::new(Lockable::ALL.iter().map(|part| part.word()))
        .try_map(|word| Lockable::from_word(&word).ok_or("no such part"))
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let (Action::Read { tag, .. }
    | Action::Write { tag, .. }
    | Action::Lock { tag, .. }
    | Action::Kill { tag, .. }) = &args.action;
    let mut request = Request {
        reader: tag.reader.clone(),
        antenna: tag.antenna,
        tid: tag.tid.clone(),
        password: reveal(&tag.password_file)?,
        ..Request::default()
    };
    let (action, done) = match &args.action {
        Action::Read { memory, .. } => {
            request.memory.clone_from(memory);
            (single::Action::Read, "read")
        }
        Action::Write {
            epc,
            user,
            word,
            access_password_file,
            kill_password_file,
            ..
        } => {
            (request.epc, request.user, request.word) = (epc.clone(), user.clone(), *word);
            request.access_password = reveal(access_password_file)?;
            request.kill_password = reveal(kill_password_file)?;
            (single::Action::Write, "wrote")
        }
        &Action::Lock {
            ref parts,
            unlock,
            permanent,
            yes,
            ..
        } => {
            let lock = match (unlock, permanent) {
                (false, false) => Lock::Lock,
                (true, false) => Lock::Unlock,
                (false, true) => Lock::Permalock,
                (true, true) => Lock::Permaunlock,
            };
            request.confirm = permanent && (yes || ask(lock.word(), tag)?);
            (request.parts, request.lock) = (parts.clone(), Some(lock));
            (
                single::Action::Lock,
                if unlock { "unlocked" } else { "locked" },
            )
        }
        Action::Kill { yes, .. } => {
            request.confirm = *yes || ask("kill", tag)?;
            (single::Action::Kill, "killed")
        }
    };
    let path = format!("/tags/{}/{action}", path_segment(&tag.tag));
    let answer = tag
        .daemon
        .send(Method::POST, &path, &[], serde_json::to_vec(&request)?)?;
    let reply: Reply = serde_json::from_reader(answer)?;
    Ok(match tag.json {
        true => writeln!(stdout(), "{}", json!(reply)),
        false => print(done, reply),
    }?)
}

fn reveal(file: &Option<PathBuf>) -> anyhow::Result<Option<String>> {
    let revealed = file
        .clone()
        .map(|file| Secret::File(file).reveal())
        .transpose();
    Ok(revealed.map_err(|error| Usage(format!("{error:#}")))?)
}

/// Fails unless the answer is yes.
fn ask(verb: &str, tag: &Tag) -> anyhow::Result<bool> {
    let why = format!("to {verb} a tag cannot be undone; add --yes to do it without being asked");
    ensure!(stdin().is_terminal(), Usage(why));
    write!(
        stderr(),
        "{verb} {}? It cannot be undone. Type yes to go on: ",
        Printable(&tag.tag)
    )?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    ensure!(
        answer.trim().eq_ignore_ascii_case("yes"),
        "nothing was done"
    );
    Ok(true)
}

fn print(done: &str, mut reply: Reply) -> std::io::Result<()> {
    let mut out = stdout().lock();
    writeln!(
        out,
        "{done} {} at {}:{}",
        reply.uri, reply.reader, reply.antenna
    )?;
    let epc = reply
        .memory
        .remove("epc")
        .map(|bank| ("epc bank".into(), bank));
    let tid = reply.memory.remove("tid").or(reply.tid);
    let lines = [("epc", Some(reply.epc)), ("chip", reply.chip), ("tid", tid)];
    let lines = lines
        .into_iter()
        .filter_map(|(name, text)| Some((name.to_owned(), text?)));
    (lines.chain(epc).chain(reply.memory))
        .try_for_each(|(name, text)| writeln!(out, "  {:<10}{text}", format!("{name} ")))
}
