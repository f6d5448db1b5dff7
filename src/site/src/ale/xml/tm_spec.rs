//! TMSpecs to and from XML.

use tagwarden_model::{FixedField, Name, Time, TmSpec, VariableField};

use super::{Element, Writer};

/// Its lists say which kind it is. Its type and its element's name matter only if it has neither.
pub fn read_tm_spec(spec: Element<'_>) -> Result<TmSpec, String> {
    spec.allow(&["fixedFields", "variableFields", "baseExtension"])?;
    let kind = spec.attribute("type").unwrap_or(spec.name());
    let is_variable = match ["fixedFields", "variableFields"].map(|it| spec.child(it).is_some()) {
        [true, true] => return Err(spec.error("a TMSpec has fixed or variable fields, not both")),
        [false, false] => kind.ends_with("TMVariableFieldListSpec"),
        [_, has_variable] => has_variable,
    };
    if is_variable {
        let fields = spec.list("variableFields").map(read_variable);
        fields.collect::<Result<_, _>>().map(TmSpec::Variable)
    } else {
        let fields = spec.list("fixedFields").map(read_fixed);
        fields.collect::<Result<_, _>>().map(TmSpec::Fixed)
    }
}

fn read_fixed(field: Element<'_>) -> Result<FixedField, String> {
    field.allow(&[
        "fieldname",
        "bank",
        "length",
        "offset",
        "defaultDatatype",
        "defaultFormat",
    ])?;
    Ok(FixedField {
        name: text(field, "fieldname")?,
        bank: number(field, "bank")?,
        length: number(field, "length")?,
        // As in `@BANK.LENGTH`, it may be left out.
        offset: (field.child("offset")).map_or(Ok(0), |_| number(field, "offset"))?,
        datatype: text(field, "defaultDatatype")?,
        format: text(field, "defaultFormat")?,
    })
}

fn read_variable(field: Element<'_>) -> Result<VariableField, String> {
    field.allow(&["fieldname", "bank", "oid"])?;
    Ok(VariableField {
        name: text(field, "fieldname")?,
        bank: number(field, "bank")?,
        oid: text(field, "oid")?,
    })
}

fn text(field: Element<'_>, name: &'static str) -> Result<Name, String> {
    (field.value(name)).ok_or_else(|| field.error(format!("a field has no `{name}`")))
}

fn number(field: Element<'_>, name: &'static str) -> Result<u32, String> {
    let text = text(field, name)?;
    let refuse = |_| {
        field.error(format!(
            "`{name}` is `{text}`, not a whole number from 0 up"
        ))
    };
    text.parse().map_err(refuse)
}

/// The content of an element whose type is the abstract `TMSpec`.
pub fn write_tm_spec(xml: &mut Writer, spec: &TmSpec, created: Time) {
    xml.header(created);
    match spec {
        TmSpec::Fixed(fields) => xml
            .attribute("xsi:type", "ale:TMFixedFieldListSpec")
            .element("fixedFields", |xml| {
                for it in fields {
                    xml.element("fixedField", |xml| {
                        xml.leaf("fieldname", &it.name)
                            .leaf("bank", it.bank)
                            .leaf("length", it.length)
                            .leaf("offset", it.offset)
                            .leaf("defaultDatatype", &it.datatype)
                            .leaf("defaultFormat", &it.format);
                    });
                }
            }),
        TmSpec::Variable(fields) => xml
            .attribute("xsi:type", "ale:TMVariableFieldListSpec")
            .element("variableFields", |xml| {
                for it in fields {
                    xml.element("variableField", |xml| {
                        xml.leaf("fieldname", &it.name)
                            .leaf("bank", it.bank)
                            .leaf("oid", &it.oid);
                    });
                }
            }),
    };
}
