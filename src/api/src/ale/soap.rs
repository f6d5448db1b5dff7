//! The standard's SOAP 1.1 bindings. Every `SOAPAction` is empty, so the body names the operation.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use bytes::Bytes;
use tagwarden_model::{Call, LogicalReader, Name, ReaderChange, Report, Spec, TmSpec};
use tagwarden_site::ale::xml::{self, Element, Writer};
use tagwarden_site::ale::{Exception, Fault};
use tagwarden_system::clock;

use super::{STANDARD_VERSION, Service, cc, render};
use crate::Context;

const ENVELOPE: &str = "http://schemas.xmlsoap.org/soap/envelope/";

struct Api {
    namespace: &'static str,
    read: fn(Element<'_>) -> Result<Request, Fault>,
    /// The element that answers a call with no result, if it is not named after the call.
    void: Option<&'static str>,
}

const READING: Api = Api {
    namespace: "urn:epcglobal:ale:wsdl:1",
    read: reading_request,
    void: Some("VoidHolder"),
};
const LOGICAL_READERS: Api = Api {
    namespace: "urn:epcglobal:alelr:wsdl:1",
    read: reader_request,
    void: None,
};
const TAG_MEMORY: Api = Api {
    namespace: "urn:epcglobal:aletm:wsdl:1",
    read: tag_memory_request,
    void: None,
};
const ACCESS_CONTROL: Api = Api {
    namespace: "urn:epcglobal:aleac:wsdl:1",
    read: |_| Err(Exception::Implementation.because("this API is not supported")),
    void: None,
};

pub fn routes() -> Router<Context> {
    let serving = |api: &'static Api| post(move |service, body| serve(api, service, body));
    Router::new()
        .route("/services/ALEService", serving(&READING))
        .route("/services/ALELRService", serving(&LOGICAL_READERS))
        .route("/services/ALECCService", post(cc::serve))
        .route("/services/ALETMService", serving(&TAG_MEMORY))
        .route("/services/ALEACService", serving(&ACCESS_CONTROL))
}

enum Request {
    Call(Box<Call>),
    SpecNames,
    Spec(Name),
    Subscribers(Name),
    ReaderNames,
    Reader(Name),
    Property(Name, Name),
    TmSpecNames,
    TmSpec(Name),
    Version(&'static str),
}

enum Reply {
    Void,
    Text(String),
    Strings(Vec<String>),
    Spec(Arc<Spec>),
    Reader(Option<LogicalReader>),
    TmSpec(Arc<TmSpec>),
    Report(Arc<Report>),
}

async fn serve(api: &'static Api, service: Service, body: Bytes) -> Response {
    respond(api.namespace, answer(api, &service, &body).await)
}

async fn answer(api: &'static Api, service: &Service, body: &[u8]) -> Result<String, Fault> {
    let (result, request) = read_operation(body, api.read)?;
    let reply = perform(request, service).await?;
    let site = service.0.site();
    render(move || {
        let void = api.void.filter(|_| matches!(reply, Reply::Void));
        write_result(api.namespace, void.unwrap_or(&result), |xml| {
            write_reply(xml, &reply, &site.name);
        })
    })
    .await
}

/// Gives the operation in an envelope to `read`. Returns the usual name of its result too.
pub(super) fn read_operation<T>(
    body: &[u8],
    read: impl FnOnce(Element<'_>) -> Result<T, Fault>,
) -> Result<(String, T), Fault> {
    let read = |root: Element<'_>| {
        let operation = root
            .list("Body")
            .next()
            .filter(|_| root.name() == "Envelope");
        let operation = operation.ok_or_else(|| {
            Exception::Implementation
                .because("expected a SOAP envelope with an operation in its body")
        })?;
        Ok((format!("{}Result", operation.name()), read(operation)?))
    };
    xml::parse(body, read).map_err(|reason| Exception::Implementation.because(reason))?
}

/// An envelope around the element of this `name`, which `fill` writes.
pub(super) fn write_result(namespace: &str, name: &str, fill: impl FnOnce(&mut Writer)) -> String {
    envelope(|xml| {
        xml.element(&format!("api:{name}"), |xml| {
            fill(xml.attribute("xmlns:api", namespace))
        });
    })
}

pub(super) fn respond(namespace: &str, answer: Result<String, Fault>) -> Response {
    let (status, document) = match answer {
        Ok(document) => (StatusCode::OK, document),
        // SOAP 1.1 has this one status for every fault.
        Err(fault) => (
            StatusCode::INTERNAL_SERVER_ERROR,
            envelope(|xml| write_fault(xml, namespace, &fault)),
        ),
    };
    (
        status,
        [(CONTENT_TYPE, "text/xml; charset=utf-8")],
        document,
    )
        .into_response()
}

fn reading_request(operation: Element<'_>) -> Result<Request, Fault> {
    let name = operation.value("specName").unwrap_or_default();
    let uri = operation
        .value("notificationURI")
        .unwrap_or_default()
        .into();
    let spec = || read_spec(operation, xml::read_spec, Exception::SpecValidation);
    let call = match operation.name() {
        "Define" => Call::Define {
            name,
            spec: spec()?,
        },
        "Undefine" => Call::Undefine { name },
        "Subscribe" => Call::Subscribe { name, uri },
        "Unsubscribe" => Call::Unsubscribe { name, uri },
        "Poll" => Call::Poll { name },
        "Immediate" => Call::Immediate { spec: spec()? },
        "GetECSpec" => return Ok(Request::Spec(name)),
        "GetECSpecNames" => return Ok(Request::SpecNames),
        "GetSubscribers" => return Ok(Request::Subscribers(name)),
        other => return common_request(other),
    };
    Ok(Request::Call(call.into()))
}

fn reader_request(operation: Element<'_>) -> Result<Request, Fault> {
    let name = operation.value("name").unwrap_or_default();
    let parts = operation
        .list("readers")
        .map(|part| part.text().into())
        .collect();
    let spec = || read_spec(operation, xml::read_logical_reader, Exception::Validation);
    let change = match operation.name() {
        "Define" => ReaderChange::Define(spec()?),
        "Update" => ReaderChange::Update(spec()?),
        "Undefine" => ReaderChange::Undefine,
        "AddReaders" => ReaderChange::AddReaders(parts),
        "SetReaders" => ReaderChange::SetReaders(parts),
        "RemoveReaders" => ReaderChange::RemoveReaders(parts),
        "SetProperties" => ReaderChange::SetSmoothing(
            xml::read_properties(operation)
                .map_err(|reason| Exception::Validation.because(reason))?,
        ),
        "GetLogicalReaderNames" => return Ok(Request::ReaderNames),
        "GetLRSpec" => return Ok(Request::Reader(name)),
        "GetPropertyValue" => {
            return Ok(Request::Property(
                name,
                operation.value("propertyName").unwrap_or_default(),
            ));
        }
        other => return common_request(other),
    };
    Ok(Request::Call(Call::Reader { name, change }.into()))
}

fn tag_memory_request(operation: Element<'_>) -> Result<Request, Fault> {
    let name = operation.value("specName").unwrap_or_default();
    let call = match operation.name() {
        "DefineTMSpec" => Call::DefineTm {
            name,
            spec: read_spec(operation, xml::read_tm_spec, Exception::TmSpecValidation)?,
        },
        "UndefineTMSpec" => Call::UndefineTm { name },
        "GetTMSpec" => return Ok(Request::TmSpec(name)),
        "GetTMSpecNames" => return Ok(Request::TmSpecNames),
        other => return common_request(other),
    };
    Ok(Request::Call(call.into()))
}

fn common_request(operation: &str) -> Result<Request, Fault> {
    match operation {
        "GetStandardVersion" => Ok(Request::Version(STANDARD_VERSION)),
        "GetVendorVersion" => Ok(Request::Version(xml::OUR_NAMESPACE)),
        _ => Err(Exception::Implementation
            .because(format!("this service has no operation `{operation}`"))),
    }
}

pub(super) fn read_spec<T>(
    operation: Element<'_>,
    read: fn(Element<'_>) -> Result<T, String>,
    invalid: Exception,
) -> Result<T, Fault> {
    let spec = operation
        .child("spec")
        .ok_or_else(|| "there is no `spec`".into());
    spec.and_then(read)
        .map_err(|reason| invalid.because(reason))
}

async fn perform(request: Request, service: &Service) -> Result<Reply, Fault> {
    Ok(match request {
        Request::Call(call) => service
            .call(*call)
            .await?
            .map_or(Reply::Void, Reply::Report),
        Request::SpecNames => Reply::Strings(service.spec_names().await?),
        Request::Spec(name) => Reply::Spec(service.spec(name).await?),
        Request::Subscribers(name) => Reply::Strings(service.subscribers(name).await?),
        Request::ReaderNames => Reply::Strings(service.reader_names().await?),
        Request::Reader(name) => Reply::Reader(service.reader(name).await?),
        Request::Property(name, property) => {
            let value = service
                .reader(name)
                .await?
                .and_then(|reader| xml::property(&reader.smoothing, &property));
            Reply::Text(value.map(|value| value.to_string()).unwrap_or_default())
        }
        Request::TmSpecNames => Reply::Strings(service.tm_spec_names().await?),
        Request::TmSpec(name) => Reply::TmSpec(service.tm_spec(name).await?),
        Request::Version(version) => Reply::Text(version.into()),
    })
}

fn envelope(body: impl FnOnce(&mut Writer)) -> String {
    Writer::document("soap:Envelope", |xml| {
        xml.attribute("xmlns:soap", ENVELOPE)
            .element("soap:Body", body);
    })
}

fn write_reply(xml: &mut Writer, reply: &Reply, site: &str) {
    match reply {
        Reply::Void => {}
        Reply::Text(text) => xml.text(text),
        Reply::Strings(strings) => {
            xml.leaves("string", strings);
        }
        Reply::Spec(spec) => xml::write_spec(xml, spec, clock::now()),
        Reply::Reader(reader) => xml::write_logical_reader(xml, reader.as_ref(), clock::now()),
        Reply::TmSpec(spec) => xml::write_tm_spec(xml, spec, clock::now()),
        Reply::Report(report) => xml::write_reports(xml, report, site),
    }
}

fn write_fault(xml: &mut Writer, namespace: &str, fault: &Fault) {
    let is_ours = fault.exception == Exception::Implementation;
    xml.element("soap:Fault", |xml| {
        xml.leaf(
            "faultcode",
            if is_ours {
                "soap:Server"
            } else {
                "soap:Client"
            },
        )
        .leaf("faultstring", fault)
        .element("detail", |xml| {
            xml.element(&format!("api:{}", fault.exception), |xml| {
                xml.attribute("xmlns:api", namespace)
                    .leaf("reason", &fault.reason)
                    .leaves("severity", is_ours.then_some("ERROR"));
            });
        });
    });
}
