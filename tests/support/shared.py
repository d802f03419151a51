"""Reference material beside the checkout. Tests that need it skip without it."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
AGONES_CRDS = SHARED / "crds/agones" if (SHARED / "crds/agones").is_dir() else None


def vectors(name):
    path = SHARED / "vectors" / f"{name}.jsonl"
    if not path.exists():
        pytest.skip(f"needs ../shared/vectors/{name}.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()]


def expected(case):
    return case.get("right") or case["agones"]
