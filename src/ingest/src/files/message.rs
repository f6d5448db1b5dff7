//! Outside events as other systems send them: the body of a request, or a broker's message.

use tagwarden_model::{Event, Fact, Name, OutsideEvent, Time};

use super::faults::{BadRow, quoted};
use super::json::{Members, Objects};
use super::lines::Lines;
use super::row::refusal;
use super::time::{self, Form};

/// Whose clock gives an event its time.
#[derive(Clone, Copy, Debug)]
pub enum Timing {
    /// The event's own `time`, or this if it has none.
    SentOr(Time),
    /// This, whatever the event says.
    Always(Time),
}

#[derive(Debug, PartialEq)]
pub struct SentEvent {
    /// What the sender calls it, so that a retry can be recognised. It is also a field.
    pub id: Option<Name>,
    pub event: Event,
}

/// Reads one JSON object, an array of them, or JSON Lines. A bad one costs only itself.
pub fn parse_events(
    body: &[u8],
    timing: Timing,
) -> impl Iterator<Item = Result<SentEvent, BadRow>> + use<> {
    let mixed = tagwarden_encoding::first_mixed_line(body).map(|index| BadRow {
        line: index as u64 + 1,
        cause: "it is UTF-8 only in part, so its text cannot be trusted".into(),
    });
    let text = tagwarden_encoding::decode(if mixed.is_some() { &[] } else { body });
    let mut objects = Objects::new(Lines::of(&text));
    let events =
        std::iter::from_fn(move || objects.next(|members, _| sent_event(&members, timing)));
    mixed.map(Err).into_iter().chain(events)
}

fn sent_event(members: &Members<'_>, timing: Timing) -> Result<SentEvent, String> {
    let keys = members.keys.iter().map(|key| key.to_lowercase().into());
    let values = members.values.iter().map(Name::new);
    let mut fields: Vec<(Name, Name)> = keys.zip(values).collect();
    fields.sort_unstable();
    if let Some(pair) = fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(format!("{} is named twice", quoted(&pair[0].0)));
    }
    fields.retain(|(key, value)| !key.is_empty() && !value.is_empty());

    let mut take = |wanted: &str| {
        let at = fields.iter().position(|(key, _)| key == wanted)?;
        Some(fields.remove(at).1)
    };
    let name = take("event").ok_or("there is no `event`")?;
    if name.starts_with(['{', '[']) {
        return Err(refusal("event", &name, "is not a name"));
    }
    // Only a file can say when its rows arrived.
    take("arrival");
    let time = match (take("time"), timing) {
        (Some(text), Timing::SentOr(_)) => sent_time(&text)?,
        (_, Timing::SentOr(time) | Timing::Always(time)) => time,
    };
    let event = OutsideEvent::new(name, fields);
    Ok(SentEvent {
        id: event.field("id").cloned(),
        event: Event::exact(time, Fact::Outside(event)),
    })
}

/// A sender's local time would be hours off the readers' times, so it is not taken for UTC.
fn sent_time(text: &str) -> Result<Time, String> {
    match time::parse(text) {
        Ok((_, Form::Zoneless)) => Err("has no offset; add Z, or one like +01:00"),
        other => other.map(|(time, _)| time),
    }
    .map_err(|why| refusal("time", text, why))
}

#[cfg(test)]
mod tests {
    use tagwarden_model::json::ToJson;

    use super::*;

    const NOW: Time = Time::from_millis(1_772_438_400_000);

    fn parse(body: &str, timing: Timing) -> Vec<String> {
        let show = |sent: Result<SentEvent, BadRow>| match sent {
            Ok(sent) => sent.event.to_json(),
            Err(bad) => bad.to_string(),
        };
        parse_events(body.as_bytes(), timing).map(show).collect()
    }

    #[test]
    fn an_object_an_array_and_lines_are_alike() {
        let expected = r#"{"event":"a","time":"2026-03-02T08:00:00.000Z","x":"1"}"#;
        for (body, count) in [
            (r#"{"event":"a","x":1}"#, 1),
            ("\u{FEFF}{\r\n \"X\": \"1\",\r\n \"Event\": \"a\"\r\n}", 1),
            (r#"[{"event":"a","x":1}, {"event":"a","x":1,"y":null}]"#, 2),
            (
                "{\"event\":\"a\",\"x\":1}\n\n{\"event\":\"a\",\"x\":1}\n",
                2,
            ),
            ("[]", 0),
        ] {
            assert_eq!(parse(body, Timing::SentOr(NOW)), vec![expected; count]);
        }
    }

    #[test]
    fn values_keep_their_digits_and_nested_ones_are_compact() {
        let body = br#"{"event": "a", "id": 7, "n": 305425700719400000018604,
            "expect": ["a \" b", {"quantity": 1.50}]}"#;
        let sent = parse_events(body, Timing::SentOr(NOW))
            .next()
            .unwrap()
            .unwrap();
        let Fact::Outside(event) = sent.event.fact else {
            panic!("{:?}", sent.event)
        };
        assert_eq!(sent.id.unwrap(), "7");
        assert_eq!(event.field("n").unwrap(), "305425700719400000018604");
        assert_eq!(
            event.field("expect").unwrap(),
            r#"["a \" b",{"quantity":1.50}]"#
        );
    }

    #[test]
    fn a_byte_of_windows_1252_garbles_nothing() {
        let parse = |body: &[u8]| {
            let events = parse_events(body, Timing::SentOr(NOW));
            String::from_iter(
                events.map(|it| it.map_or_else(|bad| bad.to_string(), |it| it.event.to_json())),
            )
        };
        let (good, odd) = (
            &b"{\"event\":\"t\xC3\xBCr\"}"[..],
            &b"{\"event\":\"\x80\"}"[..],
        );
        let on_two_lines = parse(&[good, b"\n", odd].concat());
        assert!(
            on_two_lines.contains("tür") && on_two_lines.contains('€'),
            "{on_two_lines}"
        );
        assert!(
            parse(&[b"\n[", good, b",", odd, b"]"].concat())
                .starts_with("line 2: it is UTF-8 only in part")
        );
    }

    #[test]
    fn the_senders_clock_can_be_ignored() {
        let body = r#"{"event":"a","time":1772438401}"#;
        assert!(parse(body, Timing::SentOr(NOW))[0].contains("08:00:01.000Z"));
        for body in [body, r#"{"event":"a","time":"soon"}"#] {
            assert!(parse(body, Timing::Always(NOW))[0].contains("08:00:00.000Z"));
        }
    }

    #[test]
    fn each_bad_event_is_named_by_line_and_costs_only_itself() {
        let body = r#"{"x":1}
{"event":"a","time":"2026-03-02 08:00:00"}
{"event":"a","x":
{"event":"good"}
{"event":"a","x":1,"X":2}
42
[{"event":{}}"#;
        assert_eq!(
            parse(body, Timing::SentOr(NOW)),
            [
                "line 1: there is no `event`",
                "line 2: time `2026-03-02 08:00:00` has no offset; add Z, or one like +01:00",
                "line 3: bad JSON: expected `,` or `}` on line 5",
                r#"{"event":"good","time":"2026-03-02T08:00:00.000Z"}"#,
                "line 5: `x` is named twice",
                "line 6: expected a JSON object, but found `42`",
                "line 7: event `{}` is not a name",
                "line 7: the array that starts here is never closed",
            ]
        );
    }
}
