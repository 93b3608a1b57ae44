"""What the launch files compute from their arguments."""

import pytest

from perception_nodes.cli.main import _parser
from perception_nodes.ros import launch_settings
from perception_nodes.ros.launch_settings import PROFILE_VARIABLE


@pytest.mark.parametrize(
    ("image", "info"),
    [
        ("image", "camera_info"),
        ("/cam/image_raw", "/cam/camera_info"),
        ("/cam/image_raw/compressed", "/cam/camera_info"),
    ],
)
def test_camera_info_lies_beside_the_image(image, info):
    assert launch_settings.remappings(image, "", "") == [("image", image), ("camera_info", info)]


def test_named_topics_win():
    found = launch_settings.remappings("/a/image", "/b/info", "/c/depth")
    assert found == [("image", "/a/image"), ("camera_info", "/b/info"), ("depth", "/c/depth")]


def test_the_users_parameters_come_last_and_must_exist(tmp_path):
    own = tmp_path / "own.yaml"
    with pytest.raises(FileNotFoundError, match=r"own\.yaml"):
        launch_settings.parameter_files("ours.yaml", str(own))
    own.touch()
    assert launch_settings.parameter_files("ours.yaml", str(own)) == ["ours.yaml", str(own)]
    assert launch_settings.parameter_files("ours.yaml", "") == ["ours.yaml"]


def test_our_dds_profile_gives_way_to_the_users_set_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert launch_settings.dds_environment("ours.xml", {}) == {PROFILE_VARIABLE: "ours.xml"}
    for own in {PROFILE_VARIABLE: "x"}, {"FASTDDS_DEFAULT_PROFILES_FILE": "x"}, {"ROS_LOCALHOST_ONLY": "1"}:
        assert launch_settings.dds_environment("ours.xml", own) == {}
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert launch_settings.dds_environment("ours.xml", {}) == {}


@pytest.mark.parametrize(("topic", "loop"), [("", False), ("/front", True)])
def test_the_player_understands_its_arguments(topic, loop):
    options = _parser("play").parse_args(launch_settings.player_arguments("a b.mp4", topic, "2.5", loop))
    assert (options.input.name, options.topic, options.speed, options.loop) == ("a b.mp4", topic or None, 2.5, loop)
