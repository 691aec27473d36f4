//! The lines that start with `#`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use tactum_config::{Place, Source};
use tactum_core::text::excerpt;

use super::cursor::Cursor;
use super::expression::Evaluator;
use super::lexer::{self, Kind, Token, spell};
use super::macros::Macros;
use super::{Constant, MAX_NESTING, Result, Settings};

/// Of all files together, each as often as it is read.
const MAX_TEXT: usize = 64 << 20;

/// What the parser has to know beside the tokens.
pub(super) enum Mark {
    Enter,
    Leave,
    Pragma(Cursor),
}

#[derive(Default)]
pub(super) struct Preprocessed {
    pub tokens: Vec<Token>,
    /// Each with the number of tokens before it.
    pub marks: Vec<(usize, Mark)>,
    pub named: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
    pub warnings: Vec<tactum_config::Diagnostic>,
}

pub(super) struct Preprocessor<'a> {
    settings: &'a Settings,
    macros: Macros,
    /// Text since the last directive. A macro's arguments may span lines.
    pending: Vec<Token>,
    done: Preprocessed,
    seen: HashSet<PathBuf>,
    only_once: HashSet<PathBuf>,
    depth: usize,
    text_read: usize,
}

struct Condition {
    place: Place,
    holds: bool,
    /// Whether no further branch can be taken.
    is_settled: bool,
}

impl<'a> Preprocessor<'a> {
    pub fn new(settings: &'a Settings) -> Result<Self> {
        let mut macros = Macros::default();
        for definition in settings.macros.iter().map(String::as_str).chain(["__TACTUM_IDL__"]) {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            let source = Source::new("-D", &format!("{name} {value}"));
            let tokens = lexer::lines(&source)?.concat();
            macros.define(first_word(&tokens, &source.whole())?, &tokens[1..])?;
        }
        let (pending, done, seen, only_once) = Default::default();
        Ok(Self { settings, macros, pending, done, seen, only_once, depth: 0, text_read: 0 })
    }

    pub fn named_file(&mut self, path: &Path) -> Result<()> {
        if self.seen.contains(&identity(path)) {
            return Ok(());
        }
        self.named_source(&Source::read(path)?, path)
    }

    pub fn named_source(&mut self, source: &Source, path: &Path) -> Result<()> {
        self.done.named.push(path.into());
        self.source(source, path)
    }

    pub fn finish(self) -> Preprocessed {
        self.done
    }

    fn source(&mut self, source: &Source, path: &Path) -> Result<()> {
        if self.seen.insert(identity(path)) {
            self.done.files.push(path.into());
        }
        self.text_read += source.text().len() + 4096;
        if self.text_read > MAX_TEXT {
            let cause = "with all that is included, the IDL is larger than 64 MiB";
            return Err(source.whole().error(cause, "put `#pragma once` into included files"));
        }
        self.mark(Mark::Enter);
        let mut conditions = Vec::<Condition>::new();
        for line in lexer::lines(source)? {
            let is_active = conditions.last().is_none_or(|condition| condition.holds);
            if is_active {
                self.macros.charge(&line, &line[0].place)?;
            }
            match line.as_slice() {
                [hash] if hash.is("#") => {}
                [hash, name, rest @ ..] if hash.is("#") => {
                    self.flush()?;
                    if !self.conditional(name, rest, &mut conditions)? && is_active {
                        self.directive(name, rest, path)?;
                    }
                }
                _ if is_active => self.pending.extend(line),
                _ => {}
            }
        }
        if let Some(open) = conditions.pop() {
            return Err(open.place.error("this condition never ends", "add its `#endif`"));
        }
        self.flush()?;
        self.mark(Mark::Leave);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.macros.expand(&std::mem::take(&mut self.pending), &mut self.done.tokens)
    }

    fn mark(&mut self, mark: Mark) {
        self.done.marks.push((self.done.tokens.len(), mark));
    }

    /// Whether it was `#if` or one of its kin.
    fn conditional(
        &mut self,
        name: &Token,
        rest: &[Token],
        open: &mut Vec<Condition>,
    ) -> Result<bool> {
        let place = &name.place;
        let stray =
            || place.error(format!("`#{}` has no `#if`", name.text), "add one, or remove this");
        match &*name.text {
            "if" | "ifdef" | "ifndef" => {
                let is_settled = open.last().is_some_and(|outer| !outer.holds);
                open.push(Condition { place: place.clone(), holds: false, is_settled });
            }
            "elif" | "else" => {}
            "endif" => return open.pop().map(|_| true).ok_or_else(stray),
            _ => return Ok(false),
        }
        let condition = open.last_mut().ok_or_else(stray)?;
        condition.holds = match &*name.text {
            _ if condition.is_settled => false,
            "else" => true,
            "if" | "elif" => self.holds(rest, place)?,
            test => self.macros.has(&first_word(rest, place)?.text) == (test == "ifdef"),
        };
        condition.is_settled |= condition.holds;
        Ok(true)
    }

    fn holds(&mut self, tokens: &[Token], place: &Place) -> Result<bool> {
        let (mut cursor, mut plain) = (Cursor::new(tokens.into(), place), Vec::new());
        while !cursor.has_ended() {
            let mut token = cursor.take();
            if token.is("defined") {
                let is_enclosed = cursor.eat("(");
                let text = if self.macros.has(&cursor.take().text) { "1" } else { "0" };
                (token.kind, token.text) = (Kind::Number, text.into());
                is_enclosed.then(|| cursor.expect(")")).transpose()?;
            }
            plain.push(token);
        }
        let mut cursor = Cursor::new(self.expanded(&plain)?, place);
        let named =
            &mut |cursor: &mut Cursor| Ok(Constant::Integer(cursor.take().is("true").into()));
        let value =
            Evaluator { cursor: &mut cursor, named, all_ones: None, is_bound: false }.evaluate()?;
        cursor.expect_end().map(|()| value != Constant::Integer(0))
    }

    fn expanded(&mut self, tokens: &[Token]) -> Result<Vec<Token>> {
        let mut out = Vec::new();
        self.macros.expand(tokens, &mut out).map(|()| out)
    }

    fn directive(&mut self, name: &Token, rest: &[Token], path: &Path) -> Result<()> {
        let (place, said) = (&name.place, || format!("the file says: {}", excerpt(&spell(rest))));
        match &*name.text {
            "define" => self.macros.define(first_word(rest, place)?, &rest[1..])?,
            "undef" => self.macros.undefine(&first_word(rest, place)?.text),
            "include" => self.include(rest, place, path)?,
            "pragma" if spell(rest) == "once" => _ = self.only_once.insert(identity(path)),
            "pragma" => {
                let (pragma, arguments) = rest.split_at(rest.len().min(1));
                let tokens = [pragma, &self.expanded(arguments)?].concat();
                self.mark(Mark::Pragma(Cursor::new(tokens, place)));
            }
            "error" => {
                return Err(place.error(said(), "define the macros that it expects, with -D"));
            }
            "warning" => self.done.warnings.push(place.note(said())),
            "line" | "ident" => {}
            _ if name.kind == Kind::Number => {}
            other => {
                let fix = "use #include, #define, #undef, #if, #ifdef, #ifndef or #pragma";
                return Err(place.error(format!("`#{}` is no directive", excerpt(other)), fix));
            }
        }
        Ok(())
    }

    fn include(&mut self, tokens: &[Token], place: &Place, from: &Path) -> Result<()> {
        let is_macro = tokens.first().is_some_and(|first| first.kind == Kind::Word);
        let written = if is_macro { spell(&self.expanded(tokens)?) } else { spell(tokens) };
        let within = |open, close| Some(written.strip_prefix(open)?.split_once(close)?.0);
        let name = within('"', '"')
            .or(within('<', '>'))
            .ok_or_else(|| place.error("this names no file", "write `#include \"file.idl\"`"))?;
        let name = name.replace('\\', "/");
        let mut folders: Vec<_> = self.settings.folders.iter().map(PathBuf::as_path).collect();
        folders.insert(
            if written.starts_with('"') { 0 } else { folders.len() },
            from.parent().unwrap_or(from),
        );
        let Some(path) = folders.iter().map(|folder| folder.join(&name)).find(|it| it.is_file())
        else {
            // These only declare the module `CORBA`, of which the usual names are built in.
            if matches!(&*name, "orb.idl" | "tao/orb.idl")
                || name.starts_with("tao/") && name.ends_with("Seq.pidl")
            {
                return Ok(());
            }
            let cause = format!("`{}` is in none of the folders searched", excerpt(&name));
            return Err(tokens[0]
                .place
                .error(cause, "name its folder with -I, and mind letter case"));
        };
        if self.only_once.contains(&identity(&path)) {
            return Ok(());
        } else if self.depth == MAX_NESTING {
            let cause = format!("files include each other more than {MAX_NESTING} deep");
            return Err(place.error(cause, "guard them with `#ifndef` or `#pragma once`"));
        }
        self.depth += 1;
        self.source(&Source::read(&path)?, &path)?;
        self.depth -= 1;
        Ok(())
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn first_word<'t>(tokens: &'t [Token], place: &Place) -> Result<&'t Token> {
    let word = tokens.first().filter(|first| first.kind == Kind::Word);
    word.ok_or_else(|| place.error("the macro's name is missing", "start with a letter or `_`"))
}
