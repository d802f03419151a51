"""Only the server writer changes servers: no other module both sends writes and knows the path of a server."""

import ast
import re

from tests.support.shared import ROOT

WRITE = re.compile(r".*client\.(create|patch|delete)|patch_version|patch_generation|delete_version")
SERVER_PATH = re.compile(r"PODS|GAMESERVERS|.*(kind|servers|_SERVERS|_PODS|servers_of\(.*\))\.resource")
# These name pods, and write something else.
EXCEPTIONS = {
    "controllers/pods/budgets.py": "lists pods, to see whether the budgets are still needed",
    "controllers/pool/placeholders.py": "writes a pool's placeholder pods, which are no servers",
}


def may_write_servers(source):
    nodes = list(ast.walk(ast.parse(source)))
    mentioned = [ast.unparse(node) for node in nodes if isinstance(node, ast.Name | ast.Attribute)]
    return any(map(WRITE.fullmatch, mentioned)) and any(map(SERVER_PATH.fullmatch, mentioned))


def test_nothing_else_writes_servers():
    package = ROOT / "autoscaler"
    # The sandbox plays Agones and the players.
    paths = [path for path in package.rglob("*.py") if not path.is_relative_to(package / "sandbox")]
    writers = {str(path.relative_to(package)) for path in paths if may_write_servers(path.read_text())}
    assert writers == {"state/server_writer.py", *EXCEPTIONS}


def test_a_second_writer_would_be_found():
    assert may_write_servers("delete_version(self._client, PODS.path(namespace, name), version)")
    assert may_write_servers("path = platform_of(target).servers.resource.path(*key); self._client.patch(path, {})")
    assert may_write_servers("partial(patch_version, client, servers_of(target).resource.path(*key))")
