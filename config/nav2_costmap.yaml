# Keeps a Nav2 robot inside the lane node's safe area. Merge it into your Nav2 parameters; see docs/nav2.md.
local_costmap:
  local_costmap:
    ros__parameters:
      rolling_window: true
      # The map must reach well past the nearest ground that the camera sees. Nav2's own 3 x 3 m may not.
      width: 12
      height: 12
      resolution: 0.05
      # Keep your other layers in this list, and the inflation last.
      plugins: ["safe_area_layer", "inflation_layer"]
      # It must be a layer of its own, since each frame wipes it clean.
      safe_area_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
        combination_method: 1  # Each cell keeps the greater of this layer's cost and the others'.
        observation_sources: fence wiper
        fence:
          topic: /lane_node/boundary
          data_type: PointCloud2
          marking: true
          clearing: false
          max_obstacle_height: 2.0  # The default, 0, drops every point.
          obstacle_max_range: 1000.0
          expected_update_rate: 0.5  # Seconds. Without it, a dead node's last fence would count for ever.
        wiper:
          topic: /lane_node/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          max_obstacle_height: 2.0
          raytrace_max_range: 1000.0
      inflation_layer:
        plugin: "nav2_costmap_2d::InflationLayer"
