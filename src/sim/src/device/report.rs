//! Gathers reads, and sends them when the client's trigger says so.

use std::f64::consts::TAU;

use ahash::HashMap;
use bytes::BytesMut;
use llrp::message::RoAccessReport;
use llrp::parameter::*;
use llrp::{Body, Frame, Header, ReportWriter, TagRead, impinj, zebra};
use tagwarden_epc::Epc;

use super::Device;
use super::capabilities::EXAMPLE_VENDOR;
use crate::inventory::Sighting;
use crate::quirk::Quirk;

#[derive(Default)]
pub struct Reporter {
    spec: RoReportSpec,
    extras: Extras,
    records: Vec<Record>,
    /// The position in `records` of each tag at each antenna, when reads are merged.
    merged: HashMap<(Epc, u16), usize>,
    last_report: f64,
    last_fields: TagRead<'static>,
    is_huge_due: bool,
    sends_long_form: bool,
}

/// The vendors' fields that the client has asked for.
#[derive(Clone, Copy, Default)]
struct Extras {
    tid: bool,
    phase: bool,
    fine_rssi: bool,
    doppler: bool,
    zebra_phase: bool,
}

/// One or more reads of a tag: the last of them, with the strength of the strongest.
pub struct Record {
    sighting: Sighting,
    first_seen: f64,
    count: u16,
    details: Option<Box<Details>>,
}

/// What a record says of a tag's memory beyond its EPC.
#[derive(PartialEq)]
pub struct Details {
    pub pc: u16,
    pub crc: u16,
    pub tid: Option<Vec<u8>>,
    pub access_spec_id: Option<u32>,
    pub results: Vec<OpSpecResult>,
}

impl From<Sighting> for Record {
    fn from(sighting: Sighting) -> Self {
        Self {
            first_seen: sighting.time,
            count: 1,
            details: None,
            sighting,
        }
    }
}

impl Record {
    pub fn with(mut self, details: Details) -> Self {
        self.details = Some(Box::new(details));
        self
    }

    fn results(&self) -> &[OpSpecResult] {
        self.details.as_ref().map_or(&[], |it| &it.results)
    }
}

/// More records than this are an overflow, and still fit one frame.
pub const MOST_RECORDS: usize = 60_000;

impl Reporter {
    pub fn follow(&mut self, spec: RoReportSpec, now: f64) {
        let custom = || spec.custom.iter();
        let impinj =
            custom().find_map(|custom| impinj::TagReportContentSelector::try_from(custom).ok());
        let zebra =
            custom().find_map(|custom| zebra::TagReportContentSelector::try_from(custom).ok());
        let (impinj, on) = (impinj.unwrap_or_default(), impinj::Switch::ON);
        self.extras = Extras {
            tid: impinj.tid.is_some_and(|tid| tid.mode == on),
            phase: impinj.phase.is_some_and(|phase| phase.mode == on),
            fine_rssi: impinj.peak_rssi.is_some_and(|rssi| rssi.mode == on),
            doppler: impinj.doppler.is_some_and(|doppler| doppler.mode == on),
            zebra_phase: zebra.is_some_and(|selector| selector.phase),
        };
        (self.spec, self.last_report) = (spec, now);
    }

    pub fn wants_tid(&self) -> bool {
        self.extras.tid
    }

    /// Whether reports hold more of a tag than its EPC.
    pub fn needs_memory(&self) -> bool {
        self.extras.tid || self.spec.content.memory.iter().any(|it| it.pc || it.crc)
    }

    pub fn forget_last_fields(&mut self) {
        self.last_fields = TagRead::default();
    }

    fn omit_unchanged(&mut self, read: &mut TagRead<'_>) {
        macro_rules! omit {
            ($($field:ident),*) => {$(
                if std::mem::replace(&mut self.last_fields.$field, read.$field) == read.$field {
                    read.$field = None;
                }
            )*};
        }
        omit!(
            ro_spec_id,
            spec_index,
            inventory_parameter_spec_id,
            antenna,
            peak_rssi,
            channel,
            seen_count
        );
    }
}

impl Device {
    pub(super) fn is_losing_reads(&self) -> bool {
        self.has(Quirk::Overflow) || self.reporter.records.len() >= MOST_RECORDS
    }

    pub(super) fn collect(&mut self, read: Record) {
        let merges = self.has(Quirk::MergeReads);
        if self.is_losing_reads() {
            self.totals.lost += 1;
            self.has_overflowed = true;
            return;
        }
        let Reporter {
            spec,
            records,
            merged,
            ..
        } = &mut self.reporter;
        if merges {
            let sighting = &read.sighting;
            let key = (sighting.epc.clone(), sighting.antenna);
            let position = merged.entry(key).or_insert(records.len());
            // Reads that found different things in memory stay apart.
            if (records.get(*position)).is_some_and(|it| it.details != read.details) {
                *position = records.len();
            }
            if let Some(record) = records.get_mut(*position) {
                record.count = record.count.saturating_add(1);
                record.sighting.time = sighting.time;
                record.sighting.carrier = sighting.carrier;
                record.sighting.phase = sighting.phase;
                record.sighting.rssi = record
                    .sighting
                    .rssi
                    .zip(sighting.rssi)
                    .map(|(a, b)| a.max(b));
                return;
            }
        }
        records.push(read);
        if counts_tags(spec) && records.len() >= spec.n.into() && !merges {
            self.flush_reads();
        }
    }

    pub(super) fn report_if_due(&mut self, now: f64) {
        let spec = &self.reporter.spec;
        let period = match spec.trigger {
            _ if counts_tags(spec) && self.has(Quirk::MergeReads) => 1.0,
            ReportTrigger::N_SECONDS_OR_END_OF_AI_SPEC
            | ReportTrigger::N_SECONDS_OR_END_OF_RO_SPEC => f64::from(spec.n),
            ReportTrigger::N_MILLISECONDS_OR_END_OF_AI_SPEC
            | ReportTrigger::N_MILLISECONDS_OR_END_OF_RO_SPEC => f64::from(spec.n) / 1000.0,
            _ => 0.0,
        };
        if period > 0.0 && now >= self.reporter.last_report + period {
            self.reporter.last_report = now;
            self.flush_reads();
        }
    }

    pub(super) fn report_end_of_inventory(&mut self) {
        if let ReportTrigger::N_TAGS_OR_END_OF_AI_SPEC
        | ReportTrigger::N_SECONDS_OR_END_OF_AI_SPEC
        | ReportTrigger::N_MILLISECONDS_OR_END_OF_AI_SPEC = self.reporter.spec.trigger
        {
            self.flush_reads();
        }
    }

    pub(super) fn report_end_of_operation(&mut self) {
        if self.reporter.spec.trigger == ReportTrigger::NONE {
            self.reporter.records.clear();
            self.reporter.merged.clear();
        }
        self.flush_reads();
    }

    pub(super) fn report_on_request(&mut self) {
        if !self.send_held_results() && self.reporter.records.is_empty() {
            self.post(RoAccessReport::default());
        }
        self.flush_reads();
    }

    /// What the quirks of reporting do every second.
    pub(super) fn misreport(&mut self) {
        self.reporter.is_huge_due = self.has(Quirk::HugeReports);
        if self.has(Quirk::OddEpcs) {
            for bits in [0, 16, 100, 496] {
                let mut bytes = [0xA5; 62];
                bytes[0] = 0;
                let epc = Epc::from_bits(&bytes, bits);
                let sighting = Sighting {
                    time: self.now,
                    antenna: 1,
                    serial: 0,
                    epc,
                    spare_db: 0.0,
                    rssi: Some(-60.0),
                    carrier: None,
                    phase: None,
                };
                self.collect(sighting.into());
            }
        }
    }

    /// Sends the records gathered so far, if there are any.
    pub fn flush_reads(&mut self) {
        let mut records = std::mem::take(&mut self.reporter.records);
        self.send_records(&records);
        records.clear();
        self.reporter.records = records;
        self.reporter.merged.clear();
    }

    pub(super) fn send_records(&mut self, records: &[Record]) {
        if records.is_empty() {
            return;
        }
        let reads: u64 = records.iter().map(|record| u64::from(record.count)).sum();
        let is_up_to_date = self.is_up_to_date();
        if let Some(mut queue) = self.queue().map(std::mem::take) {
            self.totals.sent += reads;
            let start = queue.len();
            self.write_report(records, &mut queue);
            self.distort(records, &mut queue, start);
            *(if is_up_to_date {
                &mut self.out
            } else {
                &mut self.backlog
            }) = queue;
        } else {
            self.totals.lost += reads;
        }
    }

    fn write_report(&mut self, records: &[Record], out: &mut BytesMut) {
        let mut writer = ReportWriter::new(out, self.version(), self.next_id());
        for record in records {
            let mut read = self.tag_read(record);
            if self.has(Quirk::OmitUnchanged) {
                self.reporter.omit_unchanged(&mut read);
            }
            self.has_overflowed |= writer.push(&read).is_err();
        }
    }

    fn tag_read<'a>(&self, record: &'a Record) -> TagRead<'a> {
        let (content, extras) = (&self.reporter.spec.content, self.reporter.extras);
        let (sighting, run) = (&record.sighting, self.run.as_ref());
        let rssi = sighting.rssi.filter(|_| !self.has(Quirk::NoRssi));
        let clock = |wanted: bool, time| {
            (wanted && !self.has(Quirk::NoTimestamps)).then(|| self.clock(time))
        };
        let seen = (
            clock(content.first_seen, record.first_seen),
            clock(content.last_seen, sighting.time),
        );

        let mut read = TagRead::new(sighting.epc.bytes());
        read.epc_bits = sighting.epc.bit_len() as u16;
        if self.has(Quirk::UptimeOnly) {
            (read.first_seen_uptime, read.last_seen_uptime) = seen;
        } else {
            (read.first_seen_utc, read.last_seen_utc) = seen;
        }
        read.ro_spec_id = run.filter(|_| content.ro_spec_id).map(|run| run.spec.id);
        read.spec_index = run
            .filter(|_| content.spec_index)
            .map(|run| run.step as u16 + 1);
        read.inventory_parameter_spec_id = run
            .filter(|_| content.inventory_parameter_spec_id)
            .map(|run| run.inventory_id);
        read.antenna = (content.antenna && !self.has(Quirk::NoAntenna)).then_some(sighting.antenna);
        read.channel = (sighting.carrier.filter(|_| content.channel))
            .map(|carrier| run.map_or(carrier.index, |run| run.channel(carrier.index)));
        read.peak_rssi = rssi
            .filter(|_| content.peak_rssi)
            .map(|dbm| dbm.round() as i8);
        read.seen_count = content.seen_count.then_some(record.count);
        let details = record.details.as_deref();
        let access_spec_id = details.and_then(|it| it.access_spec_id);
        read.access_spec_id = content.access_spec_id.then(|| access_spec_id.unwrap_or(0));
        if let Some(details) = details {
            read.pc = content.memory.iter().any(|it| it.pc).then_some(details.pc);
            read.crc = content
                .memory
                .iter()
                .any(|it| it.crc)
                .then_some(details.crc);
            read.tid = details.tid.as_deref();
        }
        read.fine_rssi = rssi.filter(|_| extras.fine_rssi).map(|dbm| dbm as f32);
        read.phase = (sighting.phase.map(|radians| radians as f32)).filter(|_| extras.phase);
        read.doppler = extras.doppler.then_some(0.0);
        read
    }

    /// Rewrites the report that begins at `start` with what [`ReportWriter`] does not write.
    fn distort(&mut self, records: &[Record], out: &mut BytesMut, start: usize) {
        /// Twenty of these make a report of over a megabyte.
        const PADDING_BYTES: usize = 60_000;

        let is_huge = std::mem::take(&mut self.reporter.is_huge_due);
        let is_odd = self.has(Quirk::EpcData)
            || self.has(Quirk::VendorJunk)
            || self.reporter.extras.zebra_phase;
        let has_results = records.iter().any(|record| !record.results().is_empty());
        if (is_huge || is_odd || has_results)
            && let Ok(message) = Frame::new(out[start..].to_vec()).and_then(|frame| frame.decode())
            && let Body::RoAccessReport(mut report) = message.body
        {
            for (tag, record) in report.tags.iter_mut().zip(records) {
                tag.results = record.results().into();
                self.distort_tag(tag, &record.sighting);
            }
            if is_huge {
                report.custom = vec![junk(EXAMPLE_VENDOR, 1, PADDING_BYTES); 20];
            }
            out.truncate(start);
            super::encode(message.version, message.id, report.into(), out);
        }
        if self.has(Quirk::ReservedBits) && out.len() > start + Header::LEN {
            // The topmost bit of a parameter is left alone: it would make it a type-value one.
            out[start] |= 0b1110_0000;
            out[start + Header::LEN] |= 0b0111_1100;
        }
    }

    fn distort_tag(&mut self, tag: &mut TagReportData, sighting: &Sighting) {
        self.reporter.sends_long_form ^= true;
        if self.has(Quirk::EpcData) && self.reporter.sends_long_form {
            let bits = BitString::new(sighting.epc.bytes(), sighting.epc.bit_len() as u16);
            tag.epc = EpcData::default().epc(bits).into();
        }
        if let Some(radians) = sighting.phase.filter(|_| self.reporter.extras.zebra_phase) {
            let angle = (radians / TAU * 65536.0) as u16;
            tag.custom
                .push(zebra::Phase::default().angle(angle.cast_signed()).into());
        }
        if self.has(Quirk::VendorJunk) {
            tag.custom.extend([
                junk(EXAMPLE_VENDOR, impinj::PeakRssi::SUBTYPE, 7),
                junk(impinj::VENDOR, 9999, 3),
                junk(impinj::VENDOR, impinj::Phase::SUBTYPE, 1),
                junk(zebra::VENDOR, zebra::Phase::SUBTYPE, 0),
            ]);
        }
    }
}

fn counts_tags(spec: &RoReportSpec) -> bool {
    let by_tags = [
        ReportTrigger::N_TAGS_OR_END_OF_AI_SPEC,
        ReportTrigger::N_TAGS_OR_END_OF_RO_SPEC,
    ];
    spec.n > 0 && by_tags.contains(&spec.trigger)
}

fn junk(vendor: u32, subtype: u32, bytes: usize) -> Custom {
    Custom {
        vendor,
        subtype,
        data: Payload(vec![0xEE; bytes]),
    }
}
