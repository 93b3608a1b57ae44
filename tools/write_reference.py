"""Write the parameter files and the docs' parameter tables from the settings' definitions.

.venv/bin/python tools/write_reference.py
"""

import json
import re
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from perception_nodes.core.settings import is_unset
from perception_nodes.ros.nodes import NODES

ROOT = Path(__file__).parents[1]


def _allowed(definition: Field[Any]) -> str:
    limits, choices = definition.metadata["limits"], definition.metadata["choices"]
    return "{:g} to {:g}".format(*limits) if limits else ", ".join(choices)


def _yaml(name: str, definitions: list[Field[Any]]) -> str:
    lines = [
        f"# The defaults of {name}. Copy this file, and pass the copy as params_file.",
        "/**:",
        "  ros__parameters:",
    ]
    for definition in definitions:
        allowed = _allowed(definition)
        lines.append(f"    # {definition.metadata['help']}" + (f" ({allowed})" if allowed else ""))
        unset = is_unset(definition.default)
        lines.append(
            f"    # {definition.name}:" if unset else f"    {definition.name}: {json.dumps(definition.default)}"
        )
    return "\n".join(lines) + "\n"


def _table(definitions: list[Field[Any]]) -> str:
    rows = ["| parameter | default | allowed | meaning |", "|---|---|---|---|"]
    for definition in definitions:
        default = "not set" if is_unset(definition.default) else f"`{json.dumps(definition.default)}`"
        rows.append(f"| `{definition.name}` | {default} | {_allowed(definition)} | {definition.metadata['help']} |")
    return "\n".join(rows) + "\n"


def reference() -> dict[Path, str]:
    """What each generated file should hold."""
    page = ROOT / "docs/parameters.md"
    files = {page: page.read_text()}
    for task, node in NODES.items():
        definitions = [definition for kind in node.setting_types() for definition in fields(kind)]
        files[ROOT / f"config/{task}.yaml"] = _yaml(node.default_name, definitions)
        heading = f"## {node.default_name}\n\n"
        files[page], found = re.subn(heading + r"(\|.*\n)*", heading + _table(definitions), files[page])
        assert found == 1, f"{page} needs the heading {heading!r}"
    return files


if __name__ == "__main__":
    for path, text in reference().items():
        path.write_text(text)
