import shutil

import numpy as np
import pytest
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from perception_nodes.cli.options import labelled_frames
from perception_nodes.cli.render import render
from perception_nodes.core.errors import PerceptionError
from perception_nodes.evaluation.bags import IMAGE, SECOND, Bag, pack
from perception_nodes.evaluation.inputs import open_input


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


@pytest.mark.parametrize("mode", [CompressionMode.NONE, CompressionMode.MESSAGE, CompressionMode.FILE])
def test_mcap(mode, packed, tmp_path):
    frames, bag = packed
    store, writer = (
        get_typestore(Stores.ROS2_JAZZY),
        Writer(tmp_path / "mcap", version=9, storage_plugin=StoragePlugin.MCAP),
    )
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/front", IMAGE, typestore=store)
        for recorded, message in Bag(bag).messages():
            writer.write(connection, recorded, store.serialize_cdr(message, IMAGE))
    assert_holds(tmp_path / "mcap", frames)


def test_labels_find_their_stamps_in_any_order(packed, tmp_path):
    frames, bag = packed
    stamps = Bag(bag).stamps_of(frames)
    assert stamps == [frame.stamp for frame in open_input(bag).frames]
    assert Bag(bag).stamps_of(frames[:0:-1]) == stamps[:0:-1]
    render("rail", tmp_path / "other.jsonl", range(3), 1, (160, 128))
    with pytest.raises(PerceptionError, match="cannot be matched"):
        Bag(bag).stamps_of(labelled_frames("rail", tmp_path / "other.jsonl"))


def test_packing_never_replaces_anything(packed):
    frames, bag = packed
    with pytest.raises(PerceptionError, match="exists already"):
        pack(frames[:1], bag)
    assert_holds(bag, frames)


def test_a_cut_off_bag_does_not_pass_for_whole(packed):
    storage = next(packed[1].glob("*.db3"))
    storage.write_bytes(storage.read_bytes()[: storage.stat().st_size * 2 // 3])
    with pytest.raises(PerceptionError, match="bag"):
        list(open_input(packed[1]).frames)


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
