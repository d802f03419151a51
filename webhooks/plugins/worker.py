"""Compiles one module in a plugin's process, and calls it for each question on standard input.

It is run as a script and imports nothing of ours, which keeps the process small. It writes an empty reply when it is
ready, another when the module is compiled, and then one for each question.
"""

import ctypes
import json
import os
import signal
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

# The first byte of each reply.
OK = b"+"
FAILED = b"-"
_PR_SET_PDEATHSIG = 1
_PAGE_BYTES = 2**16


def write_frame(stream: IO[bytes], data: bytes) -> None:
    stream.write(len(data).to_bytes(4))
    stream.write(data)
    stream.flush()


def read_frame(stream: IO[bytes]) -> bytes:
    """Return the next message. Raises EOFError if the other process has gone."""
    header = stream.read(4)
    if len(header) < 4:
        raise EOFError
    size = int.from_bytes(header)
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data


def _read_requests(requests: SimpleQueue[bytes]) -> None:
    """Queue what the parent sends, and end the process when the pipe closes, even in the middle of a call."""
    try:
        while True:
            requests.put(read_frame(sys.stdin.buffer))
    finally:
        os._exit(1)


def _confine(max_bytes: int) -> None:
    """Have Linux limit this process's memory, and kill it with its parent, which a paused process can't do itself."""
    if sys.platform == "linux":
        import resource

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # This counts writable memory only. RLIMIT_AS would count the gigabytes of addresses that wasmtime reserves.
        resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))


def _trim_after_compiling(max_bytes: int) -> None:
    """Give the compiler's memory back, and lower the limit by the compiled module, which is read-only."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).malloc_trim(0)
        with open("/proc/self/maps") as maps:
            spans = [row[0].split("-") for row in map(str.split, maps) if len(row) == 5 and row[1].startswith("r-")]
        compiled = sum(int(end, 16) - int(start, 16) for start, end in spans)
        # It counts twice, since wasmtime copies the module's data into a file in memory.
        _confine(max(max_bytes - 2 * compiled, 1))


def _serve(requests: SimpleQueue[bytes], limits: dict[str, int]) -> None:
    from extism import extism  # The package itself does not export CompiledPlugin.

    def reply(data: bytes) -> None:
        write_frame(sys.stdout.buffer, data)

    def failure(error: Exception) -> bytes:
        # Below its first line, a compile error quotes what was fetched.
        return FAILED + str(error)[:1000].partition("\n")[0].encode()

    reply(OK)
    settings = json.loads(requests.get())
    manifest = {"config": settings["config"], "memory": {"max_pages": limits["linear"] // _PAGE_BYTES}}
    try:
        compiled = extism.CompiledPlugin(manifest | {"wasm": [{"data": requests.get()}]}, wasi=True, functions=[])
    except extism.Error as error:
        return reply(failure(error))
    _trim_after_compiling(limits["process"])
    reply(OK)

    instance: Any = None
    while True:
        question = requests.get()
        try:
            instance = instance or extism.Plugin(compiled)
            # One byte too many tells the parent that the answer is too long.
            reply(OK + instance.call(settings["function"], question, parse=lambda out: out[: limits["reply"] + 1]))
        except extism.Error as error:
            instance = None  # After a trap its memory can't be trusted.
            reply(failure(error))


def main() -> None:
    """Take the limits as JSON in the first argument, and the parent's import path in the others."""
    limits = json.loads(sys.argv[1])
    sys.path[:] = sys.argv[2:]
    _confine(limits["process"])
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.stack_size(2**18)  # The default of 8 MiB would count against the limit.
    threading.Thread(target=_read_requests, args=[requests], daemon=True).start()
    try:
        _serve(requests, limits)
    except MemoryError:
        os.abort()  # As extism does, so that the parent sees one sign for both.


if __name__ == "__main__":
    main()
