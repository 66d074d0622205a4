//! Finds the `lockpane` commands that a line names, in what bash, zsh, fish and PowerShell all read alike.
//!
//! Invariant: where the line could mean something else, it names less, and the person is asked.

use std::iter::Peekable;
use std::str::Chars;

use lockpane_system::shell::is_shell;

pub(super) const PROGRAM: &str = "lockpane";

/// A command's first word follows any of these.
const LEADING_WORDS: [&str; 18] = [
    "!", "and", "begin", "command", "do", "elif", "else", "env", "if", "nice", "noglob", "nohup", "not", "or", "then",
    "time", "until", "while",
];

const LOOPS: [&str; 7] = ["%", "for", "foreach", "foreach-object", "repeat", "until", "while"];

/// After any other command, a block in braces is kept for later.
const BLOCK_WORDS: [&str; 3] = ["elseif", "finally", "try"];

/// These run commands that are not on the line as if they were.
const HIDING_WORDS: [&str; 5] = [".", "eval", "iex", "invoke-expression", "source"];

const MAX_NESTING: usize = 32;

/// One call of the program.
#[derive(Debug, PartialEq)]
pub(super) struct Named {
    /// `None` is a word that the shell expands, into any number of arguments.
    pub arguments: Vec<Option<String>>,
    /// It is on a line with a loop.
    pub repeats: bool,
}

impl Named {
    pub fn matches(&self, arguments: &[String]) -> bool {
        // Each is whether the words so far can give that many arguments.
        let mut reached = vec![false; arguments.len() + 1];
        reached[0] = true;
        for word in &self.arguments {
            let earlier = reached.clone();
            for count in 0..reached.len() {
                reached[count] = match word {
                    None => earlier[count] || count > 0 && reached[count - 1],
                    // The system does not show empty arguments at the end.
                    Some(word) if word.is_empty() && count == arguments.len() && earlier[count] => true,
                    Some(word) => count > 0 && earlier[count - 1] && arguments[count - 1] == *word,
                };
            }
        }
        reached[arguments.len()]
    }
}

#[derive(Default)]
struct Word {
    text: String,
    is_expanded: bool,
}

impl Word {
    fn is_among(&self, words: &[&str]) -> bool {
        words.iter().any(|word| word.eq_ignore_ascii_case(&self.text))
    }
}

/// Returns `None` if the line is not finished.
pub(super) fn named_in(line: &str) -> Option<Vec<Named>> {
    let mut reader = Reader { rest: line.chars().peekable(), commands: Vec::new(), defines: false, has_body: false };
    reader.read_list(None, 0)?;
    let (mut named, mut repeats, mut hides) = (Vec::new(), false, false);
    for words in reader.commands {
        let is_assignment = |text: &str| text.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let leads = |word: &&Word| LEADING_WORDS.contains(&&*word.text) || is_assignment(&word.text);
        // PowerShell assigns a command's output with `$name = command`.
        let words =
            if words.get(1).is_some_and(|it| it.text == "=") && words[0].is_expanded { &words[2..] } else { &words };
        let (leading, command) = words.split_at(words.iter().take_while(leads).count());
        repeats |= leading.iter().chain(command.first()).any(|word| word.is_among(&LOOPS));
        let Some((program, arguments)) = command.split_first() else { continue };
        let name = program.text.to_ascii_lowercase();
        let is_ours = program.text.rsplit('/').next() == Some(PROGRAM);
        // A script that ends in `exec` takes the place of a command on the line.
        let is_script = !is_ours && name.contains('/') || is_shell(&name) || name.ends_with(".ps1");
        hides |= HIDING_WORDS.contains(&&*name) || is_script;
        reader.defines |= name == "function";
        if is_ours && arguments.first().is_none_or(|it| !it.is_expanded) {
            named.push(arguments.iter().map(|word| (!word.is_expanded).then(|| word.text.clone())).collect::<Vec<_>>());
        }
    }
    // A function's body runs later, for whoever calls it.
    named.retain(|arguments| !(reader.defines || hides && arguments.contains(&None)));
    Some(named.into_iter().map(|arguments| Named { arguments, repeats: repeats && !hides }).collect())
}

struct Reader<'a> {
    rest: Peekable<Chars<'a>>,
    commands: Vec<Vec<Word>>,
    defines: bool,
    /// What follows this line is a here-document.
    has_body: bool,
}

impl Reader<'_> {
    fn read_list(&mut self, end: Option<char>, depth: usize) -> Option<()> {
        (depth < MAX_NESTING).then_some(())?;
        let (mut words, mut is_target) = (Vec::<Word>::new(), false);
        while let Some(&next) = self.rest.peek().filter(|&&next| Some(next) != end) {
            match next {
                ' ' | '\t' => drop(self.rest.next()),
                '#' => while self.rest.next_if(|&c| c != '\n').is_some() {},
                '\n' if self.has_body => self.rest.by_ref().for_each(drop),
                '\n' | ';' | '&' | '|' | ')' => {
                    self.rest.next();
                    self.commands.push(std::mem::take(&mut words));
                }
                '<' | '>' => {
                    let operator: String = std::iter::from_fn(|| self.rest.next_if(|&c| "<>&|".contains(c))).collect();
                    (self.has_body, is_target) = (self.has_body || operator == "<<", true);
                }
                '{' | '}' if self.is_at_brace(next, &words) => {
                    self.rest.next();
                    let runs_now =
                        |first: &Word| [&LEADING_WORDS[..], &LOOPS, &BLOCK_WORDS].iter().any(|it| first.is_among(it));
                    self.defines |= next == '{' && !words.first().is_none_or(runs_now);
                    self.commands.push(std::mem::take(&mut words));
                }
                _ => {
                    let word = self.read_word(end, depth)?;
                    let is_descriptor = matches!(self.rest.peek(), Some('<' | '>'))
                        && word.as_ref().is_some_and(|word| word.text.chars().all(|c| c.is_ascii_digit() || c == '*'));
                    words.extend(word.filter(|_| !is_descriptor && !std::mem::take(&mut is_target)));
                }
            }
        }
        self.commands.push(words);
        (self.rest.next() == end).then_some(())
    }

    /// Whether the next character opens or closes a block, and is no part of an argument.
    fn is_at_brace(&self, brace: char, words: &[Word]) -> bool {
        let stands_alone = self.rest.clone().nth(1).is_none_or(|after| " \t\n;|".contains(after));
        stands_alone || brace == '{' && words.first().is_some_and(|first| first.is_among(&LOOPS[..1]))
    }

    /// The inner `None` is a line break that was escaped between words.
    fn read_word(&mut self, end: Option<char>, depth: usize) -> Option<Option<Word>> {
        let (mut found, mut quote) = (None::<Word>, None);
        let goes_on = |c: char, quote: Option<char>| quote.is_some() || !" \t\n;&|)<>".contains(c) && Some(c) != end;
        while let Some(c) = self.rest.next_if(|&c| goes_on(c, quote)) {
            if c == '\\' && quote != Some('\'') && self.rest.next_if_eq(&'\n').is_some() {
                self.rest.peek()?;
                continue;
            }
            let word = found.get_or_insert_default();
            let is_substitution = c == '(' && (quote.is_none() || quote == Some('"') && word.text.ends_with('$'));
            match (c, quote) {
                (_, Some(open)) if c == open => quote = None,
                ('\'' | '"', None) => quote = Some(c),
                // The shells differ over a backslash, even in single quotes.
                ('\\', _) => {
                    word.is_expanded = true;
                    word.text.extend(if quote == Some('\'') { None } else { Some(self.rest.next()?) });
                }
                (_, Some('\'')) => word.text.push(c),
                _ if is_substitution || c == '`' => {
                    word.is_expanded = true;
                    while self.rest.next_if_eq(&' ').is_some() {}
                    self.defines |= is_substitution && self.rest.peek() == Some(&')');
                    self.read_list(Some(if is_substitution { ')' } else { '`' }), depth + 1)?;
                }
                _ => {
                    word.is_expanded |= c == '$' || quote.is_none() && "*?[{~".contains(c);
                    word.text.push(c);
                }
            }
        }
        quote.is_none().then_some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_names_only_what_it_would_run_itself() {
        let cases = [
            ("lockpane kill-pane -t 2", "kill-pane -t 2", true),
            ("lockpane kill-pane -t 2", "kill-pane -t 3", false),
            ("lockpane kill-pane -t 2", "kill-pane", false),
            ("cd x && A=b ~/bin/lockpane agents 2>&1 >out | less", "agents", true),
            ("lockpane rename-tab 'a; b' \"c d\"", "rename-tab 'a; b' 'c d'", true),
            ("lockpane rename-tab ''", "rename-tab", true),
            ("lockpane new-tab \\\n  -- ls *.rs $MORE", "new-tab -- ls a.rs b.rs", true),
            ("id=$(lockpane new-tab); echo `lockpane info`", "new-tab", true),
            ("echo \"$(lockpane info)\"", "info", true),
            ("set id (lockpane new-tab); and lockpane info", "info", true),
            ("& lockpane info", "info", true),
            ("env A=1 nohup lockpane info", "info", true),
            ("{ lockpane info; }", "info", true),
            ("$text = lockpane info", "info", true),
            ("if ($?) { lockpane info } else { ls }", "info", true),
            ("1,2 | % { lockpane kill-pane -t $_ }", "kill-pane -t 2", true),
            ("lockpane kill-pane -t {1,2}", "kill-pane -t 1 2", true),
            ("$function:prompt = { lockpane info }", "info", false),
            ("Register-EngineEvent Idle -Action { lockpane info }", "info", false),
            ("./build; lockpane kill-pane -t $X", "kill-pane -t 1", false),
            ("lockpane $WHAT", "info", false),
            ("echo lockpane info", "info", false),
            ("echo 'a; lockpane info' \"(lockpane info)\"", "info", false),
            ("true # ; lockpane info", "info", false),
            ("eval lockpane info", "info", false),
            ("eval 'true; lockpane info'", "info", false),
            ("PROMPT_COMMAND='lockpane info'", "info", false),
            ("hook() { true; lockpane info; }", "info", false),
            ("function hook --on-event fish_prompt; lockpane info; end", "info", false),
            ("cat <<END\nlockpane info\nEND", "info", false),
            ("source x; lockpane kill-pane $X", "kill-pane -t 1", false),
            ("source x; lockpane info", "info", true),
            ("not-lockpane info", "info", false),
        ];
        for (line, arguments, expected) in cases {
            let arguments = shell_words::split(arguments).unwrap();
            assert_eq!(named_in(line).unwrap().iter().any(|it| it.matches(&arguments)), expected, "{line}");
        }
    }

    #[test]
    fn a_loop_repeats_its_commands_unless_it_may_hide_others() {
        let repeats = |line| named_in(line).unwrap()[0].repeats;
        assert!(
            repeats("for i in 1 2; do lockpane kill-pane -t $i; done") && repeats("while lockpane info; do :; done")
        );
        assert!(!repeats("lockpane info") && !repeats("for i in 1; do . x; lockpane info; done"));
    }

    #[test]
    fn an_open_quote_or_bracket_or_a_last_backslash_leaves_the_line_unfinished() {
        for line in ["lockpane 'a", "lockpane \"a", "lockpane $(a", "lockpane \\", &"(".repeat(100_000)] {
            assert_eq!(named_in(line), None, "{line:.20}");
        }
    }
}
