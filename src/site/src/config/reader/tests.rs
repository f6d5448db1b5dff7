use super::*;

fn site(keys: &str) -> String {
    format!("[[reader]]\nname = \"r\"\n{keys}\n")
}

fn reader(keys: &str) -> Reader {
    Site::of(&site(keys)).readers[0].clone()
}

#[test]
fn an_address_gets_the_port_of_its_transport() {
    let pinned = format!("\ntls = {{ fingerprint = \"{}\" }}", "ab".repeat(32));
    for (address, tls, expected) in [
        ("Door.example", "", "door.example:5084"),
        ("192.0.2.7:15084", "", "192.0.2.7:15084"),
        ("fe80::1", "", "[fe80::1]:5084"),
        ("[fe80::1]:9", "", "[fe80::1]:9"),
        ("[fe80::1]", pinned.as_str(), "[fe80::1]:5085"),
    ] {
        assert_eq!(
            reader(&format!("address = \"{address}\"{tls}"))
                .endpoint
                .to_string(),
            expected
        );
    }
}

#[test]
fn keys_replace_what_the_profile_sets() {
    let keys =
        "address = \"h\"\nprofile = \"shelf\"\npopulation = 900\npower_dbm = { 1 = 27, 3 = 20.5 }";
    let radio = reader(keys).radio;
    assert_eq!((radio.session, radio.population), (1, 900));
    assert_eq!(
        Vec::from_iter(radio.antenna_power_dbm),
        [(1, 27.0), (3, 20.5)]
    );
}

#[test]
fn each_mistake_is_explained() {
    let dialled = [
        ("power_dbm = 2700", "a power in dBm"),
        ("power_dbm = { left = 27 }", "an antenna port"),
        ("session = 4", "0, 1, 2 or 3"),
        ("profile = \"shelve\"", "shelf"),
        ("keepalive = \"0s\"", "from 50ms"),
        ("antennas = []", "at least one port"),
        ("antennas = [0]", "from 1 to"),
        ("outputs = { red = 1, green = 1 }", "already named"),
        ("tls = true", "which certificate to trust"),
        ("tls = { fingerprint = \"abcd\" }", "64 hex digits"),
        (
            "tls = { ca_file = \"a\", cert_file = \"b\" }",
            "go together",
        ),
        ("read = ['reserved:0:4']", "passwords"),
        ("read = 'epc:2:6'", "has the EPC already"),
        ("read = ['user:4']", "like \"user:0:4\""),
        ("read = ['tdi']", "like \"user:0:4\""),
        ("read = ['user:0:256']", "at most 255"),
        ("read = ['user:65535:2']", "no word past"),
        ("read = ['user:0:1', 'user:4:1']", "listed twice"),
        ("select = ['xyz']", "pattern"),
        ("id = \"xyz\"", "pairs of hex digits"),
        ("listen = \"127.0.0.1:5084\"", "not both"),
        (
            "antennas = [1]\n[[place]]\nname = \"p\"\nantennas = [\"r:2\"]",
            "port 2 is not among",
        ),
    ];
    let whole = [
        ("address = \"llrp://host\"", "a host name or an IP address"),
        ("address = \"host:0\"", "a host name or an IP address"),
        ("", "missing key `address`"),
        ("listen = \"5084\"", "an IP address and a port"),
        (
            "listen = \"[::1]:1\"\n[[reader]]\nname = \"s\"\nlisten = \"[::1]:1\"",
            "its own `id`",
        ),
    ];
    let dialled = dialled.map(|(keys, expected)| (format!("address = \"h\"\n{keys}"), expected));
    for (keys, expected) in dialled
        .into_iter()
        .chain(whole.map(|(keys, expected)| (keys.into(), expected)))
    {
        let errors = Site::errors_of(&site(&keys));
        assert!(errors.contains(expected), "{keys}\n{errors}");
    }
}

#[test]
fn a_protocol_without_llrp_has_its_own_ways_and_mistakes() {
    let zebra =
        "protocol = 'zebra-iotc'\naddress = 'http://fx/'\nusername = 'me'\nurl = 'mqtt://b/fx/#'";
    let zebra = reader(zebra);
    assert_eq!(zebra.endpoint.to_string(), "fx:80");
    assert!(!zebra.posts() && zebra.login.username == "me");
    assert_eq!(zebra.broker.unwrap().username, None);
    let handheld = reader("protocol = 'json'");
    assert!(handheld.posts() && !handheld.has_heartbeat);

    for (protocol, keys, expected) in [
        ("impinj", "", "impinj-iot"),
        ("json", "address = 'h'", "cannot be dialled"),
        ("json", "outputs = { red = 1 }", "only through"),
        ("json", "url = 'nats://b/t'", "an MQTT topic"),
        ("json", "writable = true", "written only through"),
        ("json", "ignore = ['xyz']", "pattern"),
        ("impinj-iot", "address = 'https://h'", "HTTPS needs `tls`"),
        (
            "impinj-iot",
            "address = 'h'\nurl = 'mqtt://b/t'",
            "not both",
        ),
        ("zebra-iotc", "listen = '[::1]:1'", "only for"),
    ] {
        let errors = Site::errors_of(&site(&format!("protocol = '{protocol}'\n{keys}")));
        assert!(errors.contains(expected), "{keys}\n{errors}");
    }
    let door = "protocol = 'json'\n[[portal]]\nname = 'd'\ninner = ['r:1']\nouter = ['r:2']";
    assert!(
        Site::of(&site(door))
            .warnings
            .concat()
            .contains("heartbeat")
    );
}

#[test]
fn a_session_that_hides_tags_is_warned_of() {
    let warnings = &Site::of(&site("address = \"h\"\nsession = 2")).warnings;
    assert!(warnings[0].contains("read only once"), "{warnings:?}");
}

#[test]
fn a_place_that_only_put_aways_reach_keeps_its_tags() {
    let keeps = |reader: &str| {
        let site = Site::of(&format!(
            "reader = [{{ name = 'r', {reader} }}]\nplace = [{{ name = 'rack' }}]"
        ));
        site.places[0].forget_after.is_some()
    };
    assert!(keeps("protocol = 'json'") && !keeps("address = 'r.example'"));
}

#[test]
fn memory_is_asked_for_where_the_protocol_allows() {
    let read = reader("address = 'h'\nread = ['TID', 'user:2:4']").read;
    let user = WordRange { first: 2, count: 4 };
    assert_eq!((read.tid, read.user), (Some(WordRange::TID), Some(user)));

    let is_warned_of = |keys: &str| {
        let warnings = Site::of(&site(keys)).warnings.concat();
        warnings.contains("cannot ask")
    };
    let r700 = "protocol = 'impinj-iot'\naddress = 'http://h'";
    assert!(!is_warned_of(&format!(
        "{r700}\nread = ['tid', 'user:0:4']"
    )));
    assert!(is_warned_of(&format!("{r700}\nread = 'user'")));
    assert!(is_warned_of("protocol = 'json'\nread = 'tid'"));
}
