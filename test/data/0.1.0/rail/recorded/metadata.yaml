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
      name: /rail_node/result
      offered_qos_profiles: ''
      serialization_format: cdr
      type: perception_nodes/msg/RailTrack
      type_description_hash: 
        RIHS01_46e6cf82c2e1e6710443051a039b971dc48f645c3055b7008c3391fc065e48c2
  - message_count: 2
    topic_metadata:
      name: /rail_node/mask
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  version: 8
