"""Small extism plugins, in WebAssembly's text format."""


def plugin(output, prelude=""):
    stores = "".join(
        f"(call $store (i64.add (local.get $at) (i64.const {index})) (i32.const {byte}))"
        for index, byte in enumerate(output)
    )
    return f"""(module
      (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
      (import "extism:host/env" "store_u8" (func $store (param i64 i32)))
      (import "extism:host/env" "output_set" (func $output (param i64 i64)))
      (memory 1)
      (func (export "scale") (result i32) (local $at i64)
        {prelude}
        (local.set $at (call $alloc (i64.const {len(output)})))
        {stores}
        (call $output (local.get $at) (i64.const {len(output)}))
        (i32.const 0)))""".encode()


SEVEN = plugin(b'{"response": {"scale": true, "replicas": 7}}')
