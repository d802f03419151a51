"""Stands in for buildah, for gh, and for the commands of Helm that need a registry. It builds and sends nothing.

Run as `publisher_stand_in.py FOLDER PROGRAM ARGUMENT...`. Calls are noted in FOLDER/calls. A call fails if it starts
with the text of FOLDER/fail.
"""

import sys
from pathlib import Path


def main(folder, call):
    line = " ".join(call).replace("\n", " ")
    calls = folder / "calls"
    earlier = calls.read_text().splitlines()
    if (folder / "fail").exists() and line.startswith((folder / "fail").read_text()):
        return 125
    calls.write_text("".join(f"{text}\n" for text in [*earlier, line]))

    if call[-1].startswith("oci-archive:"):
        Path(call[-1].split(":")[1]).write_text(call[-2])
    elif line.startswith("helm show"):
        return 0 if any(text.startswith("helm push") for text in earlier) else 1
    elif line.startswith("gh release view"):
        if not any(text.startswith("gh release create") for text in earlier):
            return 1
        print("false")
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
