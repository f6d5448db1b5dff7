//! Reads XML by local names, whatever the namespaces and the order of the elements.

use roxmltree::{Document, Node, ParsingOptions};
use tagwarden_model::Name;

use super::SCHEMA_INSTANCE;

const LARGEST_DOCUMENT: usize = 1 << 20;
const DEEPEST_NESTING: usize = 32;

/// Parsing takes time in the square of these two numbers.
const MOST_ATTRIBUTES: usize = 200;
const MOST_NAMESPACES: usize = 1000;

pub fn check_size(document: &[u8]) -> Result<(), String> {
    if document.len() > LARGEST_DOCUMENT {
        return Err("the document is larger than 1 MiB".into());
    }
    Ok(())
}

/// Gives the root element to `read`. The errors are those of the document as XML.
pub fn parse<T>(bytes: &[u8], read: impl FnOnce(Element<'_>) -> T) -> Result<T, String> {
    check_size(bytes)?;
    let text = tagwarden_encoding::decode(bytes);
    check_attributes(&text)?;
    // Editors leave blank lines ahead of the declaration, where XML allows none.
    let document = Document::parse_with_options(text.trim_start(), ParsingOptions::default())
        .map_err(|error| match error {
            roxmltree::Error::DtdDetected => "a document with a DTD is not accepted".into(),
            error => format!("not well-formed XML: {error}"),
        })?;
    let is_too_deep = |node: Node<'_, '_>| {
        node.is_element() && node.ancestors().nth(DEEPEST_NESTING + 1).is_some()
    };
    if document.descendants().any(is_too_deep) {
        return Err(format!(
            "elements are nested more than {DEEPEST_NESTING} deep"
        ));
    }
    Ok(read(Element(document.root_element())))
}

/// No tag holds a `<`, so what lies between two of them has all of an element's attributes.
fn check_attributes(text: &str) -> Result<(), String> {
    if text
        .split('<')
        .any(|tag| tag.matches('=').count() > MOST_ATTRIBUTES)
    {
        return Err(format!(
            "an element has more than {MOST_ATTRIBUTES} attributes"
        ));
    }
    if text.matches("xmlns").count() > MOST_NAMESPACES {
        return Err(format!(
            "the document declares more than {MOST_NAMESPACES} namespaces"
        ));
    }
    Ok(())
}

/// An element that is nil counts as absent.
#[derive(Clone, Copy)]
pub struct Element<'a>(Node<'a, 'a>);

impl<'a> Element<'a> {
    pub fn name(self) -> &'a str {
        self.0.tag_name().name()
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let is_nil = |node: &Node<'_, '_>| {
            matches!(node.attribute((SCHEMA_INSTANCE, "nil")), Some("true" | "1"))
        };
        self.0
            .children()
            .filter(move |node| node.is_element() && !is_nil(node))
            .map(Self)
    }

    /// The children, with those inside an `extension`, where ALE 1.1 put its additions.
    fn members(self) -> impl Iterator<Item = Self> {
        let extensions = self.children().filter(|child| child.name() == "extension");
        self.children().chain(extensions.flat_map(Self::children))
    }

    pub fn all(self, name: &'static str) -> impl Iterator<Item = Self> {
        self.members().filter(move |child| child.name() == name)
    }

    pub fn child(self, name: &'static str) -> Option<Self> {
        self.all(name).next()
    }

    /// The items of the list of this name. SOAP encoding calls them all `item`, so any name will do.
    pub fn list(self, name: &'static str) -> impl Iterator<Item = Self> {
        self.all(name).flat_map(Self::children)
    }

    /// The text, without the comments in it or the white space around it.
    pub fn text(self) -> String {
        let pieces = self
            .0
            .children()
            .filter(Node::is_text)
            .filter_map(|node| node.text());
        pieces.collect::<String>().trim().into()
    }

    /// The text of a child, unless it has none.
    pub fn value(self, name: &'static str) -> Option<Name> {
        self.child(name)
            .map(|child| child.text().into())
            .filter(|text: &Name| !text.is_empty())
    }

    pub fn attribute(self, name: &str) -> Option<&'a str> {
        let mut attributes = self.0.attributes();
        attributes
            .find(|attribute| attribute.name() == name)
            .map(|attribute| attribute.value())
    }

    /// A boolean that is an attribute or a child, and false if it is neither.
    pub fn flag(self, name: &'static str) -> Result<bool, String> {
        let text = self
            .attribute(name)
            .map(Name::from)
            .or_else(|| self.value(name))
            .unwrap_or_default();
        match text.trim().to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" | "" => Ok(false),
            _ => Err(self.error(format!("`{name}` is `{text}`, not true or false"))),
        }
    }

    /// Refuses a child that is none of the `known` ones, since ignoring a misspelt filter would
    /// give wrong reports. Elements in a vendor's namespace are let through, as the schema says.
    pub fn allow(self, known: &[&str]) -> Result<(), String> {
        let is_foreign = |child: &Self| {
            child
                .0
                .tag_name()
                .namespace()
                .is_some_and(|uri| !uri.is_empty() && !uri.starts_with("urn:epcglobal:"))
        };
        let mut strangers = self
            .members()
            .filter(|child| child.name() != "extension" && !is_foreign(child));
        match strangers.find(|child| !known.contains(&child.name())) {
            Some(child) => Err(child.error(crate::ale::fault::unknown(
                "element",
                child.name(),
                known.iter().copied(),
            ))),
            None => Ok(()),
        }
    }

    /// A message that says where this element is.
    pub fn error(self, message: impl std::fmt::Display) -> String {
        format!(
            "line {}: {message}",
            self.0.document().text_pos_at(self.0.range().start).row
        )
    }
}
