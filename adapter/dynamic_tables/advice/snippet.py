"""The config that converts some models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import yaml

from dynamic_tables.project.compiled import CompiledModel

_CONFIG = {"+materialized": "dynamic_table", "+target_lag": "1 minute"}


def config_to_paste(models: Sequence[CompiledModel], has_adapter: bool) -> str:
    """It is valid YAML as a whole, with all else in comments."""
    tree: dict[str, Any] = {}
    for model in models:
        place = tree
        for name in model.config_path:
            place = place.setdefault(name, {})
        place.update(_CONFIG)
    lines = [] if has_adapter else ["# In profiles.yml, change `type: duckdb` to `type: dynamic`."]
    if files := sorted({model.configured_in for model in models if model.configured_in}):
        lines += ["# These files set `materialized` too, and win. Change it to 'dynamic_table' there:"]
        lines += [f"#   {file}" for file in files]
    lines += ["# Merge this into dbt_project.yml, with the lag that you need:"]
    return "\n".join([*lines, yaml.safe_dump({"models": tree}, sort_keys=False, allow_unicode=True).rstrip()])
