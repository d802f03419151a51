"""Runs each fuzz target in a process of its own, and stops at the first find."""

import argparse
import subprocess
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["crds", "policies", "autoscaler"], enable_loader_override=False):
    from tests.fuzz.targets import TARGETS

_HANG_SECONDS = 10
_MAX_BYTES = 4096


def fuzz(name: str, seconds: int, folder: Path) -> None:
    """Fuzz one target. It never returns, because libFuzzer ends the process."""
    check, seeds, words = TARGETS[name]
    corpus, dictionary = folder / name, folder / f"{name}.dict"
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (corpus / f"seed-{index}").write_bytes(seed.encode())
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words.split())
    dictionary.write_text("".join(f'"{word}"\n' for word in escaped))
    limits = [f"-max_total_time={seconds}", f"-timeout={_HANG_SECONDS}", f"-max_len={_MAX_BYTES}"]
    output = [f"-artifact_prefix={folder}/{name}-", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), f"-dict={dictionary}", *limits, *output], check)
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=f"any of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    parser.add_argument("--folder", type=Path, default=Path(".fuzz"), help="keeps the corpus and the finds")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {', '.join(sorted(unknown))}")
    if len(options.targets) == 1:
        fuzz(options.targets[0], options.seconds, options.folder)
    for name in options.targets:
        print(f"Fuzzing {name} for {options.seconds} s", flush=True)
        arguments = [name, f"--seconds={options.seconds}", f"--folder={options.folder}"]
        if status := subprocess.call([sys.executable, "-m", "tests.fuzz", *arguments]):
            sys.exit(status)


main()
