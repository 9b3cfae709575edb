"""Find the project, its profile and the target the way dbt does."""

import contextvars
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dynamic_tables.errors import DynamicTableError
from dynamic_tables.project.target import Target

PROFILE_TYPES = ("dynamic", "duckdb", "trino")


def find_target(
    project_dir: str | Path | None = None,
    profiles_dir: str | Path | None = None,
    target: str | None = None,
    profile: str | None = None,
    variables: Mapping[str, Any] | None = None,
) -> Target:
    """Each argument is the dbt flag of that name, and falls back to dbt's environment variable."""
    from dbt_common.context import set_invocation_context
    from dbt_common.exceptions import DbtRuntimeError

    project = _project_dir(project_dir or _environment("PROJECT_DIR"))
    # env_var() reads a context variable. A copy leaves alone a dbt that runs in this process.
    context = contextvars.copy_context()
    context.run(set_invocation_context, os.environ)
    try:
        return context.run(
            _read_target,
            project,
            profiles_dir or _environment("PROFILES_DIR"),
            target or _environment("TARGET"),
            profile or _environment("PROFILE"),
            dict(variables or {}),
        )
    except DbtRuntimeError as error:
        raise DynamicTableError(f"Cannot read the dbt project in {project}: {error.msg.strip()}") from None


def _environment(flag: str) -> str | None:
    return os.environ.get(f"DBT_ENGINE_{flag}") or os.environ.get(f"DBT_{flag}")


def _project_dir(given: str | Path | None) -> Path:
    candidates = [Path(given).absolute()] if given else [Path.cwd(), *Path.cwd().parents]
    for directory in candidates:
        if (directory / "dbt_project.yml").is_file():
            return directory
    raise DynamicTableError(
        f"There is no dbt_project.yml in {candidates[0]}{'' if given else ' or above it'}. "
        "Name the project with --project-dir, or the database with --database."
    )


def _read_target(
    project_dir: Path,
    profiles_dir: str | Path | None,
    target: str | None,
    profile: str | None,
    variables: dict[str, Any],
) -> Target:
    from dbt.config.profile import Profile
    from dbt.config.project import load_raw_project
    from dbt.config.renderer import ProfileRenderer

    renderer = ProfileRenderer(variables)
    profile = profile or renderer.render_value(load_raw_project(str(project_dir)).get("profile"))
    if not profile:
        raise DynamicTableError(f"{project_dir / 'dbt_project.yml'} names no profile. Add `profile:` to it.")
    profiles_dir, entry = _profile_entry(profile, profiles_dir, project_dir)
    # With no target named, dbt would choose "default" and say so on standard output.
    target, output = Profile.render_profile({"target": "default"} | entry, profile, target, renderer)
    if output.get("type") not in PROFILE_TYPES:
        raise DynamicTableError(
            f"Target '{target}' of profile '{profile}' has type {output.get('type')!r}. "
            f"Dynamic tables need one of: {', '.join(PROFILE_TYPES)}."
        )
    output.pop("threads", None)
    credentials = Profile._credentials_from_profile(output, profile, target)
    return Target(project_dir, profiles_dir, profile, target, credentials, variables, Path.cwd())


def _profile_entry(profile: str, given: str | Path | None, project_dir: Path) -> tuple[Path, dict[str, Any]]:
    from dbt.config.profile import read_profile

    # The project's own directory is where dbt looks when it is run from there.
    candidates = [Path(given).absolute()] if given else [Path.cwd(), Path.home() / ".dbt", project_dir]
    for directory in candidates:
        profiles = read_profile(str(directory))
        if isinstance(profiles, dict) and isinstance(profiles.get(profile), dict):
            return directory, profiles[profile]
    searched = ", ".join(dict.fromkeys(str(directory / "profiles.yml") for directory in candidates))
    raise DynamicTableError(f"Profile '{profile}' is not in {searched}. Name its directory with --profiles-dir.")
