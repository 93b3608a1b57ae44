import shutil
import sqlite3
import tracemalloc

import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores

from perception_nodes.cli.options import labelled_frames
from perception_nodes.cli.render import render
from perception_nodes.core.errors import PerceptionError
from perception_nodes.core.sequence import SECOND
from perception_nodes.evaluation.inputs import open_input
from perception_nodes.evaluation.playback import moments_of
from perception_nodes.io.bags import Bag, PartialError
from perception_nodes.io.messages import IMAGE
from perception_nodes.io.packing import pack

from recordings import FORMATS, noise, record, types


@pytest.fixture
def packed(tmp_path):
    render("rail", tmp_path / "set.jsonl", range(3), 1, (160, 128))
    frames = labelled_frames("rail", tmp_path / "set.jsonl")
    pack(frames, tmp_path / "bag")
    return frames, tmp_path / "bag"


def assert_holds(path, frames):
    found = list(open_input(path).frames)
    assert [frame.name for frame in found] == ["000000", "000001", "000002"]
    assert (np.diff([frame.stamp for frame in found]) > SECOND).all()
    for read, frame in zip(found, frames, strict=True):
        assert np.array_equal(read.decode(), frame.load()[0])


def test_a_packed_bag_holds_the_frames_exactly(packed):
    frames, bag = packed
    assert_holds(bag, frames)
    assert_holds(next(bag.glob("*.db3")), frames)
    (bag / "metadata.yaml").unlink()
    assert_holds(bag, frames)


def read(path):
    """The pictures that can be read, and the complaint if any."""
    pictures = []
    try:
        for frame in open_input(path).frames:
            pictures.append(frame.decode())
    except PartialError as error:
        return pictures, str(error)
    return pictures, ""


def storage_file(bag):
    return bag if bag.is_file() else next(path for path in bag.iterdir() if path.name != "metadata.yaml")


@pytest.mark.parametrize("form", FORMATS)
def test_every_format_with_a_custom_topic(form, tmp_path):
    pictures = noise(5)
    bag = record(tmp_path / "drive", pictures, form)
    np.testing.assert_equal(read(bag), (pictures, ""))
    np.testing.assert_equal(read(storage_file(bag)), (pictures, ""))
    assert open_input(storage_file(bag)).count == 5
    (tmp_path / "drive/metadata.yaml").unlink(missing_ok=True)
    np.testing.assert_equal(read(storage_file(bag).parent), (pictures, ""))


@pytest.mark.parametrize("form", FORMATS)
def test_a_cut_off_bag_gives_the_frames_before_the_cut_and_says_so(form, tmp_path):
    pictures, rng = noise(40, 128), np.random.default_rng(0)
    bag = record(tmp_path / "drive", pictures, form)
    whole = storage_file(bag).read_bytes()
    for share in rng.uniform(0.5, 0.95, 3):
        storage_file(bag).write_bytes(whole[: int(len(whole) * share)])
        for path in (bag, storage_file(bag)):
            found, complaint = read(path)
            assert "partial" in complaint
            # A codec gives nothing of a block that is not whole, and bz2's hold 18 of these frames.
            assert 40 * share - (20 if form == "ros1 bz2" else 5) <= len(found) <= 40 * share + 1
            np.testing.assert_equal(found, pictures[: len(found)])


def test_a_cut_off_database_whose_tree_is_lost(tmp_path):
    pictures = noise(900, 32)  # a page each, so the tree gets a new level after some 500
    file = storage_file(record(tmp_path / "drive", pictures, "sqlite3"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 3])
    found, complaint = read(file)
    assert "partial" in complaint
    assert len(found) > 280
    np.testing.assert_equal(found, pictures[: len(found)])


def test_a_ros_1_bag_that_was_never_closed(tmp_path):
    pictures = noise(4)
    data = bytearray(record(tmp_path / "drive", pictures, "ros1").read_bytes())
    place = data.index(b"index_pos=") + 10
    index, data[place : place + 8] = int.from_bytes(data[place : place + 8], "little"), bytes(8)
    (tmp_path / "drive.bag.active").write_bytes(data[:index])
    found, complaint = read(tmp_path / "drive.bag.active")
    assert "partial" in complaint
    np.testing.assert_equal(found, pictures)


def test_messages_in_a_write_ahead_log_are_found(tmp_path):
    pictures = noise(2)
    file = storage_file(record(tmp_path / "drive", pictures, "sqlite3"))
    recorder = sqlite3.connect(file, isolation_level=None)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute("INSERT INTO messages SELECT NULL, topic_id, timestamp, data FROM messages")
    copy = shutil.copytree(file.parent, tmp_path / "killed #1?", ignore=shutil.ignore_patterns("*.yaml", "*-shm"))
    recorder.close()
    np.testing.assert_equal(read(copy), (pictures * 2, ""))


@pytest.mark.parametrize("form", ["sqlite3", "mcap", "mcap file", "ros1"])
def test_a_split_bag_is_read_in_order_and_a_lost_part_is_named(form, tmp_path):
    pictures, bag = noise(12), tmp_path / "split"
    bag.mkdir()
    for number, picture in enumerate(pictures):
        file = storage_file(record(tmp_path / f"drive_{number}", [picture], form))
        file.rename(bag / file.name)
    np.testing.assert_equal(read(bag), (pictures, ""))
    names = [path.name for number in range(12) for path in bag.glob(f"drive_{number}.*")]
    (bag / names[3]).unlink()
    found, complaint = read(bag)
    np.testing.assert_equal(found, pictures[:3] + pictures[4:])
    assert "drive_3" in complaint
    if form != "ros1":  # only the metadata can tell that the last part is gone
        (bag / names[11]).unlink()
        metadata = (tmp_path / "drive_0/metadata.yaml").read_text()
        (bag / "metadata.yaml").write_text(metadata.replace(f"- {names[0]}\n", f"  {names[:3] + names[4:]}\n"))
        found, complaint = read(bag)
        assert len(found) == 10
        assert "drive_11" in complaint


def test_a_depth_topic_is_no_second_camera(tmp_path):
    bag = record(tmp_path / "drive", noise(2), "mcap", also={"/depth": "16UC1"})
    assert Bag(bag).topic == "/front"
    bag = record(tmp_path / "stereo", noise(2), "mcap", also={"/depth": "16UC1", "/rear": "bgr8"})
    with pytest.raises(PerceptionError, match=r"several camera topics.* from /front, /rear$"):
        Bag(bag)


def test_depth_in_mono16_is_no_camera_but_infrared_is(tmp_path):
    assert Bag(record(tmp_path / "a", noise(2), also={"/camera/depth/image": "mono16"})).topic == "/front"
    for number, topic in enumerate(("/thermal/image", "/depth_camera/ir/image")):
        with pytest.raises(PerceptionError, match="several camera topics"):
            Bag(record(tmp_path / str(number), noise(2), also={topic: "mono16"}))
    with pytest.raises(PerceptionError, match="only depth images"):
        Bag(record(tmp_path / "b", noise(2), also={"/front": "16UC1"}))


def test_ros_1_images_with_bytes_after_their_data(tmp_path):
    pictures, whole = noise(3), record(tmp_path / "drive", noise(3), "ros1")
    with rosbag1.Reader(whole) as reader, rosbag1.Writer(tmp_path / "tail.bag") as writer:
        camera = writer.add_connection("/front", IMAGE, typestore=types(Stores.ROS1_NOETIC))
        for _, recorded, data in reader.messages(reader.topics["/front"].connections):
            writer.write(camera, recorded, bytes(data) + b"\0\0\x80\x3f")
    np.testing.assert_equal(read(tmp_path / "tail.bag"), (pictures, ""))


@pytest.mark.parametrize("form", ["sqlite3", "mcap", "ros1"])
def test_memory_does_not_grow_with_the_bag(form, tmp_path):
    peaks = []
    for count in (300, 300, 1500):  # the first run loads the message types
        bag = record(tmp_path / f"drive{len(peaks)}", noise(1, 40) * count, form)
        tracemalloc.start()
        assert sum(1 for _ in Bag(bag).messages()) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2_500_000  # two chunks; the extra frames are 5.8 MB


def test_labels_find_their_frames_in_any_order(packed, tmp_path):
    frames, bag = packed
    moments = moments_of(frames, Bag(bag))
    assert moments == [(frame.stamp, 0) for frame in open_input(bag).frames]
    assert moments_of(frames[:0:-1], Bag(bag)) == moments[:0:-1]
    render("rail", tmp_path / "other.jsonl", range(3), 1, (160, 128))
    assert moments_of(labelled_frames("rail", tmp_path / "other.jsonl"), Bag(bag)) == [None] * 3


def test_packing_never_replaces_anything(packed):
    frames, bag = packed
    with pytest.raises(PerceptionError, match="exists already"):
        pack(frames[:1], bag)
    assert_holds(bag, frames)


def test_a_robot_s_bag_reads_as_in_rosbags(data):
    path = data / "bags/spot_compressed.bag"
    with AnyReader([path]) as reader:
        assert len(reader.topics) > 1
        for topic, facts in reader.topics.items():
            ours = [(recorded, message.data.tobytes()) for recorded, message in Bag(path, topic).messages()]
            theirs = reader.messages(facts.connections)
            assert ours == [(time, reader.deserialize(raw, c.msgtype).data.tobytes()) for c, time, raw in theirs]


def test_a_ros_1_bag_with_several_cameras(data):
    path = data / "bags/spot_compressed.bag"
    with pytest.raises(PerceptionError, match="several camera topics") as refusal:
        open_input(path)
    topics = str(refusal.value).rpartition(" from ")[2].split(", ")
    pictures = [topic for topic in topics if "depth" not in topic.lower()]
    assert len(pictures) > 1
    for topic in pictures:
        assert next(open_input(path, topic).frames).decode().std() > 5


def test_a_humble_bag_without_definitions(data, tmp_path):
    shutil.copytree(data / "bags/humble_sqlite", tmp_path / "bag")
    shapes = [frame.decode().shape for frame in open_input(tmp_path / "bag").frames]
    assert set(shapes) == {(2, 2, 3)}
