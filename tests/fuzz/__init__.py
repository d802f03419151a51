"""Fuzzes the parsers that we wrote, with atheris. `make fuzz` runs it; CI does not.

Each target must give a result or a clear error. Beyond that, `targets` checks that:

- `yaml` reads the same values again once they are written out.
- `json` agrees with Python's `json` module.
- `cron` finds the same windows as a check of every minute, around changes of the clock.
- `csv` gives a trace with rising times, and values that are finite and not negative.

A run stops at the first input that fails or takes over 10 s, and saves it as `.fuzz/<target>-crash-<hash>` or
`.fuzz/<target>-timeout-<hash>`. Mend the parser, and add the input to its tests. The corpus stays in `.fuzz/` for the
next run.
"""
