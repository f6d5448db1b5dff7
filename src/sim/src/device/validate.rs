//! Refuses what a real reader would refuse, with the path to the fault.

use llrp::message::SetReaderConfig;
use llrp::parameter::*;
use llrp::{Version, impinj, zebra};

use super::Device;
use super::capabilities::{MOST_FILTERS, MOST_OPERATIONS};
use crate::band::Band;
use crate::quirk::{Quirk, Vendor};
use crate::scenario::GPIO_PORTS;

/// The mode of an Impinj's fixed frequency list that takes its channels from the list.
pub const CHANNEL_LIST: u16 = 2;

pub type Outcome<T = ()> = Result<T, Box<LlrpStatus>>;

pub fn refusal(code: StatusCode, reason: &str) -> Box<LlrpStatus> {
    Box::new(LlrpStatus::default().code(code).description(reason.into()))
}

/// Fails, naming a field by its position, unless `is_valid`.
pub fn field(position: u16, is_valid: bool, reason: &str) -> Outcome {
    if is_valid {
        return Ok(());
    }
    let error = FieldError::default()
        .field(position)
        .code(StatusCode::A_OUT_OF_RANGE);
    Err(Box::new(
        refusal(StatusCode::M_FIELD_ERROR, reason).field_error(error),
    ))
}

/// Runs checks on the contents of a parameter, and adds it to the path of a failure.
fn inside(parameter_type: u16, check: impl FnOnce() -> Outcome) -> Outcome {
    check().map_err(|mut status| {
        let code = match status.code {
            StatusCode::M_FIELD_ERROR => StatusCode::P_FIELD_ERROR,
            StatusCode::M_UNSUPPORTED_PARAMETER => StatusCode::P_UNSUPPORTED_PARAMETER,
            _ => StatusCode::P_PARAMETER_ERROR,
        };
        let error = ParameterError::default()
            .parameter_type(parameter_type)
            .code(code)
            .field_error(status.field_error.take())
            .parameter_error(status.parameter_error.take().map(Box::new));
        Box::new(
            status
                .code(StatusCode::M_PARAMETER_ERROR)
                .parameter_error(error),
        )
    })
}

impl Device {
    pub(super) fn check_settings(&self, request: &SetReaderConfig) -> Outcome {
        let gpio = |port| field(0, (1..=GPIO_PORTS).contains(&port), "there is no such port");
        for antenna in &request.antenna_configurations {
            self.check_antenna(antenna)?;
        }
        for input in &request.inputs {
            inside(GpiPortCurrentState::TYPE, || gpio(input.port))?;
        }
        for output in &request.outputs {
            inside(GpoWriteData::TYPE, || gpio(output.port))?;
        }
        for state in request.events.iter().flat_map(|events| &events.states) {
            let last = self.by_version(EventType::ANTENNA, EventType::SPEC_LOOP);
            inside(ReaderEventNotificationSpec::TYPE, || {
                inside(EventNotificationState::TYPE, || {
                    field(0, state.event.0 <= last.0, "there is no such event")
                })
            })?;
        }
        if let Some(holding) = &request.events_and_reports {
            let is_refused = holding.hold_upon_reconnect && self.has(Quirk::RefuseEnableEvents);
            inside(EventsAndReports::TYPE, || {
                field(0, !is_refused, "reports cannot be held")
            })?;
        }
        check_access_report(request.access_report.as_ref())?;
        self.check_report(request.ro_report.as_ref())?;
        self.check_custom(&request.custom)
    }

    pub(super) fn check_ro_spec(&self, spec: &RoSpec) -> Outcome {
        inside(RoSpec::TYPE, || {
            field(0, spec.id != 0, "a ROSpec cannot have id 0")?;
            field(
                0,
                self.ro_specs.iter().all(|old| old.id != spec.id),
                "that id is taken",
            )?;
            field(
                0,
                self.ro_specs.len() < self.most_specs(),
                "there is no room for another ROSpec",
            )?;
            field(
                2,
                spec.state == RoSpecState::DISABLED,
                "a new ROSpec must be disabled",
            )?;
            inside(RoBoundarySpec::TYPE, || check_boundary(&spec.boundary))?;
            if !spec
                .specs
                .iter()
                .any(|step| matches!(step, Spec::AiSpec(_)))
            {
                return Err(refusal(
                    StatusCode::M_MISSING_PARAMETER,
                    "a ROSpec needs an AISpec",
                ));
            }
            for step in &spec.specs {
                match step {
                    Spec::AiSpec(inventory) => self.check_ai_spec(inventory)?,
                    Spec::LoopSpec(_) if self.version() == Version::V1_1 => {}
                    _ => {
                        return Err(refusal(
                            StatusCode::M_UNSUPPORTED_PARAMETER,
                            "only AISpecs are supported",
                        ));
                    }
                }
            }
            self.check_report(spec.report.as_ref())
        })
    }

    pub(super) fn check_access_spec(&self, spec: &AccessSpec) -> Outcome {
        inside(AccessSpec::TYPE, || {
            let held = &self.access_specs;
            field(0, spec.id != 0, "an AccessSpec cannot have id 0")?;
            field(
                0,
                held.iter().all(|old| old.spec.id != spec.id),
                "that id is taken",
            )?;
            let has_room = held.len() < self.most_access_specs();
            field(0, has_room, "there is no room for another AccessSpec")?;
            self.check_port(spec.antenna)?;
            field(
                2,
                spec.protocol == AirProtocol::GEN2,
                "only Gen2 is supported",
            )?;
            field(3, !spec.active, "a new AccessSpec must be disabled")?;
            let is_known = spec.stop.trigger.0 <= AccessStopTrigger::OPERATION_COUNT.0;
            inside(AccessSpecStopTrigger::TYPE, || {
                field(0, is_known, "there is no such trigger")
            })?;
            inside(AccessCommand::TYPE, || {
                let AccessCommand {
                    tags, operations, ..
                } = &spec.command;
                inside(C1G2TagSpec::TYPE, || check_targets(&tags.targets))?;
                count(operations.len(), 1, MOST_OPERATIONS as usize, "operations")?;
                operations
                    .iter()
                    .try_for_each(|it| self.check_operation(it))
            })?;
            check_access_report(spec.report.as_ref())?;
            self.check_custom(&spec.custom)
        })
    }

    fn check_operation(&self, operation: &OpSpec) -> Outcome {
        let words = |kind, words: usize, least| {
            let is_allowed = (least..=self.most_words()).contains(&words);
            inside(kind, || {
                field(4, is_allowed, "an operation cannot have that many words")
            })
        };
        match operation {
            OpSpec::C1G2Read(read) => words(C1G2Read::TYPE, read.words.into(), 0),
            OpSpec::C1G2Write(write) => words(C1G2Write::TYPE, write.data.len(), 1),
            OpSpec::C1G2BlockWrite(write) if self.has_block_write() => {
                words(C1G2BlockWrite::TYPE, write.data.len(), 1)
            }
            OpSpec::C1G2Lock(lock) => inside(C1G2Lock::TYPE, || {
                count(lock.payloads.len(), 1, 5, "locks")?;
                inside(C1G2LockPayload::TYPE, || {
                    lock.payloads.iter().try_for_each(|it| {
                        field(
                            0,
                            it.privilege.0 <= LockPrivilege::UNLOCK.0,
                            "there is no such privilege",
                        )?;
                        field(
                            1,
                            it.target.0 <= LockTarget::USER.0,
                            "there is no such memory",
                        )
                    })
                })
            }),
            OpSpec::C1G2Kill(_) => Ok(()),
            _ => Err(refusal(
                StatusCode::M_UNSUPPORTED_PARAMETER,
                "that operation is not supported",
            )),
        }
    }

    fn check_ai_spec(&self, spec: &AiSpec) -> Outcome {
        inside(AiSpec::TYPE, || {
            field(0, !spec.antennas.is_empty(), "an AISpec needs an antenna")?;
            spec.antennas
                .iter()
                .try_for_each(|&port| self.check_port(port))?;
            let observes = spec.stop.trigger == StopTrigger::TAG_OBSERVATION;
            let is_refused = observes && self.has(Quirk::RefuseTagObservation);
            inside(AiSpecStopTrigger::TYPE, || {
                field(0, !is_refused, "tag observation is not supported")
            })?;
            for inventory in &spec.inventories {
                inside(InventoryParameterSpec::TYPE, || {
                    field(
                        0,
                        inventory.id != 0,
                        "an InventoryParameterSpec cannot have id 0",
                    )?;
                    field(
                        1,
                        inventory.protocol == AirProtocol::GEN2,
                        "only Gen2 is supported",
                    )?;
                    inventory
                        .antennas
                        .iter()
                        .try_for_each(|antenna| self.check_antenna(antenna))
                })?;
            }
            self.check_custom(&spec.custom)
        })
    }

    fn check_port(&self, port: u16) -> Outcome {
        let first = u16::from(self.has(Quirk::RefuseAntennaZero));
        field(
            0,
            (first..=self.field.antennas()).contains(&port),
            "there is no such antenna",
        )
    }

    fn check_antenna(&self, antenna: &AntennaConfiguration) -> Outcome {
        inside(AntennaConfiguration::TYPE, || {
            self.check_port(antenna.antenna)?;
            if let Some(transmitter) = &antenna.transmitter {
                inside(RfTransmitter::TYPE, || self.check_transmitter(transmitter))?;
            }
            for command in &antenna.inventory_commands {
                inside(C1G2InventoryCommand::TYPE, || self.check_command(command))?;
            }
            self.check_custom(&antenna.custom)
        })
    }

    fn check_transmitter(&self, transmitter: &RfTransmitter) -> Outcome {
        if self.has(Quirk::Etsi) {
            let channels = 1..=Band::Etsi.table_khz().len() as u16;
            field(
                1,
                channels.contains(&transmitter.channel_index),
                "there is no such channel",
            )?;
        } else {
            let is_ours = transmitter.hop_table_id == u16::from(self.hop_table_id());
            field(0, is_ours, "there is no such hop table")?;
        }
        let is_listed = self
            .powers()
            .iter()
            .any(|power| power.0 == transmitter.power_index);
        field(2, is_listed, "there is no such power")
    }

    fn check_command(&self, command: &C1G2InventoryCommand) -> Outcome {
        let is_refused = command.state_aware && self.has(Quirk::RefuseStateAware);
        field(0, !is_refused, "state-aware singulation is not supported")?;
        count(command.filters.len(), 0, MOST_FILTERS.into(), "filters")?;
        for filter in &command.filters {
            inside(C1G2Filter::TYPE, || check_filter(filter))?;
        }
        if let Some(control) = &command.rf_control {
            let is_listed = self.modes().contains(&control.mode);
            inside(C1G2RfControl::TYPE, || {
                field(0, is_listed, "there is no such mode")
            })?;
        }
        for list in command
            .custom
            .iter()
            .flat_map(impinj::FixedFrequencyList::try_from)
        {
            let offered = 1..=Band::Etsi.table_khz().len() as u16;
            let is_offered =
                !list.channels.is_empty() && list.channels.iter().all(|it| offered.contains(it));
            field(
                0,
                list.mode == 0 || self.has(Quirk::Etsi),
                "this reader must hop",
            )?;
            field(
                1,
                list.mode != CHANNEL_LIST || is_offered,
                "there is no such channel",
            )?;
        }
        self.check_custom(&command.custom)
    }

    fn check_report(&self, report: Option<&RoReportSpec>) -> Outcome {
        let Some(report) = report else { return Ok(()) };
        let last = self.by_version(
            ReportTrigger::N_TAGS_OR_END_OF_RO_SPEC,
            ReportTrigger::N_MILLISECONDS_OR_END_OF_RO_SPEC,
        );
        inside(RoReportSpec::TYPE, || {
            field(0, report.trigger.0 <= last.0, "there is no such trigger")?;
            self.check_custom(&report.custom)
        })
    }

    fn check_custom(&self, parameters: &[Custom]) -> Outcome {
        let has_extensions = self
            .client
            .as_ref()
            .is_some_and(|client| client.has_extensions);
        let ours = match self.vendor {
            Vendor::Impinj if has_extensions => Some(impinj::VENDOR),
            Vendor::Zebra => Some(zebra::VENDOR),
            _ => None,
        };
        if parameters.iter().all(|custom| Some(custom.vendor) == ours) {
            return Ok(());
        }
        Err(refusal(
            StatusCode::M_UNSUPPORTED_PARAMETER,
            "that vendor's extensions are not enabled",
        ))
    }

    fn by_version<T>(&self, old: T, new: T) -> T {
        if self.version() == Version::V1_1 {
            new
        } else {
            old
        }
    }
}

/// Fails unless there are from `least` to `most` parameters of a kind.
fn count(found: usize, least: usize, most: usize, kind: &str) -> Outcome {
    let code = match found {
        _ if found < least => StatusCode::M_MISSING_PARAMETER,
        _ if found > most => StatusCode::M_OVERFLOW_PARAMETER,
        _ => return Ok(()),
    };
    Err(refusal(
        code,
        &format!("there must be from {least} to {most} {kind}"),
    ))
}

fn check_targets(targets: &[C1G2TargetTag]) -> Outcome {
    count(targets.len(), 1, 2, "targets")?;
    let is_sound = |it: &C1G2TargetTag| [0, it.data.bits()].contains(&it.mask.bits());
    inside(C1G2TargetTag::TYPE, || {
        field(
            4,
            targets.iter().all(is_sound),
            "the mask and the data differ in length",
        )
    })
}

fn check_access_report(report: Option<&AccessReportSpec>) -> Outcome {
    let is_known =
        report.is_none_or(|it| it.trigger.0 <= AccessReportTrigger::END_OF_ACCESS_SPEC.0);
    inside(AccessReportSpec::TYPE, || {
        field(0, is_known, "there is no such trigger")
    })
}

fn check_filter(filter: &C1G2Filter) -> Outcome {
    /// Gen2's Select has one byte for the length.
    const LONGEST_MASK: u16 = 255;

    field(
        0,
        filter.truncate.0 <= Truncate::DO_NOT_TRUNCATE.0,
        "replies cannot be truncated",
    )?;
    inside(C1G2TagInventoryMask::TYPE, || {
        field(
            0,
            filter.mask.bank != MemoryBank::RESERVED,
            "a filter cannot look at passwords",
        )?;
        field(
            2,
            filter.mask.mask.bits() <= LONGEST_MASK,
            "a mask has at most 255 bits",
        )
    })?;
    if let Some(aware) = &filter.state_aware_action {
        inside(C1G2TagInventoryStateAwareFilterAction::TYPE, || {
            field(
                0,
                aware.target.0 <= FilterTarget::S3.0,
                "there is no such flag",
            )?;
            field(
                1,
                aware.action.0 <= StateAwareAction::KEEP_NEGATE.0,
                "there is no such action",
            )
        })?;
    }
    let unaware = filter.state_unaware_action.as_ref();
    let is_known = unaware.is_none_or(|it| it.action.0 <= StateUnawareAction::KEEP_SELECT.0);
    inside(C1G2TagInventoryStateUnawareFilterAction::TYPE, || {
        field(0, is_known, "there is no such action")
    })
}

fn check_boundary(RoBoundarySpec { start, stop, .. }: &RoBoundarySpec) -> Outcome {
    let check = |is_needed: bool, gpi: &Option<GpiTriggerValue>| match gpi {
        Some(gpi) => inside(GpiTriggerValue::TYPE, || {
            field(
                0,
                (1..=GPIO_PORTS).contains(&gpi.port),
                "there is no such port",
            )
        }),
        None if is_needed => Err(refusal(
            StatusCode::M_MISSING_PARAMETER,
            "the trigger names no input",
        )),
        None => Ok(()),
    };
    inside(RoSpecStartTrigger::TYPE, || {
        check(start.trigger == StartTrigger::GPI, &start.gpi)
    })?;
    inside(RoSpecStopTrigger::TYPE, || {
        check(stop.trigger == StopTrigger::GPI_WITH_TIMEOUT, &stop.gpi)
    })
}
