//! One entry of the log, and its plain and JSON forms.

use std::fmt::{self, Write};

use serde_json::{Map, Value};
use tagwarden_model::Time;
use tagwarden_model::text::Printable;
use tracing::Level;
use tracing::field::{Field, Visit};

/// Outsiders choose some of what is logged, so a value is cut at this many bytes.
const LONGEST_VALUE: usize = 8192;
/// The one field that keeps its line breaks: it is quoted as a block below the line.
const DETAIL: &str = "detail";

#[derive(Default)]
pub struct Fields(Map<String, Value>);

impl Fields {
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        self.0.insert(field.name().into(), value.into());
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        let kept = &value[..value.floor_char_boundary(LONGEST_VALUE)];
        let mark = if kept.len() < value.len() { "…" } else { "" };
        self.set(field, [kept, mark].concat());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, value);
    }
}

pub struct Line {
    pub time: Time,
    pub level: Level,
    pub message: String,
    pub fields: Map<String, Value>,
}

impl Line {
    pub fn new(time: Time, level: Level, Fields(mut fields): Fields) -> Self {
        let message = match fields.shift_remove("message") {
            Some(Value::String(message)) => message,
            _ => String::new(),
        };
        Self {
            time,
            level,
            message,
            fields,
        }
    }

    /// The message and then `key=value` pairs, with nothing in them that a terminal would obey.
    pub fn text(&self) -> String {
        let mut text = Printable(&self.message).to_string();
        let needs_quotes = |value: &str| value.is_empty() || value.contains([' ', '"', '=']);
        for (key, value) in self.fields.iter().filter(|(key, _)| *key != DETAIL) {
            let _ = match value {
                Value::String(value) if needs_quotes(value) => {
                    let escaped = value.replace('\\', "\\\\").replace('"', "\\\"");
                    write!(text, " {key}=\"{}\"", Printable(&escaped))
                }
                Value::String(value) => write!(text, " {key}={}", Printable(value)),
                other => write!(text, " {key}={other}"),
            };
        }
        let detail = self.fields.get(DETAIL).and_then(Value::as_str);
        for row in detail.into_iter().flat_map(str::lines) {
            let _ = write!(text, "\n    > {}", Printable(row));
        }
        text
    }

    pub fn plain(&self, colour: bool) -> String {
        let (level, text) = (self.level, self.text());
        let time = Time::from_millis(self.time.micros() / 1000);
        if !colour {
            return format!("{time} {level:>5} {text}");
        }
        let hue = match level {
            Level::ERROR => 31,
            Level::WARN => 33,
            Level::INFO => 32,
            _ => 34,
        };
        format!("\x1b[2m{time}\x1b[0m \x1b[{hue}m{level:>5}\x1b[0m {text}")
    }

    pub fn json(&self) -> String {
        let mut object = Map::new();
        object.insert("time".into(), self.time.to_string().into());
        object.insert("level".into(), self.level.as_str().to_lowercase().into());
        object.insert("message".into(), self.message.as_str().into());
        for (key, value) in &self.fields {
            let taken = object.contains_key(key);
            let key = if taken {
                format!("{key}_")
            } else {
                key.clone()
            };
            object.insert(key, value.clone());
        }
        Value::Object(object).to_string()
    }

    #[cfg(test)]
    pub fn warning(message: &str, fields: Value) -> Self {
        Self {
            time: Time::from_millis(0),
            level: Level::WARN,
            message: message.into(),
            fields: fields.as_object().unwrap().clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_users_text_can_forge_neither_a_line_nor_a_field() {
        let fields = json!({"reader": "dock", "cause": "x\" admin=\x1b[2J", "count": 3});
        let line = Line::warning("bad\nINFO fine", fields);
        assert_eq!(
            line.plain(false),
            r#"1970-01-01T00:00:00.000Z  WARN bad\nINFO fine reader=dock cause="x\" admin=\u{1b}[2J" count=3"#
        );
        let parsed: Value = serde_json::from_str(&line.json()).unwrap();
        assert_eq!(parsed["message"], "bad\nINFO fine");
        assert_eq!(parsed["level"], "warn");
        assert_eq!(parsed["count"], 3);
    }

    #[test]
    fn detail_is_quoted_below_the_line() {
        let line = Line::warning("refused", json!({"detail": "x = 1\n^\x07", "errors": 1}));
        assert_eq!(line.text(), "refused errors=1\n    > x = 1\n    > ^\\u{7}");
    }
}
