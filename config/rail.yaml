# The defaults of rail_node. Copy this file, and pass the copy as params_file.
/**:
  ros__parameters:
    # Model file; empty for the shipped weights.
    model: ""
    # What runs the network. (onnxruntime, onnxruntime-float, onnxruntime-cuda, onnxruntime-tensorrt, onnxruntime-openvino, openvino, torch, torch-cuda)
    backend: "onnxruntime"
    # CPU threads for the network. (1 to 64)
    threads: 1
    # The share of the picture's height, at its foot, that shows the vehicle itself. Found if not set. (0 to 0.8)
    # bonnet_share:
    # Model file of the switch classifier; empty for the shipped weights.
    switch_model: ""
    # A facing switch lies where its score reaches this. (0.01 to 0.9)
    switch_threshold: 0.5
    # The safe area ends where an unread switch's score reaches this. (0.01 to 0.9)
    switch_doubt: 0.2
    # Below this confidence a switch's direction is unknown. (0.6 to 1)
    switch_confidence: 0.95
    # The safe area ends where the obstacle score reaches this. (0.01 to 0.9)
    obstacle_threshold: 0.25
    # Check doubtful obstacle scores on the track against a close look at its bed.
    bed_check: true
    # Look a second time at the far track, in frames of at least twice the network's width. It needs bed_check.
    far_look: true
    # Configure and activate at start, without a lifecycle manager.
    autostart: true
    # Seconds without a new frame until the safe area is withdrawn, and a frame's greatest age. (0.05 to 1e+06)
    stale_after: 0.5
    # A picture that repeats exactly is a still scene, and no frozen camera. Simulated time implies it.
    noiseless_camera: false
    # Whether lens distortion is still in the image; auto takes a topic with `rect` in its name as rectified. (auto, raw, rectified)
    image_geometry: "auto"
    # Frame on the ground in which metric outputs are given.
    ground_frame: "base_footprint"
    # Metres above the ground. Unless it is set, it comes from TF. (0.01 to 100)
    # camera_height:
    # Radians, positive looking down. Unless it is set, it comes from TF. (-1.57 to 1.571)
    # camera_pitch:
    # Radians, positive with the right side down. Unless it is set, it comes from TF, or is 0. (-6.284 to 6.284)
    # camera_roll:
    # Radians, positive looking left. Unless it is set, it comes from TF, or is 0. (-3.142 to 3.142)
    # camera_yaw:
    # Metres ahead of the ground frame's origin. Unless it is set, it comes from TF, or is 0. (-500 to 500)
    # camera_x:
    # Metres left of the ground frame's origin. Unless it is set, it comes from TF, or is 0. (-500 to 500)
    # camera_y:
    # Metres at which metric outputs end; unless set, 60, for rail 200. (1 to 1000)
    # max_range:
    # Radians by which the lines' vanishing point may correct the pitch; 0 turns that off. (0 to 0.5)
    max_pitch_change: 0.06
    # Metres that `boundary` leaves free around the robot; unless set, the way's width. (0.01 to 100)
    # fence_width:
    # Metres behind the origin at which `boundary` closes; unless set, `fence_width`. (0 to 1000)
    # fence_behind:
    # Metres between the rail heads. It refines the scale of metric outputs. (0.1 to 5)
    gauge: 1.435
    # Metres beyond each rail that the train sweeps; 0 for no envelope. (0 to 10)
    clearance: 0.0
