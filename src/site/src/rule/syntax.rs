//! The grammar of rules. It knows calls, comparisons, words and quoted text, and nothing of what they mean.

use std::ops::Range;

use nom::branch::alt;
use nom::bytes::complete::{take_till, take_while1};
use nom::character::complete::{char, multispace0, one_of, satisfy, space1};
use nom::combinator::{peek, recognize};
use nom::multi::many0_count;
use nom::sequence::preceded;
use nom::{IResult, Offset, Parser};
use tagwarden_model::Worded;
use tagwarden_model::text::alternatives;

use super::{Comparator, Flaw, MAX_DEPTH, too_deep};

/// The longest that a rule's text may be, in bytes.
const MAX_LENGTH: usize = 16 << 10;

const QUOTES: [char; 2] = ['"', '\''];

#[derive(Clone, Debug, PartialEq)]
pub struct Term<'a> {
    pub at: Range<usize>,
    pub form: Form<'a>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form<'a> {
    /// A name, a variable such as `case:a`, or a duration.
    Word(&'a str),
    Quoted(&'a str),
    /// `field = "text"` or `field > 12`. What is on the right is a word or quoted text.
    Comparison(&'a str, Comparator, Box<Term<'a>>),
    Call(&'a str, Vec<Term<'a>>),
}

pub fn parse(text: &str) -> Result<Term<'_>, Flaw> {
    if text.len() > MAX_LENGTH {
        let flaw = Flaw::new(
            &(0..0),
            format!("the rule is longer than {MAX_LENGTH} bytes"),
        );
        return Err(flaw.help("give its parts names as rules of their own".to_owned()));
    }
    let grammar = Grammar { text };
    let (rest, term) = grammar.term(text, 0)?;
    match rest.trim_start() {
        "" => Ok(term),
        rest => Err(grammar.expected("the end of the rule", rest)),
    }
}

struct Grammar<'a> {
    text: &'a str,
}

impl<'a> Term<'a> {
    /// Its text, if it is a word or a quotation.
    pub fn text(&self) -> Option<&'a str> {
        match self.form {
            Form::Word(text) | Form::Quoted(text) => Some(text),
            _ => None,
        }
    }
}

impl<'a> Grammar<'a> {
    fn term(&self, input: &'a str, depth: usize) -> Result<(&'a str, Term<'a>), Flaw> {
        let input = input.trim_start();
        let (rest, form) = self.form(input, depth)?;
        Ok((
            rest,
            Term {
                at: self.text.offset(input)..self.text.offset(rest),
                form,
            },
        ))
    }

    fn form(&self, input: &'a str, depth: usize) -> Result<(&'a str, Form<'a>), Flaw> {
        let (rest, name) = self.atom(input)?;
        if let Ok((rest, _)) = punctuation("(", rest) {
            if depth > MAX_DEPTH {
                return Err(too_deep(&self.span(input, name.len())));
            }
            let (rest, arguments) = self.arguments(rest, depth + 1)?;
            return Ok((rest, Form::Call(name, arguments)));
        }
        let Ok((rest, sign)) = sign(rest) else {
            return Ok((rest, plain(input, name)));
        };
        let comparator = Comparator::from_word(sign).ok_or_else(|| {
            let known = Comparator::ALL.iter().map(|it| it.word());
            Flaw::new(
                &self.span(sign, sign.len()),
                format!("`{sign}` is no comparison"),
            )
            .help(format!("expected {}", alternatives(known)))
        })?;
        let input = rest.trim_start();
        let (rest, text) = self.atom(input)?;
        let right = Term {
            at: self.span(input, input.offset(rest)),
            form: plain(input, text),
        };
        Ok((rest, Form::Comparison(name, comparator, right.into())))
    }

    fn span(&self, from: &str, length: usize) -> Range<usize> {
        self.text.offset(from)..self.text.offset(from) + length
    }

    fn arguments(
        &self,
        mut input: &'a str,
        depth: usize,
    ) -> Result<(&'a str, Vec<Term<'a>>), Flaw> {
        let mut arguments = Vec::new();
        loop {
            let (rest, argument) = self.term(input, depth)?;
            arguments.push(argument);
            match punctuation(",)", rest) {
                Ok((rest, ',')) => input = rest,
                Ok((rest, _)) => return Ok((rest, arguments)),
                Err(_) => {
                    let help = (rest.trim_start().starts_with("and "))
                        .then(|| "put a comma between tests that must all hold".to_owned());
                    return Err(self.expected("`,` or `)`", rest.trim_start()).help(help));
                }
            }
        }
    }

    fn atom(&self, input: &'a str) -> Result<(&'a str, &'a str), Flaw> {
        alt((quoted, word)).parse(input).map_err(|_| {
            if input.starts_with(QUOTES) {
                Flaw::new(
                    &(self.text.offset(input)..self.text.len()),
                    "this quotation is never closed",
                )
            } else {
                self.expected("a name", input)
            }
        })
    }

    fn expected(&self, wanted: &str, rest: &str) -> Flaw {
        let start = self.text.offset(rest);
        match rest.chars().next() {
            Some(found) => Flaw::new(
                &(start..start + found.len_utf8()),
                format!("expected {wanted}, found `{found}`"),
            ),
            None => Flaw::new(
                &(start..start),
                format!("expected {wanted}, but the rule ends here"),
            ),
        }
    }
}

/// The `text` that `input` begins with.
fn plain<'a>(input: &str, text: &'a str) -> Form<'a> {
    match input.starts_with(QUOTES) {
        true => Form::Quoted(text),
        false => Form::Word(text),
    }
}

fn sign(input: &str) -> IResult<&str, &str> {
    preceded(multispace0, take_while1(|next| "<>=!≤≥≠".contains(next))).parse(input)
}

fn punctuation<'a>(marks: &'static str, input: &'a str) -> IResult<&'a str, char> {
    preceded(multispace0, one_of(marks)).parse(input)
}

fn quoted(input: &str) -> IResult<&str, &str> {
    let (rest, quote) = one_of(QUOTES.as_slice()).parse(input)?;
    let (rest, (text, _)) = (take_till(|next| next == quote), char(quote)).parse(rest)?;
    Ok((rest, text))
}

/// Only a duration such as `1h 30m` may hold spaces, so that a forgotten comma is noticed.
fn word(input: &str) -> IResult<&str, &str> {
    let run = || take_while1(|next: char| next.is_alphanumeric() || "-_./:+#@".contains(next));
    let digit = || peek(satisfy(|next| next.is_ascii_digit()));
    let duration = recognize((digit(), run(), many0_count((space1, digit(), run()))));
    alt((duration, run())).parse(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(term: &Term<'_>) -> String {
        match &term.form {
            Form::Word(word) => word.to_string(),
            Form::Quoted(text) => format!("<{text}>"),
            Form::Comparison(field, sign, right) => format!("{field}{sign}{}", outline(right)),
            Form::Call(name, arguments) => format!(
                "{name}[{}]",
                arguments.iter().map(outline).collect::<Vec<_>>().join("|")
            ),
        }
    }

    #[test]
    fn every_form_is_read() {
        let term = parse(
            " not ( 1h 30m,\r\n event(scan, case:a, by = 'O\"x, )') ,inside(tür, \"Bay 2\") ) ",
        )
        .unwrap();
        assert_eq!(
            outline(&term),
            "not[1h 30m|event[scan|case:a|by=<O\"x, )>]|inside[tür|<Bay 2>]]"
        );
    }

    #[test]
    fn errors_point_at_their_cause() {
        for (text, at, message) in [
            ("seq(a b)", 6..7, "expected `,` or `)`, found `b`"),
            (
                "seq(a, b",
                8..8,
                "expected `,` or `)`, but the rule ends here",
            ),
            ("seq(a,)", 6..7, "expected a name, found `)`"),
            ("a)", 1..2, "expected the end of the rule, found `)`"),
            ("event(a, b = 'c)", 13..16, "this quotation is never closed"),
        ] {
            assert_eq!(parse(text), Err(Flaw::new(&at, message)));
        }
    }

    #[test]
    fn size_is_limited_before_the_stack_is() {
        assert!(
            parse(&"or(".repeat(5000))
                .unwrap_err()
                .message
                .contains("deep")
        );
        assert!(
            parse(&"or(".repeat(50_000))
                .unwrap_err()
                .message
                .contains("longer")
        );
    }
}
