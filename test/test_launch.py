"""What the launch files compute from their arguments."""

from types import SimpleNamespace

import pytest

from perception_nodes.cli.main import _parser
from perception_nodes.ros import launch_settings
from perception_nodes.ros.launch_settings import DEFAULT_PROFILES, PROFILE_VARIABLES, dds_environment, take_arguments


@pytest.mark.parametrize(
    ("image", "info"),
    [
        ("image", "camera_info"),
        ("/cam/image_raw", "/cam/camera_info"),
        ("/cam/image_raw/compressed", "/cam/camera_info"),
    ],
)
def test_camera_info_lies_beside_the_image(image, info):
    assert launch_settings.remappings({"image": image, "depth": ""}) == [("image", image), ("camera_info", info)]


def test_named_topics_win():
    topics = {"image": "/a/image", "camera_info": "/b/info", "depth": "/c/depth"}
    assert launch_settings.remappings(topics) == list(topics.items())


def test_the_users_parameters_come_last_and_must_exist(tmp_path):
    own = tmp_path / "own.yaml"
    with pytest.raises(FileNotFoundError, match=r"own\.yaml"):
        launch_settings.parameter_files("ours.yaml", str(own))
    own.touch()
    assert launch_settings.parameter_files("ours.yaml", str(own)) == ["ours.yaml", str(own)]
    assert launch_settings.parameter_files("ours.yaml", "") == ["ours.yaml"]


def test_only_arguments_that_are_given_become_parameters():
    assert launch_settings.parameters({"use_sim_time": "", "camera_height": "", "ground_frame": ""}) == {}
    given = {"use_sim_time": "False", "camera_height": "2", "camera_pitch": "0", "ground_frame": "floor"}
    expected = {"use_sim_time": False, "camera_height": 2.0, "camera_pitch": 0.0, "ground_frame": "floor"}
    assert launch_settings.parameters(given) == expected
    with pytest.raises(ValueError, match="camera_height must be a number, not '1,5'"):
        launch_settings.parameters(given | {"camera_height": "1,5"})


def test_an_include_does_not_get_the_arguments_of_the_one_before():
    defaults = {"image": "image", "camera_height": "", "namespace": "", "use_sim_time": ""}
    configurations = {"image": "/front", "camera_height": "1.5", "namespace": "car", "use_sim_time": "true"}
    first = dict(configurations)
    assert take_arguments(configurations, defaults, ["namespace:=car"]) == first
    assert configurations == first  # The file that includes ours keeps its values.
    configurations["image"] = "/rear"
    assert take_arguments(configurations, defaults, ["namespace:=car"]) == first | {
        "image": "/rear",
        "camera_height": "",
    }


def test_our_dds_profile_gives_way_to_the_users_set_up_and_to_a_small_shared_memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(launch_settings.shutil, "disk_usage", lambda _: memory)
    memory = SimpleNamespace(free=1 << 30)
    for distribution, variable in zip(("humble", "lyrical"), PROFILE_VARIABLES, strict=True):
        assert dds_environment("ours.xml", {"ROS_DISTRO": distribution}) == {variable: "ours.xml"}
    for name in *PROFILE_VARIABLES, "ROS_LOCALHOST_ONLY", "FASTDDS_BUILTIN_TRANSPORTS":
        assert dds_environment("ours.xml", {name: "1"}) == {}
    for name in DEFAULT_PROFILES:
        (tmp_path / name).touch()
        assert dds_environment("ours.xml", {}) == {}
        (tmp_path / name).unlink()
    memory.free = 64 << 20
    assert dds_environment("ours.xml", {}) == {}


@pytest.mark.parametrize(("topic", "loop", "fov"), [("", False, ""), ("/front", True, "70")])
def test_the_player_understands_its_arguments(topic, loop, fov):
    arguments = {
        "input": "a b.mp4",
        "topic": topic,
        "speed": "2.5",
        "loop": str(loop),
        "fov": fov,
        "camera_info_file": "",
    }
    options = _parser("play").parse_args(launch_settings.player_arguments(arguments))
    assert (options.input.name, options.topic, options.speed, options.loop) == ("a b.mp4", topic or None, 2.5, loop)
    assert options.fov == (70 if fov else None)
