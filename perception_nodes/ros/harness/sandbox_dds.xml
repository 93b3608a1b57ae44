<?xml version="1.0" encoding="UTF-8"?>
<!-- Shared memory that holds a whole frame, and no network transport beyond ROS's own for localhost. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>frames</transport_id>
        <type>SHM</type>
        <segment_size>67108864</segment_size>
        <port_queue_capacity>4096</port_queue_capacity>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="sandbox" is_default_profile="true">
      <rtps>
        <userTransports><transport_id>frames</transport_id></userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
        <!-- A node whose first announcements are missed would otherwise stay unknown for 3 s. -->
        <builtin>
          <discovery_config>
            <leaseAnnouncement><sec>0</sec><nanosec>250000000</nanosec></leaseAnnouncement>
          </discovery_config>
        </builtin>
      </rtps>
    </participant>
  </profiles>
</dds>
