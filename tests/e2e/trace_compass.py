"""Checks the XML analyses on standard input against themselves, and against the file `metadata`."""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

DEFINITIONS = {"location", "mappingGroup", "definedValue", "test", "action", "state", "final"}


def members(block, struct, prefix=""):
    """The numbers and strings of a structure. Trace Compass makes a pair of an enumeration."""
    body = re.search(struct + r" := struct \{(.*?)\}", block)
    plain = re.findall(r"\b(?:[uixf]\d+|string) (\w+)", body[1] if body else "")
    return {prefix + name for name in plain}


def read_events(metadata):
    """The fields of each event, by the names that Trace Compass gives them."""
    streams = dict(re.findall(r"\nstream \{\s+id = (\d+);(.*?)\n\};", metadata, re.S))
    events = re.findall(r'\nevent \{ stream_id = (\d+); id = \d+; name = "(\w+)";(.*)', metadata)
    return {
        name: {"timestamp"} | members(body, "fields") | members(streams[id], "context", "context.")
        for id, name, body in events
    }


def key(definition):
    kind = "state" if definition.tag == "final" else definition.tag
    return kind, definition.get("id") or definition.get("name")


def references(element):
    """The keys of the definitions that an element or its descendants use."""
    for each in element.iter():
        value = each.get("value", "")
        if each.get("type") == "location":
            yield "location", value
        if value.startswith("$"):
            yield "definedValue", value[1:]
        for attribute, kind in [
            ("mappingGroup", "mappingGroup"),
            ("cond", "test"),
            ("action", "action"),
            ("target", "state"),
            ("initial", "state"),
        ]:
            yield from ((kind, name) for name in each.get(attribute, "").split(":") if name)


def fields(element, definitions):
    """The fields that an element reads, itself or through the definitions that it uses."""
    for each in element.iter():
        if each.tag == "field" or each.get("type") == "eventField":
            # An item of a sequence is `metrics.metrics[0]`.
            yield re.sub(r"^(\w+)\.\1\[\d+\]$", r"\1", each.get("name") or each.get("value"))
    for kind, name in references(element):
        if kind != "state":
            yield from fields(definitions[kind, name], definitions)


def check_analysis(analysis, events):
    definitions = {key(each): each for each in analysis.iter() if each.tag in DEFINITIONS}
    if odd := set(references(analysis)) ^ definitions.keys():
        yield from (f"the {kind} {name} is not both defined and used" for kind, name in odd)
        return
    for each in analysis.iter():
        names = each.get("eventName") or each.get("event") or ""
        # An event's name is also a value, where a change or a group depends on it.
        if re.fullmatch(r"kfd_\w+|metrics_(values|sample)", each.get("value", "")):
            names = each.get("value")
        for name in filter(None, names.split("|")):
            if name not in events:
                yield f"there is no event {name}"
                continue
            for field in set(fields(each, definitions)) - events[name]:
                yield f"{name} has no {field}"


def check_counters(xml):
    """Each counter's two lines are those of the first counter, with its own number."""
    for marker in ["titles.split(", "metrics.metrics["]:
        lines = [line for line in xml.splitlines() if marker in line]
        if len(lines) != 32:
            yield f"{len(lines)} counters have {marker}"
        for number, line in enumerate(lines):
            if line != lines[0].replace("0", str(number)):
                yield f"counter {number} is unlike the first"


def check(xml, events):
    root = ElementTree.fromstring(xml)
    analyses = root.findall("stateProvider") + root.findall("pattern")
    for analysis in analyses:
        yield from check_analysis(analysis, events)
    shown = {each.get("id") for each in root.iter("analysis")}
    for name in shown ^ {analysis.get("id") for analysis in analyses}:
        yield f"the analysis {name} is not both defined and shown"
    yield from check_counters(xml)


sys.exit("\n".join(check(sys.stdin.read(), read_events(Path("metadata").read_text()))) or None)
