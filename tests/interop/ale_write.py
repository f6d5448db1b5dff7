"""Drives ALE's writing API with zeep, from the standard's WSDL, and has xmllint judge its answers.

Usage: ale_write.py CORPUS ADDRESS PART, in the daemon's folder. ale_write.rs lays out the tags, and
looks at their memory afterwards.
"""

import sys
from pathlib import Path

from ale_client import (
    ADDRESS,
    ALE,
    HEADER,
    HOSTILE,
    PATIENCE,
    Service,
    first_line,
    listeners,
    milliseconds,
    session,
    validated,
)

ITEM = "sgtin-96:1.0614141.812345"
KEY = "urn:epc:id:sgtin:0614141.812345"
ACCESS, KILL = "xACCE55ED", "xDEADBEA7"
UINT = {**HEADER, "datatype": "uint", "format": "hex"}
TOTAL = "MISC_ERROR_TOTAL"


def operation(words):
    """The type, the field or `-`, and any type of data and data."""
    kind, field, *data = words.split()
    return {
        "opType": kind,
        "fieldspec": None if field == "-" else {"fieldname": field},
        "dataSpec": dict(zip(["specType", "data"], data)) or None,
    }


def spec(reader, *operations, tags=1, only=None, **boundary):
    command = {"name": HOSTILE, "opSpecs": {"opSpec": list(map(operation, operations))}}
    if only:
        field, pattern = only
        member = {
            "includeExclude": "INCLUDE",
            "fieldspec": {"fieldname": field},
            "patList": {"pat": [pattern]},
        }
        command["filterSpec"] = {"filterList": {"filter": [member]}}
    return {
        **HEADER,
        "includeSpecInReports": True,
        "logicalReaders": {"logicalReader": [reader]},
        "boundarySpec": {
            "duration": milliseconds(PATIENCE * 500),
            "tagsProcessedCount": tags,
            **boundary,
        },
        "cmdSpecs": {"cmdSpec": [command]},
    }


def patterns(*serials):
    return {"patterns": {"pattern": [f"urn:epc:pat:{ITEM}.{it}" for it in serials]}}


def entries(*pairs):
    return {"entries": {"entry": [{"key": f"{KEY}.{k}", "value": v} for k, v in pairs]}}


def last(cc, root):
    return validated(cc.last_result(root), "alecc")


def last_serials(cc):
    texts = [it.text for it in last(cc, "EPCPatternList").iter("pattern")]
    return [text.removeprefix(f"urn:epc:pat:{ITEM}.") for text in texts]


def results(cc, *call):
    """For each tag, the data or the status of each operation."""
    [report] = cc(*call).cmdReports.cmdReport
    assert report.cmdSpecName == HOSTILE
    last(cc, "CCReports")
    return [
        [it.data or it.opStatus for it in tag.opReports.opReport]
        for tag in report.tagReports.tagReport
    ]


def test_caches_and_generators(cc):
    cc("defineEPCCache", "serials", HEADER, patterns("[1-2]"))
    cc("replenishEPCCache", "serials", patterns("[10-19]"))
    assert cc("getEPCCacheNames") == ["serials"]
    cc("getEPCCache", "serials")
    last(cc, "EPCCacheSpec")
    cc("defineRNG", "random", {**HEADER, "length": 31})
    assert cc("getRNGNames") == ["random"]
    assert cc("getRNG", "random").length == 31
    last(cc, "RNGSpec")

    writes = "WRITE epc CACHE serials", "WRITE killPwd RANDOM random"
    cc("define", HOSTILE, spec("desk:1", *writes, tags=3))
    assert cc("getCCSpecNames") == [HOSTILE]
    assert cc("getCCSpec", HOSTILE).boundarySpec.tagsProcessedCount == 3
    last(cc, "CCSpec")
    written = results(cc, "poll", HOSTILE, {})
    assert [epc for epc, _ in written] == [
        f"urn:epc:tag:{ITEM}.{n}" for n in (1, 2, 10)
    ]
    Path("written").write_text("\n".join(" ".join(tag) for tag in written))

    cc.refuses("DuplicateName", "define", HOSTILE, spec("desk"))
    cc.refuses("DuplicateName", "defineEPCCache", "serials", HEADER, {})
    cc.refuses("InvalidPattern", "replenishEPCCache", "serials", patterns(30, "[2-1]"))
    cc.refuses("RNGValidation", "defineRNG", "none", {**HEADER, "length": 0})
    cc.refuses("InUse", "undefineEPCCache", "serials")
    cc.refuses("InUse", "undefineRNG", "random")
    cc.refuses("CCSpecValidation", "immediate", spec("desk", "WRITE epc CACHE other"))
    assert "writable" in cc.refuses("Security", "define", "x", spec("dock", *writes))


def test_fields_passwords_and_locks(cc):
    def on_tag(*operations):
        [tag] = results(cc, "immediate", spec("desk:2", *operations))
        return tag

    cc(
        "define",
        "label",
        spec("desk:2", "WRITE @3.12.10 PARAMETER lot", "READ userBank"),
    )
    lot = {"entries": {"entry": [{"name": "lot", "value": "xABC"}]}}
    assert results(cc, "poll", "label", lot) == [["xABC", "32:x002AF000"]]
    cc.refuses("Parameter", "poll", "label", {})
    cc.refuses("ParameterForbidden", "subscribe", "label", "file:///reports.xml")

    longer = "160:x000040A2" + "1234" * 8
    assert on_tag(
        f"WRITE epcBank LITERAL {longer}",
        "READ epc",
        f"WRITE accessPwd LITERAL {ACCESS}",
        "LOCK userBank LITERAL LOCK",
        "LOCK accessPwd LITERAL PERMALOCK",
    ) == [longer, "urn:epc:raw:128.x" + "1234" * 8, ACCESS, "SUCCESS", "SUCCESS"]
    assert on_tag("WRITE @3.8 LITERAL x1", "READ afi") == ["PERMISSION_ERROR", TOTAL]
    assert on_tag("READ accessPwd") == ["PERMISSION_ERROR"]
    assert on_tag("PASSWORD - LITERAL x1") == ["PASSWORD_ERROR"]
    assert on_tag(
        f"PASSWORD - LITERAL {ACCESS}",
        "WRITE @3.8 LITERAL x7",
        "CHECK userBank LITERAL urn:epcglobal:ale:check:iso15962",
    ) == ["SUCCESS", "x7", "OP_NOT_POSSIBLE_ERROR"]


def test_tables_and_killing(cc):
    cc("defineAssocTable", "kill", UINT, entries((100, "x1"), (200, "x2"), (300, "x3")))
    assert cc("getAssocTableNames") == ["kill"]
    assert cc("getAssocTable", "kill").datatype == "uint"
    last(cc, "AssocTableSpec")
    cc("removeAssocTableEntry", "kill", f"{KEY}.200")
    cc("removeAssocTableEntries", "kill", {"patterns": {"pattern": [f"{KEY}.300"]}})
    every = {"patterns": {"pattern": ["urn:epc:idpat:sgtin:0614141.*.*"]}}
    cc("getAssocTableEntries", "kill", every)
    keys = [it.text for it in last(cc, "AssocTableEntryList").iter("key")]
    assert keys == [f"{KEY}.100"]

    kill = "KILL - ASSOCIATION kill"
    assert results(cc, "immediate", spec("desk:3", kill, tags=2)) == [
        ["PERMISSION_ERROR"],
        ["ASSOCIATION_TABLE_VALUE_MISSING"],
    ]
    cc("putAssocTableEntries", "kill", entries((100, KILL), (101, KILL)))
    assert cc("getAssocTableValue", "kill", f"urn:epc:tag:{ITEM}.100") == KILL
    by_tid = spec("desk:3", kill, only=("@2.16.80", "x64"))
    assert results(cc, "immediate", by_tid) == [["SUCCESS"]]

    cc.refuses("InvalidEPC", "getAssocTableValue", "kill", "nothing")
    cc.refuses(
        "InvalidAssocTableEntry", "putAssocTableEntries", "kill", entries((1, "z"))
    )
    cc.refuses(
        "AssocTableValidation", "defineAssocTable", "x", {**UINT, "format": "z"}, {}
    )
    cc.refuses(
        "CCSpecValidation", "immediate", spec("desk", "WRITE epc ASSOCIATION kill")
    )


def test_subscribers(cc):
    start = {"startTrigger": ["urn:tagwarden:trigger:http:go"]}
    cc("define", "read", spec("desk:3", "READ killPwd", startTriggerList=start))
    queues = listeners()
    for uri in [*queues, "file:///reports.xml"]:
        cc("subscribe", "read", uri)
    session.post(f"http://{ADDRESS}/ale/triggers/go").raise_for_status()
    for uri, received in queues.items():
        assert (
            validated(received.get(timeout=PATIENCE), "alecc").findtext(".//data")
            == KILL
        )
        cc.refuses("DuplicateSubscription", "subscribe", "read", uri)
        cc("unsubscribe", "read", uri)
        cc.refuses("NoSuchSubscriber", "unsubscribe", "read", uri)
    validated(first_line(Path("subscribers/reports.xml")), "alecc")
    cc.refuses("InvalidURI", "subscribe", "read", "nowhere")
    cc.refuses("Security", "subscribe", "read", "file:///deeper/reports.xml")


def test_named_fields(cc):
    tm = Service("aletm", "ALETMService")
    place = {"fieldname": "grade", "bank": 3, "length": 4, "offset": 28}
    field = {**place, "defaultDatatype": "uint", "defaultFormat": "decimal"}
    make = tm.client.get_type(f"{ALE}TMFixedFieldListSpec")
    tm("defineTMSpec", "mine", make(**HEADER, fixedFields={"fixedField": [field]}))
    operations = f"PASSWORD - LITERAL {ACCESS}", "WRITE grade LITERAL 12", "READ grade"
    cc("define", "named", spec("desk:2", *operations))


def test_what_was_kept(cc):
    assert results(cc, "poll", "named", {}) == [["SUCCESS", "12", "12"]]
    cc("undefine", "named")
    assert cc("getCCSpecNames") == [HOSTILE, "label", "read"]
    assert cc("getSubscribers", "read") == ["file:///reports.xml"]
    assert cc("getAssocTableValue", "kill", f"{KEY}.101") == KILL
    cc("getEPCCacheContents", "serials")
    assert last_serials(cc) == ["[11-19]"]
    cc("depleteEPCCache", "serials")
    assert last_serials(cc) == ["[11-19]"]
    cc("replenishEPCCache", "serials", patterns(50))
    cc("undefine", HOSTILE)
    cc("undefineEPCCache", "serials")
    assert last_serials(cc) == ["50"]
    cc("undefineRNG", "random")
    cc("undefineAssocTable", "kill")
    cc.refuses("NoSuchName", "getAssocTable", "kill")
    cc.refuses("NoSuchName", "poll", HOSTILE, {})


if __name__ == "__main__":
    writing = Service("alecc", "ALECCService")
    assert len(writing.uncalled) == 31
    assert writing("getStandardVersion") == "1.1"
    assert writing("getVendorVersion").startswith("urn:tagwarden:")
    if sys.argv[3] == "first":
        test_caches_and_generators(writing)
        test_fields_passwords_and_locks(writing)
        test_tables_and_killing(writing)
        test_subscribers(writing)
        test_named_fields(writing)
        Path("uncalled").write_text(" ".join(writing.uncalled))
    else:
        test_what_was_kept(writing)
        assert not writing.uncalled & set(Path("uncalled").read_text().split())
