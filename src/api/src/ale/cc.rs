//! ALE's writing API, as SOAP.

use std::sync::Arc;

use axum::response::Response;
use bytes::Bytes;
use tagwarden_model::text::Printable;
use tagwarden_model::{Call, Name, ReaderChange};
use tagwarden_site::Role;
use tagwarden_site::ale::cc::{self, CcReports, CcSpec};
use tagwarden_site::ale::trigger::Stimulus;
use tagwarden_site::ale::xml::{self, Element, Writer};
use tagwarden_site::ale::{Exception, Fault, Readers};
use tagwarden_system::clock;
use tagwarden_writing::ale::{self, Entry, Store, TableSpec};
use tracing::info;

use super::soap::{read_operation, read_spec, respond, write_result};
use super::{STANDARD_VERSION, Service, render};

const NAMESPACE: &str = "urn:epcglobal:alecc:wsdl:1";

/// The operations that change nothing and can show no password. All others are for `admin`.
const OPEN: [&str; 11] = [
    "GetStandardVersion",
    "GetVendorVersion",
    "GetCCSpecNames",
    "GetSubscribers",
    "GetEPCCacheNames",
    "GetEPCCache",
    "GetEPCCacheContents",
    "GetAssocTableNames",
    "GetAssocTable",
    "GetRNGNames",
    "GetRNG",
];

/// An operation, with whichever of these arguments it has.
struct Request {
    operation: String,
    name: Name,
    uri: String,
    epc: String,
    spec: Option<CcSpec>,
    table: TableSpec,
    length: Name,
    patterns: Vec<String>,
    entries: Vec<Entry>,
    parameters: Vec<(String, String)>,
}

enum Reply {
    Void,
    Text(String),
    Strings(Vec<String>),
    Spec(Arc<CcSpec>),
    Reports(Arc<CcReports>),
    Patterns(Vec<String>),
    Entries(Vec<Entry>),
    Cache,
    Table(TableSpec),
    Generator(usize),
}

pub(super) async fn serve(service: Service, body: Bytes) -> Response {
    respond(NAMESPACE, answer(service, &body).await)
}

async fn answer(Service(daemon, caller): Service, body: &[u8]) -> Result<String, Fault> {
    let (result, request) = read_operation(body, |operation| {
        if !OPEN.contains(&operation.name()) {
            (caller.require(Role::Admin)).map_err(|lack| Exception::Security.because(lack))?;
        }
        read_request(operation)
    })?;
    let site = daemon.site();
    let (operation, name) = (request.operation.clone(), request.name.clone());
    let work = async move { perform(request, daemon.command_cycles()).await };
    // A cycle ends when its caller goes away. Any other call is seen through.
    let reply = match operation.as_str() {
        "Poll" | "Immediate" => work.await,
        _ => (tokio::spawn(work).await)
            .map_err(|error| Exception::Implementation.because(error.to_string()))?,
    }?;
    if let Some(key) = caller.key.filter(|_| !operation.starts_with("Get")) {
        info!(%key, name = %Printable(&name), "an ALE client has called {operation} of the writing API");
    }
    render(move || {
        write_result(NAMESPACE, &result, |xml| {
            write_reply(xml, &reply, &site.name)
        })
    })
    .await
}

fn read_request(operation: Element<'_>) -> Result<Request, Fault> {
    let text = |parent: Element<'_>, name| parent.value(name).unwrap_or_default();
    let inner =
        |spec, name| (operation.child(spec)).map_or_else(Name::default, |it| text(it, name));
    let items = |argument, list: &'static str, invalid: Exception| {
        let argument = operation.child(argument);
        // A list under another name would be taken for an empty one.
        (argument.map_or(Ok(()), |it| it.allow(&[list]))).map_err(|it| invalid.because(it))?;
        Ok::<_, Fault>(argument.into_iter().flat_map(move |it| it.list(list)))
    };
    let names = ["specName", "cacheName", "tableName", "rngName"];
    let patterns = items("replenishment", "patterns", Exception::InvalidPattern)?.chain(items(
        "patList",
        "patterns",
        Exception::InvalidPattern,
    )?);
    let entries = items("entries", "entries", Exception::InvalidAssocTableEntry)?.map(|it| Entry {
        key: text(it, "key").into(),
        value: text(it, "value").into(),
    });
    let parameters = items("params", "entries", Exception::Parameter)?
        .map(|it| (text(it, "name").into(), text(it, "value").into()));
    let spec = matches!(operation.name(), "Define" | "Immediate")
        .then(|| read_spec(operation, cc::read_spec, Exception::CcSpecValidation));
    Ok(Request {
        operation: operation.name().into(),
        name: (names.into_iter().find_map(|it| operation.value(it))).unwrap_or_default(),
        uri: text(operation, "notificationURI").into(),
        epc: text(operation, "epc").into(),
        spec: spec.transpose()?,
        table: TableSpec {
            datatype: inner("spec", "datatype"),
            format: inner("spec", "format"),
        },
        length: inner("rngSpec", "length"),
        patterns: patterns.map(Element::text).collect(),
        entries: entries.collect(),
        parameters: parameters.collect(),
    })
}

async fn perform(request: Request, cycles: &ale::Service) -> Result<Reply, Fault> {
    use Reply::*;

    fn void<T>(_: T) -> Reply {
        Void
    }

    let Request {
        name,
        uri,
        epc,
        patterns,
        entries,
        ..
    } = request;
    let stores = cycles.stores();
    Ok(match (request.operation.as_str(), request.spec) {
        ("Define", Some(spec)) => cycles.define(name, spec).await.map(void)?,
        ("Immediate", Some(spec)) => Reports(cycles.immediate(spec).await?),
        (operation, _) => match operation {
            "Undefine" => cycles.undefine(name).await.map(void)?,
            "GetCCSpec" => Spec(cycles.spec(&name).await?),
            "GetCCSpecNames" => Strings(cycles.names().await?),
            "Subscribe" => cycles.subscribe(name, uri).await.map(void)?,
            "Unsubscribe" => cycles.unsubscribe(name, uri).await.map(void)?,
            "Poll" => Reports(cycles.poll(name, request.parameters).await?),
            "GetSubscribers" => Strings(cycles.subscribers(&name).await?),
            "GetStandardVersion" => Text(STANDARD_VERSION.into()),
            "GetVendorVersion" => Text(xml::OUR_NAMESPACE.into()),

            "DefineEPCCache" => stores.define_cache(name, patterns).await.map(void)?,
            "UndefineEPCCache" => Patterns(cycles.undefine_store(Store::Cache, name).await?),
            "GetEPCCache" => stores.cache_contents(name).await.map(|_| Cache)?,
            "GetEPCCacheNames" => Strings(stores.names(Store::Cache).await?),
            "ReplenishEPCCache" => stores.replenish(name, patterns).await.map(void)?,
            "DepleteEPCCache" => Patterns(stores.deplete(name).await?),
            "GetEPCCacheContents" => Patterns(stores.cache_contents(name).await?),

            "DefineAssocTable" => {
                (stores.define_table(name, request.table, entries).await).map(void)?
            }
            "UndefineAssocTable" => cycles.undefine_store(Store::Table, name).await.map(void)?,
            "GetAssocTableNames" => Strings(stores.names(Store::Table).await?),
            "GetAssocTable" => Table(stores.table(name).await?),
            "PutAssocTableEntries" => stores.put_entries(name, entries).await.map(void)?,
            "GetAssocTableValue" => stores.value(name, epc).await?.map_or(Void, Text),
            "GetAssocTableEntries" => Entries(stores.entries(name, patterns).await?),
            "RemoveAssocTableEntry" => stores.remove_entry(name, epc).await.map(void)?,
            "RemoveAssocTableEntries" => stores.remove_entries(name, patterns).await.map(void)?,

            "DefineRNG" => (stores.define_generator(name, request.length).await).map(void)?,
            "UndefineRNG" => (cycles.undefine_store(Store::Generator, name).await).map(void)?,
            "GetRNGNames" => Strings(stores.names(Store::Generator).await?),
            "GetRNG" => Generator(stores.generator(name).await?),
            _ => {
                let reason = format!("this service has no operation `{operation}`");
                return Err(Exception::Implementation.because(reason));
            }
        },
    })
}

fn write_reply(xml: &mut Writer, reply: &Reply, site: &str) {
    let now = clock::now();
    match reply {
        Reply::Void => {}
        Reply::Text(text) => xml.text(text),
        Reply::Strings(strings) => _ = xml.leaves("string", strings),
        Reply::Spec(spec) => cc::write_spec(xml, spec, now),
        Reply::Reports(reports) => cc::write_reports(xml, reports, site),
        Reply::Patterns(patterns) => {
            cc::each(xml, ["patterns", "pattern"], patterns, Writer::text);
        }
        Reply::Entries(entries) => cc::each(xml, ["entries", "entry"], entries, |xml, it| {
            xml.leaf("key", &it.key).leaf("value", &it.value);
        }),
        Reply::Cache => _ = xml.header(now),
        Reply::Table(TableSpec { datatype, format }) => {
            xml.header(now)
                .leaf("datatype", datatype)
                .leaf("format", format);
        }
        Reply::Generator(length) => _ = xml.header(now).leaf("length", length),
    }
}

impl Service {
    /// The engine knows nothing of CCSpecs, so a call for it that concerns them comes here first.
    pub(super) async fn consult_command_cycles(&self, call: &Call) -> Result<(), Fault> {
        let cycles = self.0.command_cycles();
        match call {
            Call::Trigger { name } => cycles.fire(&Stimulus::Http(name.clone())),
            // One of the configuration's has a refusal of its own.
            Call::Reader {
                name,
                change: ReaderChange::Undefine,
            } if !Readers::of(&self.0.site()).knows(name) => {
                cycles.check_unused(name, |spec| spec.readers.contains(name))?;
            }
            Call::UndefineTm { name } => {
                let tm_spec = self.tm_spec(name.clone()).await?;
                let defined = tm_spec.names();
                let uses = |spec: &CcSpec| spec.fields().any(|it| defined.contains(&&it.name));
                cycles.check_unused(name, uses)?;
            }
            _ => {}
        }
        Ok(())
    }
}
