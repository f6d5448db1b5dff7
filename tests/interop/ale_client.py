"""Drives the daemon with zeep, from the standard's WSDL, and has xmllint judge what it writes.

Usage: ale_client.py CORPUS ADDRESS, in the daemon's folder. The daemon's reader `dock` has 8 tags,
whose TIDs and first two words of user memory it reads.
"""

import queue
import socketserver
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import requests
import zeep
from lxml import etree
from zeep.plugins import HistoryPlugin

CORPUS, ADDRESS = Path(sys.argv[1]), sys.argv[2]
WRITING = CORPUS.parent / "ale-write"
PATIENCE = 60
HOSTILE = "a<b> & \"c\" 'd'\n]]><!--e"
HEADER = {"schemaVersion": "1.1", "creationDate": "2026-03-02T08:00:00Z"}
ALE = "{urn:epcglobal:ale:xsd:1}"

session = requests.Session()
session.trust_env = False


class LocalSchemas(zeep.Transport):
    def load(self, url):
        assert "://" not in url, f"zeep asked for {url}"
        return super().load(url)


class Service:
    """Calls operations by name, and remembers which it has not called yet."""

    def __init__(self, api, name, corpus=CORPUS):
        self.history = HistoryPlugin()
        self.namespace = f"{{urn:epcglobal:{api}:wsdl:1}}"
        self.client = zeep.Client(
            str(corpus / f"schema/EPCglobal-ale-1_1-{api}.wsdl"),
            transport=LocalSchemas(session=session, operation_timeout=PATIENCE),
            plugins=[self.history],
        )
        binding = f"{self.namespace}{name}Binding"
        self.proxy = self.client.create_service(
            binding, f"http://{ADDRESS}/services/{name}"
        )
        self.uncalled = {operation for operation, _ in self.proxy}

    def __call__(self, operation, *arguments):
        result = self.proxy[operation](*arguments)
        self.uncalled.discard(operation)
        return result

    def refuses(self, exception, operation, *arguments):
        try:
            self.proxy[operation](*arguments)
        except zeep.exceptions.Fault as fault:
            [detail] = fault.detail
            assert detail.tag == f"{self.namespace}{exception}Exception", fault.message
            element = self.client.get_element(detail.tag)
            return element.parse(detail, self.client.wsdl.types).reason
        raise AssertionError(f"{operation} was accepted")

    def last_result(self, root):
        """The last answer as a document of its own."""
        result = self.history.last_received["envelope"][0][0]
        result.tag = ALE + root
        return etree.tostring(result)


def validated(document, schema="ale", corpus=CORPUS):
    xsd = corpus / f"schema/EPCglobal-ale-1_1-{schema}.xsd"
    command = ["xmllint", "--nonet", "--noout", "--schema", xsd, "-"]
    subprocess.run(command, input=document, check=True)
    return etree.fromstring(document)


def milliseconds(count):
    return {"_value_1": count, "unit": "MS"}


def spec(reader="dock", field="epc"):
    forms = [
        "includeEPC",
        "includeTag",
        "includeRawHex",
        "includeRawDecimal",
        "includeCount",
    ]
    fields = [{"fieldspec": {"fieldname": field}, "includeFieldSpecInReport": True}]
    exclusion = {
        "includeExclude": "EXCLUDE",
        "fieldspec": {"fieldname": "epc"},
        "patList": {"pat": ["urn:epc:pat:gid-96:*.*.*"]},
    }
    report = {
        "reportName": HOSTILE,
        "reportIfEmpty": True,
        "reportSet": {"set": "CURRENT"},
        "filterSpec": {"extension": {"filterList": {"filter": [exclusion]}}},
        "groupSpec": {"pattern": ["urn:epc:pat:sgtin-96:*.X.*.*"]},
        "output": {
            **dict.fromkeys(forms, True),
            "extension": {"fieldList": {"field": fields}},
        },
        "extension": {"statProfileNames": {"statProfileName": ["TagTimestamps"]}},
    }
    never = {"stopTriggerList": {"stopTrigger": ["urn:tagwarden:trigger:http:never"]}}
    return {
        **HEADER,
        "includeSpecInReports": True,
        "logicalReaders": {"logicalReader": [reader]},
        "boundarySpec": {"duration": milliseconds(1000), "extension": never},
        "reportSpecs": {"reportSpec": [report]},
    }


def check_reports(reports, name):
    assert (reports.specName, reports.ALEID) == (name, 'north <&"> site')
    assert (reports.totalMilliseconds, reports.terminationCondition) == (
        1000,
        "DURATION",
    )
    [report] = reports.reports.report
    assert report.reportName == HOSTILE
    members = [member for group in report.group for member in group.groupList.member]
    assert len(members) == sum(group.groupCount.count for group in report.group) == 8
    [times] = members[0].extension.stats.stat
    assert times.firstSightingTime <= times.lastSightingTime <= reports.date


def listeners():
    """Gives the URI of an HTTP and of a TCP subscriber, each with a queue of what it gets."""
    posted, streamed = queue.Queue(), queue.Queue()

    class Posts(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.put(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

    class Streams(socketserver.StreamRequestHandler):
        def handle(self):
            streamed.put(self.rfile.read())

    http = HTTPServer(("127.0.0.1", 0), Posts)
    tcp = socketserver.TCPServer(("127.0.0.1", 0), Streams)
    for server in (http, tcp):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    return {
        f"http://127.0.0.1:{http.server_address[1]}/in?a=1&b=2": posted,
        f"tcp://localhost:{tcp.server_address[1]}": streamed,
    }


def first_line(path):
    deadline = time.monotonic() + PATIENCE
    while not (path.exists() and b"\n" in path.read_bytes()):
        assert time.monotonic() < deadline, f"nothing came to {path}"
        time.sleep(0.05)
    return path.read_bytes().splitlines()[0]


def test_reading(ale):
    assert ale("getStandardVersion") == "1.1"
    assert ale("getVendorVersion").startswith("urn:tagwarden:")
    ale("define", HOSTILE, spec())
    assert ale("getECSpecNames") == ["stock", HOSTILE]
    assert ale("getECSpec", HOSTILE).reportSpecs.reportSpec[0].reportName == HOSTILE
    validated(ale.last_result("ECSpec"))
    check_reports(ale("poll", HOSTILE), HOSTILE)
    validated(ale.last_result("ECReports"))
    check_reports(ale("immediate", spec()), "")

    queues = listeners()
    uris = [*queues, "file:///reports.xml"]
    for uri in uris:
        ale("subscribe", HOSTILE, uri)
    assert sorted(ale("getSubscribers", HOSTILE)) == sorted(uris)
    documents = [received.get(timeout=PATIENCE) for received in queues.values()]
    for document in [*documents, first_line(Path("subscribers/reports.xml"))]:
        assert validated(document).get("specName") == HOSTILE

    ale.refuses("DuplicateName", "define", HOSTILE, spec())
    ale.refuses("DuplicateSubscription", "subscribe", HOSTILE, uris[0])
    ale.refuses("InvalidURI", "subscribe", HOSTILE, "nowhere")
    ale.refuses("Security", "subscribe", HOSTILE, "file:///deeper/reports.xml")
    ale.refuses("Security", "undefine", "stock")
    assert HOSTILE in ale.refuses("ECSpecValidation", "immediate", spec(reader=HOSTILE))
    assert "userBank" in ale.refuses(
        "ECSpecValidation", "define", "x", spec(field="userbank")
    )
    ale("unsubscribe", HOSTILE, uris[0])
    ale.refuses("NoSuchSubscriber", "unsubscribe", HOSTILE, uris[0])
    ale("undefine", HOSTILE)
    ale.refuses("NoSuchName", "poll", HOSTILE)


def test_logical_readers(lr, ale):
    def composite(*parts):
        return {**HEADER, "isComposite": True, "readers": {"reader": list(parts)}}

    def smoothing(**values):
        return {"property": [{"name": name, "value": values[name]} for name in values]}

    assert lr("getStandardVersion") == "1.1"
    assert lr("getVendorVersion").startswith("urn:tagwarden:")
    lr("define", "002", composite("dock:1"))
    lr("define", HOSTILE, composite())
    lr("update", HOSTILE, composite("002"))
    assert lr("getLogicalReaderNames") == ["002", HOSTILE, "dock"]
    lr("setReaders", "002", {"reader": ["dock:2", "dock:3"]})
    lr("addReaders", "002", {"reader": ["dock"]})
    lr("removeReaders", "002", {"reader": ["dock:2"]})
    lr(
        "setProperties",
        "002",
        smoothing(ObservedCountThreshold="2", LostTimeout="5000"),
    )
    assert lr("getPropertyValue", "002", "LostTimeout") == "5000"
    assert lr("getLRSpec", "002").readers.reader == ["dock:3", "dock"]
    validated(lr.last_result("LRSpec"), "alelr")
    assert lr("getLRSpec", "dock").isComposite is False
    check_reports(ale("immediate", spec(reader=HOSTILE)), "")

    lr.refuses("DuplicateName", "define", "dock", composite())
    lr.refuses("Validation", "setProperties", "002", smoothing(LostTimeout="-1"))
    lr.refuses("Validation", "setProperties", "002", smoothing(LostTimeout="100"))
    lr.refuses("ReaderLoop", "addReaders", "002", {"reader": [HOSTILE]})
    lr.refuses("NonCompositeReader", "addReaders", "dock", {"reader": ["002"]})
    lr.refuses("ImmutableReader", "undefine", "dock")
    lr.refuses("InUse", "undefine", "002")
    lr("undefine", HOSTILE)
    lr.refuses("NoSuchName", "getLRSpec", HOSTILE)


def values(ale, field):
    [report] = ale("immediate", spec(field=field)).reports.report
    validated(ale.last_result("ECReports"))
    members = [member for group in report.group for member in group.groupList.member]
    return [member.extension.fieldList.field[0].value for member in members]


def test_tag_memory(tm, ale):
    def tm_spec(kind, **field):
        make = tm.client.get_type(f"{ALE}TM{kind.title()}FieldListSpec")
        return make(**HEADER, **{f"{kind}Fields": {f"{kind}Field": [field]}})

    def fixed(name, bank=2):
        place = {"bank": bank, "length": 8, "offset": 0}
        form = {"defaultDatatype": "uint", "defaultFormat": "decimal"}
        return tm_spec("fixed", fieldname=name, **place, **form)

    assert tm("getStandardVersion") == "1.1"
    assert tm("getVendorVersion").startswith("urn:tagwarden:")
    tm("defineTMSpec", HOSTILE, fixed(HOSTILE))
    lot = tm_spec("variable", fieldname="lot", bank=3, oid="urn:oid:1.0.15961.9.10")
    tm("defineTMSpec", "lots", lot)
    assert tm("getTMSpecNames") == [HOSTILE, "lots"]
    [field] = tm("getTMSpec", HOSTILE).fixedFields.fixedField
    assert (field.fieldname, field.bank, field.length) == (HOSTILE, 2, 8)
    validated(tm.last_result("TMSpec"), "aletm", WRITING)
    assert tm("getTMSpec", "lots").variableFields.variableField[0].oid.endswith("9.10")
    validated(tm.last_result("TMSpec"), "aletm", WRITING)

    # Every TID of this kind begins with E2.
    assert values(ale, HOSTILE) == ["226"] * 8
    assert len({tid for tid in values(ale, "tidBank") if ":xE2" in tid}) == 8
    assert [user[:4] for user in values(ale, "userBank")] == ["32:x"] * 8
    assert values(ale, "lot") == [None] * 8

    tm.refuses("DuplicateName", "defineTMSpec", "lots", fixed("other"))
    tm.refuses("TMSpecValidation", "defineTMSpec", "x", fixed("lot"))
    tm.refuses("TMSpecValidation", "defineTMSpec", "x", fixed("other", bank=-1))
    ale("define", "user", spec(field="lot"))
    tm.refuses("InUse", "undefineTMSpec", "lots")
    ale("undefine", "user")
    tm("undefineTMSpec", "lots")
    tm.refuses("NoSuchName", "getTMSpec", "lots")
    tm.refuses("NoSuchName", "undefineTMSpec", "lots")


def test_tm_samples(tm):
    """Each is sent as it is, since none is valid against the schema."""
    samples = sorted(WRITING.glob("**/TM*Spec*.xml"))
    assert len(samples) >= 6
    for sample in samples:
        given = etree.parse(sample).getroot()
        given.tag = "spec"
        call = f"<DefineTMSpec><specName>s</specName>{etree.tounicode(given)}</DefineTMSpec>"
        body = f"<Envelope><Body>{call}</Body></Envelope>"
        answer = session.post(f"http://{ADDRESS}/services/ALETMService", body.encode())
        assert answer.ok, (sample, answer.text)
        kept = tm("getTMSpec", "s").fixedFields.fixedField
        assert [field.fieldname for field in kept] == given.xpath("//fieldname/text()")
        tm("undefineTMSpec", "s")


def test_output():
    document = validated(first_line(Path("output.xml")))
    assert document.findtext(".//pattern") == "urn:tagwarden:group:gtin"


if __name__ == "__main__":
    reading, readers = Service("ale", "ALEService"), Service("alelr", "ALELRService")
    test_reading(reading)
    test_logical_readers(readers, reading)
    memory = Service("aletm", "ALETMService", WRITING)
    test_tag_memory(memory, reading)
    test_tm_samples(memory)
    test_output()
    uncalled = reading.uncalled | readers.uncalled | memory.uncalled
    assert not uncalled, uncalled
