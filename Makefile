# .python-version names the latest Python for which ONNX Runtime has a build.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
INSTALL := tools/quietly.sh .venv/pip.log $(BIN)/pip install

# A sourced ROS distribution would shadow the builds of rclpy and the messages in .venv.
unexport PYTHONPATH LD_LIBRARY_PATH AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH
unexport RMW_IMPLEMENTATION ROS_DISTRO ROS_VERSION ROS_PYTHON_VERSION
# Many containers set this. Each process that a test starts would then compile all that it imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test lint pytest

setup: .venv/.messages

demo: setup
	@$(BIN)/perception demo --out out/demo

# The type checker gets the time that tests spend waiting for nodes.
test: .venv/.dev
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

pytest: .venv/.compiled .venv/.messages
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/.dev .venv/.messages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	nice -n 19 $(BIN)/mypy

.venv/.python:
	@test "$$(uname -sm)" = "Linux x86_64" || { echo "This needs Linux on x86-64, the only machine for which PyPI has" \
	  "rclpy. Elsewhere, use \`pip install .\` or a ROS 2 workspace: see docs/install.md." >&2; exit 1; }
	@echo "Installing rclpy and the other libraries into .venv, for Linux on x86-64. This takes a minute or two."
	@$(PYTHON) -m venv .venv
	@$(INSTALL) --upgrade 'pip>=23.1'
	@touch $@

.venv/.runtime: pyproject.toml tools/requirements-ros.txt | .venv/.python
	@$(INSTALL) --no-compile --requirement tools/requirements-ros.txt --editable .
	@touch $@

.venv/.messages: .venv/.runtime CMakeLists.txt package.xml $(wildcard msg/*.msg) tools/build_messages.sh
	@echo "Building the messages."
	@tools/build_messages.sh .venv
	@touch $@

# Torch comes with 5 GB of CUDA libraries, which uv unpacks much sooner than pip does. One resolution of everything also
# keeps a library from being replaced while the messages are built against it.
.venv/.dev: pyproject.toml tools/requirements-ros.txt tools/requirements-dev.txt | .venv/.python
	$(INSTALL) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[teacher]' \
	  --requirement tools/requirements-ros.txt --requirement tools/requirements-dev.txt
	touch $@ .venv/.runtime

# Otherwise both test processes would compile torch's bytecode at the same time.
.venv/.compiled: .venv/.dev
	ORT_DISABLE_TELEMETRY=1 $(BIN)/python -c 'import perception_nodes.teacher.adaptation, torch._dynamo, torch.onnx'
	touch $@
