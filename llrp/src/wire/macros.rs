//! The language that layouts are written in. One description gives a type, its setters, its
//! decoder, its encoder and its JSON:
//!
//! ```text
//! RustName "name in the standard, if different" = type (fields) { parameters }
//! ```
//!
//! A field is `name: Type`, followed by `| reserved N` where N unused bits come after it. A
//! parameter is `name: Type`, `name: Option<Type>` or `name: Vec<Type>`.

/// The name that the standard uses.
macro_rules! standard_name {
    ($type:ident) => {
        stringify!($type)
    };
    ($type:ident $name:literal) => {
        $name
    };
}

/// What messages and parameters have in common.
macro_rules! layout {
    (
        $(#[$meta:meta])* $type:ident
        $(( $($field:ident : $field_type:ty $(| reserved $width:literal)?),* $(,)? ))?
        $({ $($slot:ident : $slot_type:ty),* $(,)? })?
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub struct $type {
            $($(pub $field: $field_type,)*)?
            $($(pub $slot: $slot_type,)*)?
            /// Parameters that the layout has no place for.
            pub unknown: Vec<$crate::parameter::Unknown>,
            order: $crate::wire::Order,
        }

        impl $type {
            $($(
                #[doc = concat!("Sets `", stringify!($field), "`.")]
                #[must_use]
                pub fn $field(self, $field: $field_type) -> Self {
                    Self { $field, ..self }
                }
            )*)?
            $($(
                #[doc = concat!("Sets `", stringify!($slot), "`.")]
                #[must_use]
                pub fn $slot(self, $slot: impl Into<$slot_type>) -> Self {
                    Self { $slot: $slot.into(), ..self }
                }
            )*)?
        }

        impl $crate::wire::Layout for $type {
            fn decode_body(
                body: &[u8],
                context: $crate::wire::Context<'_>,
            ) -> Result<Self, $crate::DecodeError> {
                let mut this = Self::default();
                let fields = &mut $crate::wire::Fields::new(body, context);
                $($(
                    this.$field = fields.read(stringify!($field))?;
                    $(fields.skip($width)?;)?
                )*)?
                this.order = $crate::wire::decode_slots(
                    fields.rest(),
                    [$($(&mut this.$slot,)*)? &mut this.unknown],
                    context,
                )?;
                Ok(this)
            }

            fn encode_body(&self, writer: &mut $crate::wire::Writer<'_>) {
                $($(
                    $crate::wire::Field::put(&self.$field, writer);
                    $(writer.bits(0, $width);)?
                )*)?
                $crate::wire::encode_slots(&[$($(&self.$slot,)*)? &self.unknown], &self.order, writer);
            }
        }

        #[cfg(test)]
        impl $crate::tests::Sample for $type {
            fn sample(rng: &mut fastrand::Rng) -> Self {
                Self {
                    $($($field: $crate::tests::Sample::sample(rng),)*)?
                    $($($slot: $crate::tests::Sample::sample(rng),)*)?
                    unknown: $crate::tests::Sample::sample(rng),
                    order: Default::default(),
                }
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let mut map = serializer.serialize_map(None)?;
                $($(map.serialize_entry(stringify!($field), &self.$field)?;)*)?
                $($(if $crate::wire::Slot::count(&self.$slot) > 0 {
                    map.serialize_entry(stringify!($slot), &self.$slot)?;
                })*)?
                if !self.unknown.is_empty() {
                    map.serialize_entry("unknown", &self.unknown)?;
                }
                map.end()
            }
        }
    };
}

/// Type-length-value parameters.
macro_rules! parameters {
    ($(
        $(#[$meta:meta])* $type:ident $($name:literal)? = $kind:literal
        $(( $($fields:tt)* ))? $({ $($slots:tt)* })?
    )*) => {$(
        $crate::wire::macros::layout! {
            $(#[$meta])* $(#[doc(alias = $name)])? $type $(( $($fields)* ))? $({ $($slots)* })?
        }

        impl $type {
            /// The parameter's type on the wire.
            pub const TYPE: u16 = $kind;
        }

        impl $crate::wire::Parameter for $type {
            const NAME: &'static str = $crate::wire::macros::standard_name!($type $($name)?);

            fn matches(raw: &$crate::wire::Raw<'_>) -> bool {
                raw.is($kind)
            }

            fn decode(
                raw: &$crate::wire::Raw<'_>,
                context: $crate::wire::Context<'_>,
            ) -> Result<Self, $crate::DecodeError> {
                context.enter(Self::NAME, raw.body)
            }

            fn encode(&self, writer: &mut $crate::wire::Writer<'_>) {
                writer.parameter(Self::NAME, $kind, |writer| {
                    $crate::wire::Layout::encode_body(self, writer);
                });
            }
        }
    )*};
}

/// Places where any one of several parameters may stand. The first is the default.
macro_rules! choices {
    ($($(#[$meta:meta])* $type:ident = $first:ident $(| $other:ident)*;)*) => {$(
        $crate::wire::macros::choices!(@enum $(#[$meta])* $type $first $($other)*);

        impl Default for $type {
            fn default() -> Self {
                Self::$first(Default::default())
            }
        }
    )*};
    (@enum $(#[$meta:meta])* $type:ident $($variant:ident)*) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        #[allow(missing_docs, clippy::large_enum_variant)]
        pub enum $type {
            $($variant($variant),)*
        }

        $(impl From<$variant> for $type {
            fn from(parameter: $variant) -> Self {
                Self::$variant(parameter)
            }
        })*

        #[cfg(test)]
        impl $crate::tests::Sample for $type {
            fn sample(rng: &mut fastrand::Rng) -> Self {
                let samples = [$(Self::$variant($crate::tests::Sample::sample(rng))),*];
                rng.choice(samples).unwrap()
            }
        }

        impl $crate::wire::Parameter for $type {
            const NAME: &'static str = stringify!($type);

            fn matches(raw: &$crate::wire::Raw<'_>) -> bool {
                $($variant::matches(raw))||*
            }

            fn decode(
                raw: &$crate::wire::Raw<'_>,
                context: $crate::wire::Context<'_>,
            ) -> Result<Self, $crate::DecodeError> {
                $(if $variant::matches(raw) {
                    return $variant::decode(raw, context).map(Self::$variant);
                })*
                Err(context.error($crate::DecodeErrorKind::MissingParameter(Self::NAME), raw.body))
            }

            fn encode(&self, writer: &mut $crate::wire::Writer<'_>) {
                match self {
                    $(Self::$variant(parameter) => parameter.encode(writer),)*
                }
            }
        }
    };
}

/// Enumerated fields, as `Name: integer as bits { NAMED = value }`. They are newtypes, so that a
/// value without a name survives. A named value is shown in lower case, any other as its number.
macro_rules! codes {
    ($(
        $(#[$meta:meta])* $type:ident : $integer:ident as $width:literal
        { $($constant:ident = $value:literal),* $(,)? }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $type(pub $integer);

        #[allow(missing_docs)]
        impl $type {
            $(pub const $constant: Self = Self($value);)*

            fn name(self) -> Option<String> {
                match self.0 {
                    $($value => Some(stringify!($constant).to_ascii_lowercase()),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.name().unwrap_or_else(|| self.0.to_string()))
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self.name() {
                    Some(name) => name.serialize(serializer),
                    None => self.0.serialize(serializer),
                }
            }
        }

        #[cfg(test)]
        impl $crate::tests::Sample for $type {
            fn sample(rng: &mut fastrand::Rng) -> Self {
                Self(rng.$integer(..) >> ($integer::BITS - $width))
            }
        }

        impl $crate::wire::Field for $type {
            fn parse(input: $crate::wire::Input<'_>) -> $crate::wire::Parsed<'_, Self> {
                let (input, value) = $crate::wire::bits(input, $width)?;
                Ok((input, Self(value as $integer)))
            }

            fn put(&self, writer: &mut $crate::wire::Writer<'_>) {
                writer.bits(self.0.into(), $width);
            }
        }
    )*};
}

pub(crate) use {choices, codes, layout, parameters, standard_name};
