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
    path: packed.db3
    starting_time:
      nanoseconds_since_epoch: 1000000000000000000
  message_count: 4
  relative_file_paths:
  - packed.db3
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1000000000000000000
  storage_identifier: sqlite3
  topics_with_message_count:
  - message_count: 2
    topic_metadata:
      name: /camera/image_raw
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 2
    topic_metadata:
      name: /labelled_frame
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/Header
      type_description_hash: 
        RIHS01_f49fb3ae2cf070f793645ff749683ac6b06203e41c891e17701b1cb597ce6a01
  version: 8
