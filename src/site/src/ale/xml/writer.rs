//! Writes XML on one line, in which any text stays text.

use std::fmt::{Display, Write};

use tagwarden_model::Time;

use super::{NAMESPACE, SCHEMA_INSTANCE};

pub struct Writer {
    out: String,
    /// The last start tag still lacks its `>`, so attributes can be added.
    in_tag: bool,
}

impl Writer {
    /// A whole document, whose root element `fill` writes.
    pub fn document(root: &str, fill: impl FnOnce(&mut Self)) -> String {
        let mut writer = Self {
            out: r#"<?xml version="1.0" encoding="UTF-8"?>"#.into(),
            in_tag: false,
        };
        writer.element(root, fill);
        writer.out
    }

    /// `fill` adds the attributes, and then the content.
    pub fn element(&mut self, name: &str, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.end_tag();
        self.out.extend(["<", name]);
        self.in_tag = true;
        fill(self);
        if std::mem::take(&mut self.in_tag) {
            self.out.push_str("/>");
        } else {
            self.out.extend(["</", name, ">"]);
        }
        self
    }

    pub fn attribute(&mut self, name: &str, value: impl Display) -> &mut Self {
        debug_assert!(self.in_tag, "attributes come before content");
        self.out.extend([" ", name, "=\""]);
        self.escape(value);
        self.out.push('"');
        self
    }

    pub fn text(&mut self, text: impl Display) {
        self.end_tag();
        self.escape(text);
    }

    /// An element that holds only text, for each of the values.
    pub fn leaves(&mut self, name: &str, values: impl IntoIterator<Item: Display>) -> &mut Self {
        for value in values {
            self.element(name, |xml| xml.text(value));
        }
        self
    }

    pub fn leaf(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.leaves(name, [value])
    }

    /// A list of text items, unless there are none.
    pub fn list(&mut self, name: &str, item: &str, values: &[impl Display]) -> &mut Self {
        if !values.is_empty() {
            self.element(name, |xml| {
                xml.leaves(item, values);
            });
        }
        self
    }

    /// The attributes that every EPCglobal document has, and the prefixes that ours use.
    pub fn header(&mut self, created: Time) -> &mut Self {
        self.attribute("xmlns:ale", NAMESPACE)
            .attribute("xmlns:xsi", SCHEMA_INSTANCE)
            .attribute("schemaVersion", "1.1")
            .attribute("creationDate", created)
    }

    fn end_tag(&mut self) {
        if std::mem::take(&mut self.in_tag) {
            self.out.push('>');
        }
    }

    fn escape(&mut self, text: impl Display) {
        write!(Escaping(&mut self.out), "{text}").expect("text can always be written to memory");
    }
}

struct Escaping<'a>(&'a mut String);

impl Write for Escaping<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        for character in text.chars() {
            match character {
                '<' => self.0.push_str("&lt;"),
                '>' => self.0.push_str("&gt;"),
                '&' => self.0.push_str("&amp;"),
                '"' => self.0.push_str("&quot;"),
                // A parser would turn these into spaces in an attribute.
                '\t' | '\n' | '\r' => write!(self.0, "&#{};", u32::from(character))?,
                // XML 1.0 has no way at all to write these.
                '\0'..' ' | '\u{FFFE}' | '\u{FFFF}' => self.0.push(char::REPLACEMENT_CHARACTER),
                _ => self.0.push(character),
            }
        }
        Ok(())
    }
}
