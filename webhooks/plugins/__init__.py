"""Gives Wasm plugins processes to run in, within limits on time and memory.

extism's own limits miss start-up code, sleeps, tables and the compiler. So each plugin has a child process (`process`,
which runs `worker`), whose memory the kernel limits and which can be killed. `pool` keeps the sum of all plugins within
a total. `webhooks.plugins.plugin` uses both to take a plugin from its address to an answer.
"""
