"""Whether the tests run in CI, where none may be skipped or weakened for something that the machine lacks."""

import os

IN_CI = os.environ.get("CI", "").lower() not in ("", "0", "false")
