//! Operations on tags in the terms of the LLRP client, and their outcomes in the model's.

use llrp::Failure;
use llrp::client::{self, Target};
use llrp::parameter::*;
use tagwarden_epc::Epc;
use tagwarden_model::{
    Access, AccessEnd, AccessFailure, Accessed, Answer, Bank, Lock, Lockable, Mask, Operation,
    Rssi, Words,
};

/// Whatever changes a tag ends after one, even if `access` does not say so.
pub fn request_of(access: &Access) -> client::Access {
    let target = |mask: &Mask| Target::new(bank_of(mask.bank), mask.first, mask.words.0.clone());
    let mut request = client::Access::default();
    request.antenna = access.antenna;
    request.targets = access.target.iter().map(target).collect();
    request.operations = access.operations.iter().map(op_spec).collect();
    request.once = access.once || request.changes_tags();
    request.duration = access.duration.into();
    request
}

pub fn accessed_of(outcome: client::Accessed, connection: u64) -> Accessed {
    let epc = |bits: &BitString| Epc::from_bits(bits.as_bytes(), bits.bits().into());
    let answer = |answer: client::Answer| Answer {
        epc: epc(&answer.epc),
        antenna: answer.antenna.unwrap_or(0),
        rssi: answer.rssi.map(|dbm| Rssi::from_dbm(dbm.into())),
        results: (answer.results.into_iter())
            .map(|result| result.map(Words).map_err(failure_of))
            .collect(),
    };
    let passed_over = outcome.passed_over.iter();
    Accessed {
        connection,
        answers: outcome.answers.into_iter().map(answer).collect(),
        passed_over: passed_over
            .map(|(bits, count)| (epc(bits), *count))
            .collect(),
        end: match outcome.end {
            client::AccessEnd::Complete => AccessEnd::Complete,
            client::AccessEnd::Refused(refusal) => AccessEnd::Refused(refusal.to_string()),
            client::AccessEnd::Interrupted(cause) => AccessEnd::Interrupted(cause.into()),
            other => AccessEnd::Interrupted(format!("{other:?}")),
        },
    }
}

fn bank_of(bank: Bank) -> MemoryBank {
    match bank {
        Bank::Reserved => MemoryBank::RESERVED,
        Bank::Epc => MemoryBank::EPC,
        Bank::Tid => MemoryBank::TID,
        Bank::User => MemoryBank::USER,
    }
}

fn op_spec(operation: &Operation) -> OpSpec {
    match operation {
        &Operation::Read {
            bank,
            first,
            count,
            password,
        } => {
            let read = C1G2Read::default().password(password.0).bank(bank_of(bank));
            read.pointer(first).words(count).into()
        }
        Operation::Write {
            bank,
            first,
            words,
            password,
        } => {
            let write = C1G2Write::default()
                .password(password.0)
                .bank(bank_of(*bank));
            write.pointer(*first).data(words.0.clone()).into()
        }
        Operation::Lock { locks, password } => {
            let payloads = Vec::from_iter(locks.iter().map(|&(what, how)| payload(what, how)));
            C1G2Lock::default()
                .password(password.0)
                .payloads(payloads)
                .into()
        }
        Operation::Kill { password } => C1G2Kill::default().password(password.0).into(),
    }
}

fn payload(what: Lockable, how: Lock) -> C1G2LockPayload {
    let target = match what {
        Lockable::KillPassword => LockTarget::KILL_PASSWORD,
        Lockable::AccessPassword => LockTarget::ACCESS_PASSWORD,
        Lockable::Epc => LockTarget::EPC,
        Lockable::Tid => LockTarget::TID,
        Lockable::User => LockTarget::USER,
    };
    let privilege = match how {
        // Despite its name, this is the one that locks.
        Lock::Lock => LockPrivilege::READ_WRITE,
        Lock::Unlock => LockPrivilege::UNLOCK,
        Lock::Permalock => LockPrivilege::PERMALOCK,
        Lock::Permaunlock => LockPrivilege::PERMAUNLOCK,
    };
    C1G2LockPayload::default()
        .target(target)
        .privilege(privilege)
}

fn failure_of(failure: Failure) -> AccessFailure {
    match failure {
        Failure::Overrun => AccessFailure::Overrun,
        Failure::Locked => AccessFailure::Locked,
        Failure::WeakPower => AccessFailure::WeakPower,
        Failure::WrongPassword => AccessFailure::WrongPassword,
        Failure::ZeroKillPassword => AccessFailure::NoKillPassword,
        Failure::NoResponse => AccessFailure::Silent,
        Failure::Tag => AccessFailure::Tag,
        _ => AccessFailure::Reader,
    }
}
