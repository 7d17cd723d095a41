"""Exports recordings, and reads each format back as its own tools do."""

import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from harness import culens

# `make test` installs it; `make gpu-test` uses whatever Python the machine has.
protos = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
Trace, TracePacket, TrackEvent = protos.Trace, protos.TracePacket, protos.TrackEvent

TABLES = (
    "event_names",
    "event_categories",
    "debug_annotation_names",
    "debug_annotation_string_values",
)


@dataclass
class Slice:
    track: int
    start: int
    category: str
    name: str
    details: dict
    flows_out: list
    flows_in: list
    duration: int | None = None  # If it has no end.
    depth: int = 0


@dataclass
class Timeline:
    tracks: dict = field(default_factory=dict)
    slices: list = field(default_factory=list)
    counters: dict = field(default_factory=lambda: defaultdict(list))
    most_interned: int = 0

    def of(self, *categories):
        return [x for x in self.slices if x.category in categories]

    def process_of(self, uuid):
        track = self.tracks[uuid]
        if track.parent_uuid:
            return self.process_of(track.parent_uuid)
        return track.process.pid or track.thread.pid


def decoded(packet, interned):
    names, categories, keys, strings = (interned[table] for table in TABLES)
    event = packet.track_event
    assert packet.sequence_flags & TracePacket.SEQ_NEEDS_INCREMENTAL_STATE
    details = {}
    for detail in event.debug_annotations:
        kind = detail.WhichOneof("value")
        value = getattr(detail, kind)
        details[keys[detail.name_iid]] = strings[value] if kind == "string_value_iid" else value
    named = categories[event.category_iids[0]], names[event.name_iid]
    flows = list(event.flow_ids), list(event.terminating_flow_ids)
    return Slice(event.track_uuid, packet.timestamp, *named, details, *flows)


def read_events(data, timeline):
    interned = None
    for packet in Trace.FromString(data).packet:
        assert packet.trusted_packet_sequence_id == 1
        if packet.sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
            interned = {table: {} for table in TABLES}
        if packet.HasField("interned_data"):
            for table, entries in packet.interned_data.ListFields():
                for entry in entries:
                    is_bytes = table.name == "debug_annotation_string_values"
                    interned[table.name][entry.iid] = entry.str.decode() if is_bytes else entry.name
            timeline.most_interned = max(timeline.most_interned, sum(map(len, interned.values())))
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert not track.parent_uuid or track.parent_uuid in timeline.tracks
            timeline.tracks[track.uuid] = track
        if packet.HasField("track_event"):
            event = packet.track_event
            assert event.track_uuid in timeline.tracks
            is_named = event.type in (TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_INSTANT)
            yield packet.timestamp, event, decoded(packet, interned) if is_named else None


def timeline(*words, **options):
    """As Perfetto does, it sorts by time, and has each end close its track's innermost slice."""
    culens("export", "--format", "perfetto", "-o", "out.pftrace", *words, **options)
    found, stacks = Timeline(), defaultdict(list)
    events = read_events(Path("out.pftrace").read_bytes(), found)
    for time, event, opened in sorted(events, key=lambda x: x[0]):
        stack = stacks[event.track_uuid]
        if event.type == TrackEvent.TYPE_COUNTER:
            found.counters[found.tracks[event.track_uuid].name].append(event.counter_value)
        elif event.type == TrackEvent.TYPE_SLICE_END:
            closed = stack.pop()
            closed.duration = time - closed.start
        else:
            opened.depth = len(stack)
            found.slices.append(opened)
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                stack.append(opened)
            else:
                opened.duration = 0
    return found


def database(*words, **options):
    """A function that gives the rows of a query."""
    culens("export", "--format", "sqlite", "-o", "out.db", *words, **options)
    copy = sqlite3.connect(":memory:")
    with closing(sqlite3.connect("out.db")) as file:
        file.backup(copy)
    return lambda query, *parameters: copy.execute(query, parameters).fetchall()


def folded(*words):
    """From each line's frames to its weight."""
    lines = culens("export", "--format", "folded", *words).stdout.splitlines()
    pairs = [line.rsplit(" ", 1) for line in lines]
    found = Counter({tuple(frames.split(";")): int(weight) for frames, weight in pairs})
    assert len(found) == len(lines) and all(found.values()) and all(map(all, found))
    return found


def by_frame(weights, index):
    sums = Counter()
    for frames, weight in weights.items():
        sums[frames[index]] += weight
    return sums
