//! `#define`, and replacing what it names.

use std::collections::HashMap;
use std::rc::Rc;

use tactum_config::Place;

use super::cursor::too_deep;
use super::lexer::{Kind, Token, spell};
use super::{MAX_NESTING, Result};

/// Tokens of all files and of all replacements together. Long ones count several times.
const MAX_TOKENS: usize = 1_000_000;

struct Macro {
    parameters: Option<Vec<Rc<str>>>,
    body: Vec<Token>,
}

#[derive(Default)]
pub(super) struct Macros {
    defined: HashMap<Rc<str>, Rc<Macro>>,
    /// Those being replaced. Within its own replacement a macro's name is a plain word.
    active: Vec<Rc<str>>,
    depth: usize,
    spent: usize,
}

impl Macros {
    pub fn define(&mut self, name: &Token, rest: &[Token]) -> Result<()> {
        let (mut parameters, mut body) = (None, rest);
        if rest.first().is_some_and(|open| open.is("(") && !open.follows_blank) {
            let bad = || name.place.error("these parameters are not names", "write `NAME(a, b)`");
            let (list, length) = arguments(rest).ok_or_else(bad)?;
            let names = list.iter().filter(|_| length > 2).map(|tokens| match tokens {
                [only] if only.kind == Kind::Word => Ok(only.text.clone()),
                _ => Err(bad()),
            });
            (parameters, body) = (Some(names.collect::<Result<_>>()?), &rest[length..]);
        }
        self.defined.insert(name.text.clone(), Rc::new(Macro { parameters, body: body.into() }));
        Ok(())
    }

    pub fn undefine(&mut self, name: &str) {
        self.defined.remove(name);
    }

    pub fn has(&self, name: &str) -> bool {
        self.defined.contains_key(name)
    }

    pub fn charge(&mut self, tokens: &[Token], place: &Place) -> Result<()> {
        self.spent += tokens.iter().map(|token| 1 + token.text.len() / 64).sum::<usize>();
        if self.spent > MAX_TOKENS {
            let cause = "with includes and macros, the IDL has more than a million tokens";
            return Err(
                place.error(cause, "guard included files, and look for macros that multiply")
            );
        }
        Ok(())
    }

    pub fn expand(&mut self, mut tokens: &[Token], out: &mut Vec<Token>) -> Result<()> {
        while let [token, rest @ ..] = tokens {
            tokens = rest;
            let found =
                self.defined.get(&token.text).filter(|_| !self.active.contains(&token.text));
            let is_called = rest.first().is_some_and(|open| open.is("("));
            let Some(found) = found.filter(|it| it.parameters.is_none() || is_called).cloned()
            else {
                out.push(token.clone());
                continue;
            };
            let mut given = Vec::new();
            if let Some(parameters) = &found.parameters {
                let fits = |(list, _): &(Vec<_>, _)| list.len() == parameters.len().max(1);
                let (list, length) = arguments(rest).filter(fits).ok_or_else(|| {
                    let cause = format!("`{}` takes {} arguments", token.text, parameters.len());
                    token.place.error(cause, "give that many, and close the parenthesis")
                })?;
                self.charge(&rest[..length], &token.place)?;
                (given, tokens) = (list, &rest[length..]);
            }
            self.depth += 1;
            if self.depth > MAX_NESTING {
                return Err(too_deep(&token.place, "macros are"));
            }
            let replaced = self.substitute(&found, &given, &token.place)?;
            self.active.push(token.text.clone());
            self.expand(&replaced, out)?;
            self.active.pop();
            self.depth -= 1;
        }
        Ok(())
    }

    /// The tokens of the body take the place of the macro's use, so that messages point there.
    fn substitute(&mut self, found: &Macro, given: &[&[Token]], at: &Place) -> Result<Vec<Token>> {
        let (body, mut out) = (&found.body, Vec::<Token>::new());
        for (index, token) in body.iter().enumerate() {
            let follows = |sign| index > 0 && body[index - 1].is(sign);
            let is_pasted = follows("##") || body.get(index + 1).is_some_and(|it| it.is("##"));
            let parameter = found.parameters.iter().flatten().position(|name| *name == token.text);
            let (start, moved) = (out.len(), Token { place: at.clone(), ..token.clone() });
            match parameter.map(|position| given[position]) {
                None if token.is("##") || token.is("#") => {}
                None => out.push(moved),
                Some(argument) if follows("#") => {
                    let text = spell(argument).replace('\\', r"\\").replace('"', "\\\"");
                    out.push(Token {
                        kind: Kind::Quoted,
                        text: format!("\"{text}\"").into(),
                        ..moved
                    });
                }
                Some(argument) if is_pasted => out.extend_from_slice(argument),
                Some(argument) => self.expand(argument, &mut out)?,
            }
            let is_plain = |token: &Token| matches!(token.kind, Kind::Word | Kind::Number);
            let joins = follows("##") && 0 < start && start < out.len();
            let start = if joins && out[start - 1..=start].iter().all(is_plain) {
                let right = out.remove(start);
                out[start - 1].text = format!("{}{}", out[start - 1].text, right.text).into();
                start - 1
            } else {
                start
            };
            self.charge(&out[start..], at)?;
        }
        Ok(out)
    }
}

/// Splits the list that `tokens` start with, and says how many tokens it has.
fn arguments(tokens: &[Token]) -> Option<(Vec<&[Token]>, usize)> {
    let (mut list, mut start, mut depth) = (Vec::new(), 1, 0);
    for (index, token) in tokens.iter().enumerate() {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if depth == 0 || depth == 1 && token.is(",") {
            list.push(&tokens[start..index]);
            start = index + 1;
        }
        if depth == 0 {
            return Some((list, start));
        }
    }
    None
}
