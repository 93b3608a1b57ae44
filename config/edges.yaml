# The defaults of edge_node. Copy this file, and pass the copy as params_file.
/**:
  ros__parameters:
    # Model file; empty for the shipped weights.
    model: ""
    # What runs the network. (onnxruntime, onnxruntime-float, onnxruntime-cuda, onnxruntime-tensorrt, onnxruntime-openvino, openvino, torch, torch-cuda)
    backend: "onnxruntime"
    # CPU threads for the network. (1 to 64)
    threads: 1
    # With depth: metres by which the heading must miss a thing. (0.01 to 100)
    vehicle_radius: 0.4
    # Without depth: radians by which the heading must miss a thing that is near. (0.01 to 0.5)
    heading_clearance: 0.11
    # Weight of Otsu's threshold in the edge threshold. (0 to 2)
    otsu_weight: 0.5
    # Weight of the strongest edge in the edge threshold. (0 to 1)
    peak_weight: 0.2
    # The least strength that counts as an edge. (0.01 to 1)
    min_strength: 0.25
    # A direction is free where its sky score reaches this. (0.5 to 1)
    free_threshold: 0.6
    # The safe area's distance from all else, as a share of the diagonal. (0 to 0.5)
    margin: 0.007
    # Count open ground as free too, for level flight.
    ground_is_free: false
    # Frames for which a direction must be free before it is safe. (1 to 100)
    settle_frames: 3
    # With depth: metres beyond which all is free. Keep it within the depth camera's reach. (0.1 to 1000)
    free_range: 5.0
    # With depth: metres that its camera can measure. An image beyond them is in the wrong unit. (1 to 100000)
    depth_reach: 65.0
    # With depth: count open sky as free where there is no reading.
    sky_fills_depth: false
    # Configure and activate at start, without a lifecycle manager.
    autostart: true
    # Seconds without a new frame until the safe area is withdrawn, and a frame's greatest age. (0.05 to 1e+06)
    stale_after: 0.5
    # A picture that repeats exactly is a still scene, and no frozen camera. Simulated time implies it.
    noiseless_camera: false
    # Whether lens distortion is still in the image; auto takes a topic with `rect` in its name as rectified. (auto, raw, rectified)
    image_geometry: "auto"
    # Radians, positive with the right side down. Pictures are turned upright by right angles. (-6.284 to 6.284)
    camera_roll: 0.0
    # Seconds by which a depth image's stamp may differ from its frame's. (0 to 10)
    depth_tolerance: 0.1
    # The scan's frame: at the camera, x along its view, y left and z up.
    scan_frame: "camera_link"
    # Metres: the scan covers a slab this high, centred on the camera. (0.01 to 1000)
    scan_height: 1.0
    # The scan follows REP 103 and 117, or is as MAVROS and PX4 read it. (ros, mavros)
    scan_format: "ros"
