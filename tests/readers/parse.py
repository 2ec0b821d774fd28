"""parse.py csv|junit|perfetto FILE: prints as JSON what another parser reads in our output."""

import csv
import json
import sys
from xml.etree import ElementTree


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file, strict=True)
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_junit(path):
    cases = ElementTree.parse(path).iter("testcase")
    return [[case.get("name"), case.find("failure") is not None] for case in cases]


def read_perfetto(path):
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    with open(path, "rb") as file:
        trace = Trace.FromString(file.read())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "there are fields that Perfetto does not define"

    tracks, names = {}, {}
    for packet in trace.packet:
        names |= {entry.iid: entry.name for entry in packet.interned_data.event_names}
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in tracks and track.parent_uuid in (0, *tracks)
            tracks[track.uuid] = track

    slices, counters, stacks = [], [], {}
    packets = (packet for packet in trace.packet if packet.HasField("track_event"))
    # Perfetto sorts the same way, and pairs each end with the latest begin of its track.
    for packet in sorted(packets, key=lambda packet: packet.timestamp):
        event, time = packet.track_event, packet.timestamp
        track, stack = tracks[event.track_uuid], stacks.setdefault(event.track_uuid, [])
        title = track.name or track.thread.thread_name
        if event.type == TrackEvent.TYPE_COUNTER:
            assert track.HasField("counter")
            counters.append([title, time, event.double_counter_value])
        elif event.type == TrackEvent.TYPE_SLICE_END:
            stack.pop()["end"] = time
        else:
            name = names[event.name_iid] if event.name_iid else event.name
            details = {a.name: getattr(a, a.WhichOneof("value")) for a in event.debug_annotations}
            found = {"track": title, "name": name, "start": time, "flows": list(event.flow_ids)}
            slices.append(details | found)
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                stack.append(slices[-1])
    pids = [track.process.pid for track in tracks.values() if track.HasField("process")]
    return {"slices": slices, "counters": counters, "pids": pids}


READERS = {"csv": read_csv, "junit": read_junit, "perfetto": read_perfetto}
json.dump(READERS[sys.argv[1]](sys.argv[2]), sys.stdout)
