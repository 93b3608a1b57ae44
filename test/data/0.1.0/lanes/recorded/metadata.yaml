rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data: null
  duration:
    nanoseconds: 50000000
  files:
  - duration:
      nanoseconds: 50000000
    message_count: 4
    path: recorded.mcap
    starting_time:
      nanoseconds_since_epoch: 1000000000000000000
  message_count: 4
  relative_file_paths:
  - recorded.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1000000000000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 2
    topic_metadata:
      name: /lane_node/result
      offered_qos_profiles: ''
      serialization_format: cdr
      type: perception_nodes/msg/Lanes
      type_description_hash: 
        RIHS01_adada86fd2621391d447d71b014c1071e4b8d3025401b32e59c64511b26dc23d
  - message_count: 2
    topic_metadata:
      name: /lane_node/mask
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  version: 8
