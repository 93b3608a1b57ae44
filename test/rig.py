"""A camera and a listener for a real node process."""

from collections import defaultdict

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from perception_nodes.ros.harness.replay import record_topics, whole_record
from perception_nodes.ros.messages import image_message
from perception_nodes.ros.nodes import NODES

from helpers import scene

WAIT = 60


class Rig:
    def __init__(self, sandbox, task="lanes", namespace=""):
        self.sandbox, self.task, self.namespace = sandbox, task, namespace
        self.base = sandbox.namespace + namespace
        self.heard, self.statuses, self.sent = defaultdict(list), [], 0
        self.clients = {}
        self.image = scene(task)[0]
        self.listen("result", NODES[task].result_type)
        sandbox.node.create_subscription(DiagnosticArray, "diagnostics", lambda m: self.statuses.extend(m.status), 10)

    def start(self, **parameters):
        self.node = self.sandbox.start(self.task, {"stale_after": 1e6} | parameters, self.namespace)
        return self

    def plug_in(self, kind=Image, topic="image", reliable=True):
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=100, reliability=policy)
        self.camera = self.sandbox.node.create_publisher(kind, f"{self.base}/{topic}", qos)
        return self

    def calibrate(self, focal):
        info = CameraInfo(width=640, height=360, k=[focal, 0.0, 319.5, 0.0, focal, 179.5, 0.0, 0.0, 1.0])
        publisher = self.sandbox.node.create_publisher(CameraInfo, "camera_info", 1)
        self.sandbox.node.create_timer(0.1, lambda: publisher.publish(info))

    def record(self, frame=None, stamp=None):
        """The library's `to_json()` for a frame, put together from all the topics that carry it."""
        frame, topics = frame or self.frame(), record_topics(self.task)
        for name in topics.keys() - self.heard.keys():
            self.listen(name, topics[name])
            self.answer(frame, name)
        self.answer(frame, stamp=stamp)
        self.wait(lambda: all(self.heard[name][-1].header == frame.header for name in topics))
        return whole_record({name: self.heard[name][-1] for name in topics})

    def listen(self, name, kind):
        self.sandbox.node.create_subscription(kind, f"{self.base}/{self.task}/{name}", self.heard[name].append, 100)

    def wait(self, condition):
        self.sandbox.wait(condition, "the test's condition", WAIT)

    def frame(self, image=None):
        return image_message(Header(frame_id="camera"), self.image if image is None else image)

    def noisy(self):
        """The picture as a real sensor would give it the next time."""
        return self.image ^ np.random.default_rng(self.sent).integers(0, 2, self.image.shape, np.uint8)

    def send(self, frame, stamp=None):
        self.sent += 1
        frame.header.stamp = stamp or Time(sec=100 + self.sent // 20, nanosec=self.sent % 20 * 50_000_000)
        self.camera.publish(frame)

    def answer(self, frame=None, topic="result", stamp=None, until=lambda message: True):
        """Send a frame until it is answered on a topic, since discovery may still be under way."""
        frame, heard = frame or self.frame(), self.heard[topic]

        def header(message):
            return (message.markers[0] if topic == "markers" else message).header

        def answers():
            return [message for message in heard if header(message).stamp == frame.header.stamp and until(message)]

        for attempt in range(1, 35):
            heard.clear()
            self.send(frame, stamp)
            if self.sandbox.spin(answers, 0.1 * attempt):
                return answers()[0]
        raise AssertionError(f"no answer on {topic}\n{self.node.log}")

    def call(self, kind, service, **fields):
        if service not in self.clients:
            self.clients[service] = self.sandbox.node.create_client(kind, f"{self.base}/{self.task}/{service}")
            self.wait(self.clients[service].service_is_ready)
            self.sandbox.spin(lambda: False, 1)  # a reply is lost if the node has not discovered us yet
        future = self.clients[service].call_async(kind.Request(**fields))
        self.wait(future.done)
        return future.result()

    def diagnosis(self, level, words):
        def found():
            return [status for status in self.statuses if status.level == level and words in status.message]

        self.wait(found)
        return {value.key: value.value for value in found()[-1].values}
