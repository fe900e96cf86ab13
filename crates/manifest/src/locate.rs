//! The line of a field. Only a failed read needs it, so the text is parsed again then.

use serde_saphyr::granit_parser::{Event, Parser};

use crate::error::Step;

/// The line, from 1, of the deepest part of `path` that is written out in a YAML or JSON document.
pub fn line(document: &str, path: &[Step]) -> usize {
    let mut events = Parser::new_from_str(document).map_while(Result::ok).filter_map(|(event, span)| {
        let token = match event {
            Event::MappingStart(..) | Event::SequenceStart(..) => Token::Open,
            Event::MappingEnd | Event::SequenceEnd => Token::Close,
            Event::Scalar(text, ..) => Token::Scalar(text.into_owned()),
            Event::Alias(_) => Token::Scalar(String::new()),
            _ => return None,
        };
        Some((token, span.start.line()))
    });
    let Some((mut value, mut line)) = events.next() else { return 1 };
    for step in path {
        if value != Token::Open {
            break;
        }
        let Some(found) = child(&mut events, step) else { break };
        (value, line) = found;
    }
    line
}

#[derive(PartialEq)]
enum Token {
    Open,
    Close,
    Scalar(String),
}

/// Within a map or list that has just opened: the first token of a child's value, and the line where the child starts.
fn child(events: &mut impl Iterator<Item = (Token, usize)>, step: &Step) -> Option<(Token, usize)> {
    let (mut depth, mut position) = (0, 0);
    loop {
        let (token, line) = events.next()?;
        if depth == 0 {
            match (&token, step) {
                (Token::Close, _) => return None,
                (_, Step::Index(index)) if position == *index => return Some((token, line)),
                (Token::Scalar(text), Step::Key(key)) if position % 2 == 0 && text == key => {
                    return Some((events.next()?.0, line));
                }
                _ => position += 1,
            }
        }
        depth += i32::from(token == Token::Open) - i32::from(token == Token::Close);
    }
}
