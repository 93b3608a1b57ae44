"""Bags as recorders write them, made with `rosbags`."""

from fractions import Fraction
from functools import cache

import av
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from perception_nodes.core.sequence import SECOND
from perception_nodes.io.messages import HEADER, IMAGE

FORMATS = ["sqlite3", "sqlite3 file", "sqlite3 message", "mcap", "mcap storage", "mcap file", "mcap message"]
FORMATS += ["ros1", "ros1 bz2", "ros1 lz4"]
START = 1_700_000_000 * SECOND
types = cache(get_typestore)


def noise(count, side=16):
    return list(np.random.default_rng(count).integers(0, 256, (count, side, side, 3), np.uint8))


def film(path, pictures, codec="libx264", milliseconds=None, **options):
    """A video at 20 Hz, or with these times for its frames. An MP4 has its index at the front."""
    with av.open(str(path), "w", options={"movflags": "+faststart"} if path.suffix == ".mp4" else {}) as container:
        stream = container.add_stream(codec, 20, options)
        stream.codec_context.height, stream.codec_context.width, _ = pictures[0].shape
        stream.codec_context.thread_count = 1
        if milliseconds:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "bgr24")
            frame.pts = milliseconds[number] if milliseconds else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def record(folder, pictures, form="mcap", stamps=None, also=None):
    """Pictures on /front at 20 Hz, beside a topic whose type nobody knows. `also` gives more topics' encodings."""
    storage, _, compression = form.upper().partition(" ")
    old = storage == "ROS1"
    store = types(Stores.ROS1_NOETIC if old else Stores.ROS2_JAZZY)
    if old:
        folder.mkdir()
        path = folder / f"{folder.name}.bag"
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        path, writer = folder, rosbag2.Writer(folder, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        writer.set_compression(rosbag2.CompressionMode[compression or "NONE"], rosbag2.CompressionFormat.ZSTD)
    serialize, make = store.serialize_ros1 if old else store.serialize_cdr, store.types
    with writer:
        digest = {"md5sum": "0"} if old else {"rihs01": "RIHS01_0"}
        custom = writer.add_connection("/wheels", "acme/msg/Wheels", msgdef="acme/Lost[] lost", **digest)
        encodings = {"/front": "bgr8", **(also or {})}
        cameras = {topic: writer.add_connection(topic, IMAGE, typestore=store) for topic in encodings}
        for number, picture in enumerate(pictures):
            recorded = START + number * SECOND // 20
            time = make["builtin_interfaces/msg/Time"](*divmod(recorded if stamps is None else stamps[number], SECOND))
            header, (height, width, _) = make[HEADER](*[number] * old, time, "camera"), picture.shape
            writer.write(custom, recorded, b"\0\1\0\0\0\0\0\0")
            for topic, encoding in encodings.items():
                message = make[IMAGE](header, height, width, encoding, 0, 3 * width, picture.ravel())
                writer.write(cameras[topic], recorded, serialize(message, IMAGE))
    return path
