//! A reader's configuration in the terms of the LLRP client.

use llrp::client::Settings;
use llrp::parameter::Session;
use tagwarden_site::Reader;

pub fn settings_of(reader: &Reader) -> Settings {
    let (radio, mut settings) = (reader.radio.clone(), Settings::default());
    settings.keepalive = reader.keepalive.into();
    settings.inputs = reader.inputs.iter().map(|&(_, port)| port).collect();
    settings.antennas = radio.antennas;
    settings.power_dbm = radio.power_dbm;
    settings.antenna_power_dbm = radio.antenna_power_dbm;
    settings.session = Session(radio.session);
    settings.population = radio.population;
    settings.mode = radio.mode;
    settings.hop_table = radio.hop_table;
    settings.channel = radio.channel;
    settings.extensions.take_if(|_| !radio.extensions);
    settings
}
