//! Secrets that are known by where they stand in a command: after a program's short option, as its argument, or piped in.

use std::ops::Range;

use super::value::{Syntax, Value, rest_of_quoted, sample, value, value_if};
use super::{Found, is_among, is_blank, looks, run_end, within};

/// Only this much of a word is looked at to tell a user's name from what follows it.
const MAX_USER_BYTES: usize = 128;

const STORES: [&str; 8] =
    ["secret", "secrets", "user-secrets", "secretsmanager", "kv", "ssm", "--secret", "secret-tool"];
const STORING: [&str; 9] =
    ["set", "put", "create", "add", "update", "create-secret", "update-secret", "put-secret-value", "put-parameter"];
const STORED_VALUES: [&str; 7] = ["--body", "-b", "--value", "--secret-string", "--data", "--plaintext", "-v"];

/// Words which show that a command reads a secret from its standard input.
const READERS: [&str; 7] =
    ["--password-stdin", "--with-token", "--passphrase-fd", "--token-stdin", "--stdin", "chpasswd", "--data-file=-"];

/// How a program takes a secret.
#[derive(Clone, Copy, Default)]
enum Takes {
    #[default]
    Nothing,
    /// The secret follows one of these options with no blank between, as in `mysql -pSECRET`.
    Attached(&'static str),
    Options(&'static [&'static str]),
    /// The secret follows the user's name and this mark, in the value of one of these options.
    AfterUser(&'static [&'static str], u8),
    /// The secret follows the user's name and this mark, in any argument.
    InArgument(u8),
    /// The secret is the argument with this number, not counting options.
    Argument(u8),
}

fn takes(program: &[u8]) -> Option<Takes> {
    Some(match program {
        b"mysql" | b"mysqldump" | b"mysqladmin" | b"mysqlimport" | b"mysqlsh" | b"mysqlcheck" | b"mysqlshow" => {
            Takes::Attached("-p")
        }
        b"mariadb" | b"mariadb-dump" | b"mariadb-admin" | b"mycli" => Takes::Attached("-p"),
        b"7z" | b"7za" | b"7zz" | b"rar" | b"unrar" => Takes::Attached("-p"),
        b"sshpass" | b"login" | b"twine" | b"cqlsh" | b"useradd" | b"usermod" | b"cypher-shell" => {
            Takes::Options(&["-p"])
        }
        b"mongo" | b"mongosh" | b"mongodump" | b"mongorestore" | b"mongoexport" | b"mongoimport" => {
            Takes::Options(&["-p"])
        }
        b"redis-cli" | b"valkey-cli" | b"redis-benchmark" => Takes::Options(&["-a"]),
        b"sqlcmd" | b"bcp" | b"zip" | b"unzip" | b"ipmitool" | b"mosquitto_pub" | b"mosquitto_sub" => {
            Takes::Options(&["-P"])
        }
        b"ldapsearch" | b"ldapadd" | b"ldapmodify" | b"ldapdelete" | b"ldapwhoami" => Takes::Options(&["-w"]),
        b"ldappasswd" => Takes::Options(&["-w", "-s", "-a"]),
        b"add-generic-password" | b"add-internet-password" => Takes::Options(&["-w"]),
        b"unlock-keychain" | b"create-keychain" => Takes::Options(&["-p"]),
        b"ssh-keygen" => Takes::Options(&["-N", "-P"]),
        b"openssl" => Takes::Options(&["-k", "-K", "-hmac"]),
        b"snmpwalk" | b"snmpget" | b"snmpset" => Takes::Options(&["-c", "-A", "-X"]),
        b"curl" => Takes::AfterUser(&["-U", "-su", "-sSu", "-Lu", "-sLu", "-ku"], b':'),
        b"http" | b"https" | b"xh" => Takes::AfterUser(&["-a"], b':'),
        b"smbclient" | b"rpcclient" => Takes::AfterUser(&["-U", "--user"], b'%'),
        b"lftp" => Takes::AfterUser(&["-u"], b','),
        b"sqlplus" | b"expdp" | b"impdp" => Takes::InArgument(b'/'),
        b"ConvertTo-SecureString" | b"add-authtoken" => Takes::Argument(1),
        b"wpa_passphrase" | b"add_user" | b"change_password" => Takes::Argument(2),
        // These take `-p` for a port, and `sshpass` runs them.
        b"ssh" | b"scp" | b"sftp" | b"rsync" => Takes::Nothing,
        _ => return None,
    })
}

/// What the words of one command so far say about the next ones.
#[derive(Default)]
struct Command<'a> {
    takes: Takes,
    /// The quote that was open at the word which set `takes`, since a `;` inside another one ends nothing.
    quote: Option<u8>,
    previous: &'a [u8],
    /// How many words that are no options have followed the program, or the words that store a secret.
    arguments: u8,
    names_user: bool,
    /// It takes a password after the word `password`.
    spells_password: bool,
    /// It stores a secret, as `gh secret set` does.
    stores: bool,
    reads_secret: bool,
    /// It prints its arguments, the last of which so far is `printed`.
    prints: bool,
    printed: Option<Range<usize>>,
    /// What the command before it printed into it.
    piped: Option<Range<usize>>,
}

pub fn find(bytes: &[u8], found: &mut Found) {
    let (mut at, mut command, mut quote) = (0, Command::default(), None);
    while at < bytes.len() {
        match bytes[at..] {
            [b'\\', b'\n', ..] => at += 1,
            [b'\n', ..] => (command, quote) = (Command::default(), None),
            [b'|', ..] if quote == command.quote => {
                command = Command { piped: command.printed.take(), quote, ..Command::default() };
            }
            [b';' | b'&', ..] if quote == command.quote => command = Command { quote, ..Command::default() },
            [byte @ (b'"' | b'\''), ..] if quote.is_none_or(|open| open == byte) => quote = quote.xor(Some(byte)),
            [byte, ..] if is_in_word(byte) => {
                let (end, before) = (run_end(bytes, at, is_in_word), found.len());
                command.take(bytes, at..end, quote, found);
                // A quote that opens or closes within a secret still counts.
                let resume = found[before..].iter().map(|secret| secret.end).max().unwrap_or(end).max(end);
                let quotes = bytes[end..resume].iter().filter(|byte| b"\"'".contains(byte));
                quote = quotes.fold(
                    quote,
                    |open, &it| if open.is_none_or(|open| open == it) { open.xor(Some(it)) } else { open },
                );
                at = resume;
                continue;
            }
            _ => {}
        }
        at += 1;
    }
}

impl<'a> Command<'a> {
    fn take(&mut self, bytes: &'a [u8], at: Range<usize>, quote: Option<u8>, found: &mut Found) {
        let word = &bytes[at.clone()];
        let previous = std::mem::replace(&mut self.previous, word);
        // A value is read from its opening quote.
        let start = at.start - usize::from(at.start > 0 && quote == Some(bytes[at.start - 1]));
        let is_option = word[0] == b'-';
        if self.prints && !is_option && self.printed.as_ref().is_none_or(|last| last.end <= start) {
            self.printed = sample(bytes, start, Syntax::Shell).map(|value| value.at).or(self.printed.take());
        }
        // Those were words of a message, as in `--title 'add secret scanning'`.
        self.stores &= self.quote.is_none() || quote == self.quote;
        self.arguments = self.arguments.saturating_add(u8::from(!is_option));
        found.extend(if is_option { self.option(bytes, &at) } else { self.argument(bytes, start, word, previous) });

        let program = word.rsplit(|&byte| byte == b'/' || byte == b'=').next().unwrap_or(word);
        let is_pair = |store, verb| is_among(store, &STORES) && is_among(verb, &STORING);
        if let Some(takes) = takes(program) {
            (self.takes, self.quote, self.arguments) = (takes, quote, 0);
        } else if matches!(word, b"echo" | b"printf") {
            (self.prints, self.quote) = (true, quote);
        } else if previous == b"htpasswd" && is_option && word.contains(&b'b') {
            let has_file = !word.contains(&b'n');
            (self.takes, self.quote, self.arguments) = (Takes::Argument(2 + u8::from(has_file)), quote, 0);
        } else if matches!(word[0], b's' | b'p' | b'c' | b'a' | b'u' | b'-')
            && (is_pair(previous, word) || is_pair(word, previous))
        {
            (self.stores, self.reads_secret, self.quote, self.arguments) = (true, true, quote, 0);
        }
        self.spells_password |= matches!(program, b"nmcli" | b"mysqladmin" | b"mariadb-admin");
        self.reads_secret |= (is_option || word == b"chpasswd") && is_among(word, &READERS)
            || (previous, word) == (&b"sudo"[..], &b"-S"[..]);
        if self.reads_secret {
            found.extend(self.piped.take());
            let here_string = word.starts_with(b"<<<").then(|| run_end(bytes, at.start + 3, is_blank));
            found.extend(here_string.and_then(|start| whole(bytes, start)));
        }
    }

    fn option(&mut self, bytes: &[u8], at: &Range<usize>) -> Option<Range<usize>> {
        let word = &bytes[at.clone()];
        let name = word.split(|&byte| byte == b'=').next().unwrap_or(word);
        let is = |options: &[&str]| options.iter().any(|option| name == option.as_bytes());
        let next = if name.len() < word.len() { Some(at.start + name.len() + 1) } else { next_word(bytes, at.end) };
        let attached = |option: &str| {
            let start = word.starts_with(option.as_bytes()).then_some(at.start + option.len())?;
            let quote = at.start.checked_sub(1).map(|before| bytes[before]).filter(|byte| b"\"'".contains(byte));
            match quote {
                Some(quote) if bytes.get(start) == Some(&quote) => None,
                _ => quote.and_then(|quote| rest_of_quoted(bytes, start, quote)).or_else(|| password(bytes, start)),
            }
        };
        self.names_user |= is(&["-u", "-U", "--user", "--username"]);
        match self.takes {
            Takes::Attached(option) if word.starts_with(option.as_bytes()) => attached(option),
            Takes::Options(options) if is(options) => password(bytes, next?),
            Takes::Options(options) if let Some(secret) = options.iter().find_map(|option| attached(option)) => {
                Some(secret).filter(|secret| !looks::is_plain(&bytes[secret.clone()]) || options == ["-p"])
            }
            Takes::AfterUser(options, mark) if is(options) => after_user(bytes, next?, mark),
            Takes::AfterUser(_, b':') if word == b"-b" => {
                value_if(bytes, next?, Syntax::Shell, |cookies, _| cookies.contains(&b'='))
            }
            _ if is(&["-u", "--user", "--proxy-user"]) => after_user(bytes, next?, b':'),
            Takes::AfterUser(_, mark) if word.starts_with(b"-u") => after_user(bytes, at.start + 2, mark),
            _ if self.stores && is(&STORED_VALUES) => whole(bytes, next?),
            _ if self.stores && word.starts_with(b"-b") => attached("-b"),
            _ if self.stores && is(&["--from-literal"]) => after_user(bytes, next?, b'='),
            _ if self.names_user && is(&["-p", "-P"]) => {
                let is_odd = |text: &[u8], _: &Value| looks::is_opaque(text) && !looks::is_file(text);
                value_if(bytes, next?, Syntax::Shell, is_odd)
            }
            _ => None,
        }
    }

    fn argument(&self, bytes: &[u8], start: usize, word: &[u8], previous: &[u8]) -> Option<Range<usize>> {
        match self.takes {
            Takes::Argument(number) if number == self.arguments => whole(bytes, start),
            Takes::InArgument(mark) if word[0].is_ascii_alphabetic() && word.contains(&mark) => {
                let secret = after_user(bytes, start, mark)?;
                let length = bytes[secret.clone()].iter().rposition(|&byte| byte == b'@').unwrap_or(secret.len());
                Some(secret.start..secret.start + length)
            }
            _ if self.spells_password && previous == b"password" => whole(bytes, start),
            _ if self.stores && word.contains(&b'=') => after_user(bytes, start, b'='),
            _ if self.stores && self.arguments == 2 && !previous.starts_with(b"-") && !word.starts_with(b"<") => {
                value_if(bytes, start, Syntax::Shell, |text, _| looks::is_mixed(text) && !looks::is_file(text))
                    .filter(|_| previous != b"generic" && previous != b"tls")
            }
            // This covers `vault login TOKEN`, `cargo login TOKEN` and Redis's `AUTH PASSWORD`.
            _ if previous == b"login" || previous == b"AUTH" => {
                let is_odd = |text: &[u8]| looks::is_opaque(text) || previous == b"AUTH" && looks::is_mixed(text);
                value_if(bytes, start, Syntax::Shell, |text, _| is_odd(text) && !looks::is_file(text))
            }
            _ => None,
        }
    }
}

fn is_in_word(byte: u8) -> bool {
    !matches!(
        byte,
        b' ' | b'\t' | b'\r' | b'\n' | b'"' | b'\'' | b';' | b'|' | b'&' | b'(' | b'[' | b',' | b'`' | b'\\'
    )
}

/// Where the next word starts, in a command line or in a list of strings.
fn next_word(bytes: &[u8], end: usize) -> Option<usize> {
    let closed = run_end(within(bytes, end, 2), end, |byte| b"\"'\\".contains(&byte));
    let is_listed = closed > end && bytes.get(closed) == Some(&b',');
    let from = if is_listed { closed + 1 } else { closed };
    let mut next = run_end(bytes, from, |byte| is_blank(byte) || is_listed && byte == b'\n');
    if bytes[next..].starts_with(b"\\\n") {
        next = run_end(bytes, next + 2, is_blank);
    }
    (is_listed || next > closed).then_some(next)
}

fn whole(bytes: &[u8], start: usize) -> Option<Range<usize>> {
    value(bytes, start, Syntax::Shell).map(|value| value.at)
}

/// Neither the next option nor the ports in `docker run --name mysql -p 3306:3306` count as a password.
fn password(bytes: &[u8], start: usize) -> Option<Range<usize>> {
    value_if(bytes, start, Syntax::Shell, |text, value| {
        let is_ports = text.contains(&b':') && text.iter().all(|byte| byte.is_ascii_digit() || b":.".contains(byte));
        !is_ports && (value.is_quoted || !text.starts_with(b"-") || looks::is_opaque(text))
    })
}

/// The password in `USER:PASSWORD`. A number there is a group's id.
fn after_user(bytes: &[u8], start: usize, mark: u8) -> Option<Range<usize>> {
    let ahead = within(bytes, start, MAX_USER_BYTES);
    let end = run_end(ahead, start, |byte| byte != mark && !byte.is_ascii_whitespace());
    let quote = bytes.get(start).filter(|byte| b"\"'".contains(byte));
    let start = (ahead.get(end) == Some(&mark)).then_some(end + 1)?;
    let secret = quote.and_then(|&quote| rest_of_quoted(bytes, start, quote)).or_else(|| whole(bytes, start))?;
    let text = &bytes[secret.clone()];
    (mark != b':' || !text.starts_with(b"//") && (text.len() > 5 || !text.iter().all(u8::is_ascii_digit)))
        .then_some(secret)
}
