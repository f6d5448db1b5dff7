//! A reader's configuration in the terms of the LLRP client.

use llrp::client::{Settings, Trigger};
use llrp::impinj::SearchMode;
use llrp::parameter::Session;
use tagwarden_model::Level;
use tagwarden_site::Reader;

pub fn settings_of(reader: &Reader) -> Settings {
    let (radio, mut settings) = (reader.radio.clone(), Settings::default());
    settings.keepalive = reader.keepalive.into();
    settings.catch_up = Some(reader.catch_up.into());
    settings.inputs = reader.inputs.iter().map(|&(_, port)| port).collect();
    settings.antennas = radio.antennas;
    settings.power_dbm = radio.power_dbm;
    settings.antenna_power_dbm = radio.antenna_power_dbm;
    settings.session = Session(radio.session);
    settings.population = radio.population;
    settings.mode = radio.mode;
    settings.hop_table = radio.hop_table;
    settings.channels = radio.channels;
    settings.trigger = radio.trigger.and_then(|wanted| {
        let &(_, port) = (reader.inputs.iter()).find(|(name, _)| *name == wanted.input)?;
        let mut trigger = Trigger::new(port, wanted.level == Level::High);
        trigger.duration = wanted.duration.map(Into::into);
        Some(trigger)
    });
    if let Some(extensions) = settings
        .extensions
        .as_mut()
        .filter(|_| radio.is_single_target)
    {
        extensions.search = SearchMode::SINGLE_TARGET;
    }
    settings.extensions.take_if(|_| !radio.extensions);
    settings
}
