use super::*;

const TEN_MINUTES: Duration = Duration::from_secs(600);

/// An Impinj that can hold reports, and a client that will wait for them.
fn patient() -> Bench {
    let mut bench = made_by(impinj::VENDOR);
    bench.capabilities.llrp =
        Some(LlrpCapabilities::default().supports_event_and_report_holding(true));
    bench.settings.catch_up = Some(TEN_MINUTES);
    bench
}

fn stalled() -> Bench {
    let mut bench = patient().greeted().answering(|_| Answer::Ignore);
    bench.receive(0, RoAccessReport::default());
    bench.events.clear();
    bench.wait(3500);
    assert_eq!(
        std::mem::take(&mut bench.events),
        [Event::Stalled(Duration::from_secs(3))]
    );
    bench
}

fn read_at(millis: u64) -> RoAccessReport {
    RoAccessReport::default()
        .tags([TagReportData::default().last_seen_utc(LastSeenUtc(millis * 1000))])
}

#[test]
fn reports_are_held_and_the_link_is_monitored_until_the_goodbye() {
    let mut bench = patient().greeted();
    bench.client.close(bench.now);
    bench.settle();
    let settings = || {
        bench.sent.iter().filter_map(|message| match &message.body {
            Body::SetReaderConfig(settings) => Some(settings),
            _ => None,
        })
    };
    let holding =
        settings().filter_map(|it| Some(it.events_and_reports.as_ref()?.hold_upon_reconnect));
    assert_eq!(Vec::from_iter(holding), [true, false]);
    let monitors = settings()
        .flat_map(|it| &it.custom)
        .flat_map(impinj::LinkMonitor::try_from);
    assert_eq!(
        Vec::from_iter(monitors.map(|it| (it.mode, it.threshold))),
        [(impinj::Switch::ON, 600), (impinj::Switch::OFF, 600)]
    );

    let unable = with_settings(|it| it.catch_up = Some(TEN_MINUTES)).greeted();
    assert_eq!(unable.warnings(), [Warning::CannotHold]);
}

#[test]
fn the_old_ro_spec_stays_until_a_backlog_that_replies_overtake_has_ended() {
    let mut bench = patient();
    bench.config.events_and_reports = Some(EventsAndReports::default().hold_upon_reconnect(true));
    let greeting = ReaderEventNotificationData::default()
        .timestamp(UtcTimestamp::default().microseconds(60_000_000))
        .connection_attempt(ConnectionAttemptEvent::default());
    bench.notify(greeting);
    // A minute's reads come slower than they were made, and then faster until they have caught up.
    let (mut made, mut now) = (0, 60_000);
    while made < now + 1000 {
        assert!(
            made + 500 > now || !bench.names().contains("DELETE"),
            "{made} {now}"
        );
        made += if now < 70_000 { 25 } else { 100 };
        bench.receive(0, read_at(made.min(now)));
        bench.wait(50);
        now += 50;
    }
    assert!(bench.is_reading() && bench.client.transit().is_some());
}

#[test]
fn a_stalled_link_is_reading_again_once_its_backlog_has_come() {
    let mut bench = stalled();
    bench.wait(300_000);
    assert!(bench.client.is_stalled());
    bench.attempt(ConnectionStatus::ANOTHER_CONNECTION_ATTEMPTED);
    bench.wait(0);
    let question = bench.sent.last().unwrap().id;
    bench.receive(0, Keepalive::default());
    assert!(bench.events.is_empty() && bench.client.transit().is_none());
    bench.receive(question, GetReaderConfigResponse::default());
    assert!(bench.is_reading() && bench.client.transit().is_some());
}

#[test]
fn a_stalled_link_is_given_up_in_the_end() {
    let mut bench = stalled();
    bench.wait(596_400);
    assert_eq!(bench.outcome(), None);
    bench.wait(100);
    assert_eq!(bench.error(), "nothing heard from the reader for 3s");
}

#[test]
fn a_client_that_was_paused_does_not_blame_the_reader() {
    let mut bench = Bench::new().greeted().answering(|_| Answer::Ignore);
    bench.now += Duration::from_secs(300);
    bench.wait(10);
    bench.receive(0, Keepalive::default());
    assert!(bench.is_reading() && bench.client.transit().is_none());
}
