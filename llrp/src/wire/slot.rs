//! The places that a layout has for parameters: exactly one, an `Option`, or a `Vec`.

use super::{Context, Parameter, Raw, Writer};
use crate::{DecodeError, DecodeErrorKind};

/// More slots than any layout has; `layout!` checks that.
const MAX_SLOTS: usize = 24;

pub(crate) trait Slot {
    /// Takes `raw` if it belongs here and there is room after the `taken` before it.
    fn offer(&mut self, raw: &Raw<'_>, taken: usize, at: Context<'_>) -> Result<bool, DecodeError>;
    /// The parameter's name, if the slot may not stay empty.
    fn required(&self) -> Option<&'static str> {
        None
    }
    fn count(&self) -> usize;
    fn encode_nth(&self, index: usize, writer: &mut Writer<'_>);
}

impl<T: Parameter> Slot for T {
    fn offer(&mut self, raw: &Raw<'_>, taken: usize, at: Context<'_>) -> Result<bool, DecodeError> {
        let wanted = taken == 0 && T::matches(raw);
        if wanted {
            *self = T::decode(raw, at)?;
        }
        Ok(wanted)
    }

    fn required(&self) -> Option<&'static str> {
        Some(T::NAME)
    }

    fn count(&self) -> usize {
        1
    }

    fn encode_nth(&self, _: usize, writer: &mut Writer<'_>) {
        self.encode(writer);
    }
}

impl<T: Parameter> Slot for Option<T> {
    fn offer(&mut self, raw: &Raw<'_>, taken: usize, at: Context<'_>) -> Result<bool, DecodeError> {
        let wanted = taken == 0 && T::matches(raw);
        if wanted {
            *self = Some(T::decode(raw, at)?);
        }
        Ok(wanted)
    }

    fn count(&self) -> usize {
        usize::from(self.is_some())
    }

    fn encode_nth(&self, index: usize, writer: &mut Writer<'_>) {
        self.as_slice()[index].encode(writer);
    }
}

impl<T: Parameter> Slot for Vec<T> {
    fn offer(&mut self, raw: &Raw<'_>, _: usize, at: Context<'_>) -> Result<bool, DecodeError> {
        let wanted = T::matches(raw);
        if wanted {
            self.push(T::decode(raw, at)?);
        }
        Ok(wanted)
    }

    fn count(&self) -> usize {
        self.len()
    }

    fn encode_nth(&self, index: usize, writer: &mut Writer<'_>) {
        self[index].encode(writer);
    }
}

/// The slot that each parameter went to, if they did not come in the layout's order; else empty.
/// Encoding follows it, so that a frame keeps its bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Order(Box<[u8]>);

/// Deals the parameters in `body` to `slots`, the last of which must take anything.
pub(crate) fn decode_slots<const N: usize>(
    body: &[u8],
    mut slots: [&mut dyn Slot; N],
    context: Context<'_>,
) -> Result<Order, DecodeError> {
    const { assert!(N <= MAX_SLOTS) };
    deal(body, &mut slots, context)
}

fn deal(body: &[u8], slots: &mut [&mut dyn Slot], at: Context<'_>) -> Result<Order, DecodeError> {
    let mut taken = [0; MAX_SLOTS];
    let mut order = Vec::new();
    let mut input = body;
    while !input.is_empty() {
        let (rest, raw) = Raw::split(input).map_err(|kind| at.error(kind, input))?;
        for (index, (slot, taken)) in (0u8..).zip(slots.iter_mut().zip(&mut taken)) {
            if slot.offer(&raw, *taken, at)? {
                *taken += 1;
                order.push(index);
                break;
            }
        }
        input = rest;
    }
    let mut empty = slots.iter().zip(taken).filter(|&(_, taken)| taken == 0);
    if let Some(name) = empty.find_map(|(slot, _)| slot.required()) {
        return Err(at.error(DecodeErrorKind::MissingParameter(name), input));
    }
    Ok(if order.is_sorted() {
        Order::default()
    } else {
        Order(order.into())
    })
}

/// Writes all that `slots` hold, which may have changed since `order` was noted.
pub(crate) fn encode_slots(slots: &[&dyn Slot], order: &Order, writer: &mut Writer<'_>) {
    let mut written = [0; MAX_SLOTS];
    for index in order.0.iter().copied().map(usize::from) {
        if written[index] < slots[index].count() {
            slots[index].encode_nth(written[index], writer);
            written[index] += 1;
        }
    }
    for (slot, written) in slots.iter().zip(written) {
        (written..slot.count()).for_each(|index| slot.encode_nth(index, writer));
    }
}
