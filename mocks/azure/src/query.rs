//! As much of the Kusto query language as a list of resources needs. Anything else is refused.

use std::{iter::Peekable, slice::Iter};

use serde_json::{Map, Value};

type Outcome<T> = Result<T, String>;

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Text(String),
}

pub(crate) fn run(query: &str, mut rows: Vec<Value>) -> Outcome<Vec<Value>> {
    let tokens = tokenize(query)?;
    let mut stages = tokens.split(|token| is(token, "|"));
    if !matches!(stages.next(), Some([Token::Word(table)]) if table.eq_ignore_ascii_case("resources")) {
        return Err("The only table is Resources.".into());
    }
    for stage in stages {
        // So that a bad query fails even if there are no rows.
        apply(stage, &Value::Null)?;
        rows = rows.iter().filter_map(|row| apply(stage, row).transpose()).collect::<Outcome<_>>()?;
        if stage.first().is_some_and(|token| is(token, "order") || is(token, "sort")) {
            rows.sort_by_key(|row| row["id"].to_string());
        }
    }
    Ok(rows)
}

fn apply(stage: &[Token], row: &Value) -> Outcome<Option<Value>> {
    let mut parser = Parser { tokens: stage.iter().peekable(), row };
    let output = match parser.word()? {
        "where" => (parser.any()? == true).then(|| row.clone()),
        "project" => Some(parser.columns()?),
        "order" | "sort" => {
            ["by", "id", "asc"].into_iter().try_for_each(|word| parser.expect(word))?;
            Some(row.clone())
        }
        other => return Err(format!("Unknown operator {other}.")),
    };
    parser.tokens.next().map_or(Ok(output), |token| Err(format!("Unexpected {token:?}.")))
}

/// Evaluates as it parses.
struct Parser<'a> {
    tokens: Peekable<Iter<'a, Token>>,
    row: &'a Value,
}

impl<'a> Parser<'a> {
    fn columns(&mut self) -> Outcome<Value> {
        let mut columns = Map::new();
        loop {
            let name = self.word()?;
            columns.insert(name.into(), if self.eat("=") { self.any()? } else { self.row[name].clone() });
            if !self.eat(",") {
                return Ok(columns.into());
            }
        }
    }

    fn any(&mut self) -> Outcome<Value> {
        let left = self.all()?;
        Ok(if self.eat("or") { ((self.any()? == true) || left == true).into() } else { left })
    }

    fn all(&mut self) -> Outcome<Value> {
        let left = self.comparison()?;
        Ok(if self.eat("and") { ((self.all()? == true) && left == true).into() } else { left })
    }

    fn comparison(&mut self) -> Outcome<Value> {
        let left = self.term()?;
        let operators = ["==", "!=", "=~", "!~", "has_cs", "contains"];
        let Some(operator) = operators.into_iter().find(|operator| self.eat(operator)) else { return Ok(left) };
        let (left, right) = (string(&left), string(&self.term()?));
        Ok(Value::Bool(match operator {
            "==" | "!=" => (left == right) == (operator == "=="),
            "=~" | "!~" => left.eq_ignore_ascii_case(&right) == (operator == "=~"),
            "has_cs" => left.contains(&right),
            _ => left.to_lowercase().contains(&right.to_lowercase()),
        }))
    }

    fn term(&mut self) -> Outcome<Value> {
        if let Some(Token::Text(text)) = self.tokens.next_if(|token| matches!(token, Token::Text(_))) {
            return Ok(text.as_str().into());
        }
        let function = match self.word()? {
            "(" => "",
            function if self.eat("(") => function,
            column => return self.path(column),
        };
        let value = self.any()?;
        self.expect(")")?;
        Ok(match function {
            "" => value,
            "not" => (value != true).into(),
            "isnull" | "isnotnull" => (value.is_null() == (function == "isnull")).into(),
            "isempty" | "isnotempty" => (string(&value).is_empty() == (function == "isempty")).into(),
            "tostring" => string(&value).into(),
            "tolower" => string(&value).to_lowercase().into(),
            _ => return Err(format!("Unknown function {function}.")),
        })
    }

    fn path(&mut self, column: &str) -> Outcome<Value> {
        let mut value = column.split('.').fold(self.row, |value, field| &value[field]);
        while self.eat("[") {
            value = &value[string(&self.term()?)];
            self.expect("]")?;
        }
        Ok(value.clone())
    }

    fn word(&mut self) -> Outcome<&'a str> {
        match self.tokens.next() {
            Some(Token::Word(word)) => Ok(word),
            other => Err(format!("Expected a name, not {other:?}.")),
        }
    }

    fn eat(&mut self, word: &str) -> bool {
        self.tokens.next_if(|token| is(token, word)).is_some()
    }

    fn expect(&mut self, word: &str) -> Outcome<()> {
        self.eat(word).then_some(()).ok_or_else(|| format!("Expected {word}."))
    }
}

fn is(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(found) if found == word)
}

fn string(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn tokenize(query: &str) -> Outcome<Vec<Token>> {
    let (mut tokens, mut rest) = (Vec::new(), query.chars().peekable());
    while let Some(first) = rest.next() {
        if first == '\'' || first == '"' {
            let mut text = String::new();
            while rest.next_if_eq(&first).is_none() {
                rest.next_if_eq(&'\\');
                text.push(rest.next().ok_or("A string is not closed.")?);
            }
            tokens.push(Token::Text(text));
        } else if !first.is_whitespace() {
            let is_name = |next: char| next.is_alphanumeric() || "_.".contains(next);
            let goes_on = |next: &char| match first {
                '=' | '!' => "=~".contains(*next),
                _ => is_name(first) && is_name(*next),
            };
            let others = std::iter::from_fn(|| rest.next_if(goes_on));
            tokens.push(Token::Word([first].into_iter().chain(others).collect()));
        }
    }
    Ok(tokens)
}
