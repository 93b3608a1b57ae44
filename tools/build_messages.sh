#!/usr/bin/env bash
# Build the package with colcon against the ROS wheels in a virtual environment, and make its
# messages importable there without sourcing anything. Usage: tools/build_messages.sh VENV
set -euo pipefail
# A sourced ROS distribution would shadow the wheels.
unset PYTHONPATH LD_LIBRARY_PATH COLCON_PREFIX_PATH
venv=$(realpath "$1")
workspace=$venv/workspace
export PATH=$venv/bin:$PATH AMENT_PREFIX_PATH=$venv CMAKE_PREFIX_PATH=$venv
# The flags of a calling `make` name a job server that colcon does not pass on, and the build would use one core.
MAKEFLAGS=-j$(nproc)
export MAKEFLAGS

# The wheels embed their builder's paths.
sed -i -E 's#/opt/python/[^";]*;?##g' "$venv"/share/*/cmake/*rosidl_generator_pyExport.cmake
rm -rf "$workspace"
# No wheel has tf2_msgs, so its one message that we read is built beside ours.
tools/quietly.sh "$venv/colcon.log" colcon --log-base "$workspace/log" build --paths . tools/tf2_msgs --merge-install \
  --build-base "$workspace/build" --install-base "$workspace/install" \
  --cmake-args -DPython3_EXECUTABLE="$venv/bin/python" -DBUILD_TESTING=OFF -Wno-dev \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0

# The source stays editable in the checkout; only what colcon generated goes into the environment.
site=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
built=$(dirname "$(find "$workspace/install" -type d -path '*-packages/perception_nodes/msg')")
rm -rf "$site/perception_nodes" "$site/tf2_msgs"
mkdir "$site/perception_nodes"
cp -r "$built/msg" "$built"/*.so "$site/perception_nodes/"
cp -r "$built/../tf2_msgs" "$site/"
cp --remove-destination "$workspace"/install/lib/lib{perception_nodes,tf2_msgs}__*.so "$venv/lib/"
# With the checkout on the path, its source and the generated messages join as one package.
pwd > "$site/perception_nodes_checkout.pth"
# Outside a ROS workspace nothing else tells rclpy where its plug-ins are.
echo "import os, sys; os.environ.setdefault('AMENT_PREFIX_PATH', sys.prefix)" > "$site/ament_prefix.pth"
