"""parse.py csv|junit|perfetto FILE: prints as JSON what another parser reads in our output."""

import csv
import json
import sys
from collections import defaultdict
from xml.etree import ElementTree


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, strict=True)
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_junit(path):
    cases = ElementTree.parse(path).iter("testcase")
    return [[case.get("name"), case.find("failure") is not None] for case in cases]


class Interned:
    """What the packets so far have defined."""

    def __init__(self):
        self.tables = defaultdict(dict)

    def add(self, data):
        for field, entries in data.ListFields():
            for entry in entries:
                assert self.tables[field.name].setdefault(entry.iid, entry) is entry

    def text(self, table, iid):
        return self.tables[table][iid].str.decode() if iid else None

    def value(self, annotation):
        text = self.text("debug_annotation_string_values", annotation.string_value_iid)
        return text or getattr(annotation, annotation.WhichOneof("value"))

    def frame(self, iid):
        frame = self.tables["frames"][iid]
        function = self.text("function_names", frame.function_name_id)
        return [function, self.text("source_paths", frame.source_path_iid), frame.line_number]

    def describe(self, event):
        found = {each.name: self.value(each) for each in event.debug_annotations}
        named = self.tables["event_names"][event.name_iid] if event.name_iid else event
        found |= {"name": named.name, "category": ",".join(event.categories)}
        if event.callstack_iid:
            frames = self.tables["callstacks"][event.callstack_iid].frame_ids
            found["stack"] = [self.frame(iid) for iid in frames]
        if event.HasField("callstack_weight"):
            found["weight"] = event.callstack_weight
        return found | {"flows": list(event.flow_ids)}


def read_perfetto(path):
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    with open(path, "rb") as file:
        trace = Trace.FromString(file.read())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "there are fields that Perfetto does not define"

    tracks, interned, events, clocks = {}, Interned(), [], {}
    for packet in trace.packet:
        interned.add(packet.interned_data)
        for clock in packet.clock_snapshot.clocks:
            clocks[clock.BuiltinClocks.Name(clock.clock_id)] = clock.timestamp
        if packet.service_event.tracing_started:
            clocks["tracing_started"] = packet.timestamp
        if packet.HasField("track_event"):
            event = packet.track_event
            events.append((packet.timestamp, event, interned.describe(event)))
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in tracks and track.parent_uuid in (0, *tracks)
            tracks[track.uuid] = track

    slices, counters, starts, stacks = [], [], [], {}
    # Perfetto sorts the same way, and pairs each end with the latest begin of its track.
    for time, event, details in sorted(events, key=lambda each: each[0]):
        track, stack = tracks[event.track_uuid], stacks.setdefault(event.track_uuid, [])
        title = track.name or track.thread.thread_name
        if event.type == TrackEvent.TYPE_COUNTER:
            assert track.HasField("counter")
            counters.append([title, time, event.double_counter_value])
        elif title == "rocprof-rs: start":
            assert event.type == TrackEvent.TYPE_INSTANT
            starts.append(details | {"start": time})
        elif event.type == TrackEvent.TYPE_SLICE_END:
            stack.pop()["end"] = time
        else:
            slices.append(details | {"track": title, "start": time})
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                stack.append(slices[-1])
    pids = [track.process.pid for track in tracks.values() if track.HasField("process")]
    return {
        "slices": slices,
        "counters": counters,
        "pids": pids,
        "starts": starts,
        "clocks": clocks,
    }


READERS = {"csv": read_csv, "junit": read_junit, "perfetto": read_perfetto}
json.dump(READERS[sys.argv[1]](sys.argv[2]), sys.stdout)
