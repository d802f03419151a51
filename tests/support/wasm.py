"""Small extism plugins, in WebAssembly's text format."""


def plugin(output, prelude="", *, imports="", fields=""):
    """Return a module whose `scale` runs `prelude` and answers `output`. `fields` go at the module's top level."""
    stores = "".join(
        f"(call $store (i64.add (local.get $at) (i64.const {index})) (i32.const {byte}))"
        for index, byte in enumerate(output)
    )
    return f"""(module
      (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
      (import "extism:host/env" "store_u8" (func $store (param i64 i32)))
      (import "extism:host/env" "output_set" (func $output (param i64 i64)))
      {imports}
      (memory (export "memory") 1)
      {fields}
      (func (export "scale") (result i32) (local $at i64)
        {prelude}
        (local.set $at (call $alloc (i64.const {len(output)})))
        {stores}
        (call $output (local.get $at) (i64.const {len(output)}))
        (i32.const 0)))""".encode()


def seven(prelude="", **parts):
    return plugin(b'{"response": {"scale": true, "replicas": 7}}', prelude, **parts)


def holding(mib):
    """Return a module that fills `mib` MiB in its first call, keeps them, and answers 7."""
    return seven(f"""(if (i32.eq (memory.size) (i32.const 1)) (then
        (drop (memory.grow (i32.const {mib * 16})))
        (memory.fill (i32.const 0) (i32.const 1) (i32.const {mib << 20}))))""")


SEVEN = seven()
SPIN = "(loop $spin (br $spin))"
# Waits an hour on the monotonic clock.
SLEEPER = seven(
    """(i32.store (i32.const 16) (i32.const 1))
       (i64.store (i32.const 24) (i64.const 3600000000000))
       (drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))""",
    imports='(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))',
)
