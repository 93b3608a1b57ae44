cmake_minimum_required(VERSION 3.16)
project(perception_nodes)

find_package(ament_cmake REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES geometry_msgs std_msgs)

# The generator exports numpy's header folder, which CMake refuses when it lies in a .venv in this checkout.
if(TARGET ${PROJECT_NAME}__rosidl_generator_py)
  set_target_properties(${PROJECT_NAME}__rosidl_generator_py PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
endif()

# `make setup` compiles each library as one file, which is much quicker. The sources of these two would clash.
if(CMAKE_UNITY_BUILD)
  set_target_properties(${PROJECT_NAME}__rosidl_generator_c ${PROJECT_NAME}__rosidl_typesupport_introspection_cpp
    PROPERTIES UNITY_BUILD OFF)
endif()

install(PROGRAMS scripts/lane_node scripts/edge_node scripts/rail_node scripts/perception
  DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# The generator has already made a Python package of this name, so ament_python_install_package would clash.
# This comes last because Lyrical installs that package in ament_package(), and its empty __init__.py must not win.
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
