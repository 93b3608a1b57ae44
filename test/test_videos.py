"""Video in files and in bags."""

import json
import struct
from functools import cache

import av
import cv2
import numpy as np
import pytest
from rosbags import rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from perception_nodes.cli.options import labelled_frames
from perception_nodes.cli.render import render
from perception_nodes.core.errors import BadFrameError
from perception_nodes.core.sequence import SECOND
from perception_nodes.evaluation.inputs import open_input
from perception_nodes.io.bags import PartialError
from perception_nodes.io.messages import COMPRESSED, FFMPEG_PACKET, FOXGLOVE_VIDEO, HEADER

from helpers import read_jsonl
from recordings import START, film

COUNT, KEY_FRAME_PERIOD = 20, 8
# B-frames make the order of showing differ from that of the packets.
X264 = {"x264-params": f"keyint={KEY_FRAME_PERIOD}:scenecut=0:bframes=2:b-adapt=0"}
X265 = {"x265-params": f"keyint={KEY_FRAME_PERIOD}:open-gop=0:scenecut=0:log-level=none:pools=none:frame-threads=1"}


@cache
def numbered():
    """Each picture's brightness tells its number."""
    grain = np.random.default_rng(0).integers(0, 20, (COUNT, 48, 64, 3))
    return list((grain + 20 + 10 * np.arange(COUNT)[:, None, None, None]).astype(np.uint8))


def read(path):
    """The number that each frame shows, or None for a bad one; the stamps; and whether the recording is partial."""
    numbers, stamps = [], []
    try:
        for frame in open_input(path).frames:
            stamps.append(frame.stamp)
            try:
                numbers.append(round((frame.decode().mean() - 29) / 10))
            except BadFrameError:
                numbers.append(None)
    except PartialError:
        return numbers, stamps, True
    return numbers, stamps, False


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_each_frame_has_the_file_s_own_time(suffix, tmp_path):
    times = [50 * number + 5000 * (number >= 10) for number in range(COUNT)]
    path = film(tmp_path / f"drive{suffix}", numbered(), milliseconds=times, **X264)
    assert read(path) == ([*range(COUNT)], [time * 10**6 for time in times], False)


@pytest.mark.parametrize(("suffix", "codec"), [(".h264", "libx264"), (".avi", "mpeg4"), (".mov", "libx264")])
def test_a_whole_video_is_not_partial(suffix, codec, tmp_path):
    numbers, stamps, partial = read(film(tmp_path / f"drive{suffix}", numbered(), codec))
    assert (numbers, partial) == ([*range(COUNT)], False)
    assert np.diff(stamps).tolist() == [SECOND // 20] * (COUNT - 1)


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "libx264"), (".mkv", "libx264"), (".avi", "mpeg4")])
def test_a_cut_off_video_is_partial_wherever_it_is_cut(suffix, codec, tmp_path):
    path = film(tmp_path / f"drive{suffix}", numbered(), codec, bf="0", qmax="8")
    whole = path.read_bytes()
    with av.open(str(path)) as container:
        packets = [(packet.pos, packet.size) for packet in container.demux() if packet.size]
    for kept in (5, 12, COUNT - 2):
        for into in (0, packets[kept][1] // 2):
            path.write_bytes(whole[: packets[kept][0] + into])
            numbers, _, partial = read(path)
            assert (numbers, partial) == ([*range(kept)], True)


def test_frames_that_build_on_damaged_data_are_bad(tmp_path):
    path = film(tmp_path / "drive.mp4", numbered(), bf="0", g=str(KEY_FRAME_PERIOD), sc_threshold="0", crf="10")
    with av.open(str(path)) as container:
        place, size = [(packet.pos, packet.size) for packet in container.demux()][10]
    data = bytearray(path.read_bytes())
    data[place + size // 2 : place + size] = bytes(size - size // 2)
    path.write_bytes(data)
    assert read(path)[0] == [None if 10 <= number < 2 * KEY_FRAME_PERIOD else number for number in range(COUNT)]


def test_a_stream_that_lost_packets_on_the_air(tmp_path):
    path = film(tmp_path / "drive.ts", numbered(), crf="10", **X264)
    with av.open(str(path)) as container:
        place = [packet.pos for packet in container.demux()][KEY_FRAME_PERIOD + 1]
    data = path.read_bytes()
    path.write_bytes(data[: place + 188] + data[place + 2 * 188 :])  # MPEG-TS comes in pieces of 188 bytes.
    numbers, _, partial = read(path)
    assert partial
    assert None in numbers
    assert not {*numbers} & {*range(KEY_FRAME_PERIOD + 1, 2 * KEY_FRAME_PERIOD)}
    assert numbers[:5] + numbers[-4:] == [0, 1, 2, 3, 4, 16, 17, 18, 19]


def test_a_phone_s_video_is_upright_and_its_title_may_be_in_any_encoding(tmp_path):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[:16, :16] = 255
    path = film(tmp_path / "phone.mp4", [picture] * 2)
    data = path.read_bytes().replace(b"Lavf", b"L\xe4vf")
    unturned, turned = (struct.pack(">9i", a, b, 0, -b, a, 0, 0, 0, 2**30) for a, b in ((2**16, 0), (0, 2**16)))
    place = data.index(unturned, data.index(b"tkhd"))
    path.write_bytes(data[:place] + turned + data[place + len(turned) :])
    shown = next(open_input(path).frames).decode()
    assert cv2.absdiff(shown, cv2.rotate(picture, cv2.ROTATE_90_CLOCKWISE)).mean() < 3


@cache
def video_types():
    store = get_typestore(Stores.ROS2_HUMBLE)
    foxglove = "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    packet = "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\nuint8 flags\n"
    store.register(get_types_from_msg(foxglove, FOXGLOVE_VIDEO))
    store.register(get_types_from_msg(packet + "bool is_bigendian\nuint8[] data", FFMPEG_PACKET))
    return store


def video_bag(folder, kind, name, first=0, lost=None):
    """A stream's packets from `first` on, each stamped with its picture's number in seconds."""
    store, hevc = video_types(), "264" not in name
    path = film(folder / "stream.ts", numbered(), *(["libx265"] if hevc else []), **(X265 if hevc else X264))
    with av.open(str(path)) as container, rosbag2.Writer(folder / "bag", version=8) as writer:
        camera, make = writer.add_connection("/video", kind, typestore=store), store.types
        packets = [packet for packet in container.demux() if packet.size]
        for index, packet in enumerate(packets[first:]):
            if index == lost:
                continue
            number = round(float((packet.pts - packets[0].pts) * packet.time_base) * 20)
            time, data = make["builtin_interfaces/msg/Time"](number, 0), np.frombuffer(bytes(packet), np.uint8)
            fields = {
                COMPRESSED: (make[HEADER](time, "camera"), name, data),
                FOXGLOVE_VIDEO: (time, "camera", data, name),
                FFMPEG_PACKET: (make[HEADER](time, "camera"), 64, 48, name, number, packet.is_keyframe, False, data),
            }
            writer.write(camera, START + index, store.serialize_cdr(make[kind](*fields[kind]), kind))
    return folder / "bag"


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (COMPRESSED, "h264"),
        (FOXGLOVE_VIDEO, "h265"),
        (FFMPEG_PACKET, "libx264"),
        (FFMPEG_PACKET, "hevc;nv12;bgr8;bgr8"),
    ],
)
@pytest.mark.parametrize("first", [0, 3])
def test_video_topics_even_if_recorded_between_key_frames(kind, name, first, tmp_path):
    numbers, stamps, partial = read(video_bag(tmp_path, kind, name, first))
    lost = KEY_FRAME_PERIOD - first if first else 0
    assert (numbers, partial) == ([None] * lost + [*range(first + lost, COUNT)], False)
    assert stamps[lost:] == [number * SECOND for number in numbers[lost:]]


@pytest.mark.parametrize("name", ["h264", "h265"])
def test_frames_that_build_on_a_message_that_the_recorder_lost_are_bad(name, tmp_path):
    numbers, stamps, _ = read(video_bag(tmp_path, COMPRESSED, name, lost=KEY_FRAME_PERIOD + 1))
    shown = {stamp // SECOND: number for stamp, number in zip(stamps, numbers, strict=True) if number is not None}
    assert len(numbers) == COUNT - 1
    assert all(number == own for own, number in shown.items())
    assert shown.keys() >= {0, 1, 2, 3, 4, 16, 17, 18, 19}
    assert not shown.keys() & {*range(KEY_FRAME_PERIOD + 1, 2 * KEY_FRAME_PERIOD)}


def test_a_video_is_scored_with_tracking_through_node_and_library(perception, tmp_path):
    labels = tmp_path / "drive.jsonl"
    render("lanes", labels, [4], 4, (320, 192))
    video = film(tmp_path / "drive.mkv", [frame.load()[0] for frame in labelled_frames("lanes", labels)], crf="12")
    # People work stamps out from the frame's number, and round otherwise than the container does.
    lines = [line | {"stamp": number * SECOND // 20 + 400_000} for number, line in enumerate(read_jsonl(labels))]
    labels.write_text("".join(json.dumps(line) + "\n" for line in lines[1::2]))
    found = []
    for how in ([], ["--no-node"]):
        assert perception("evaluate", "lanes", labels, "--bag", video, "--out", tmp_path, *how) == (0, "")
        found.append(json.loads((tmp_path / "metrics.json").read_text()))
    assert found[0]["statuses"] == {"ok": 2}
    assert found[0]["scores"] == found[1]["scores"]
    assert found[0]["scores"]["accuracy"] > 0.8
