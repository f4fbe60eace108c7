<?xml version="1.0"?>
<package format="3">
  <name>lsne_edge_ros</name>
  <version>0.1.0</version>
  <description>Makes an image topic the camera of the lsne-edge daemon, and publishes its detections.</description>
  <maintainer email="lsne-edge@example.invalid">lsne-edge</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
