"""Manifests as people write and save them."""

import codecs
import json
import os

import pytest
import yaml

from autoscaler import InputError, load_files, validate, what_if
from autoscaler.manifests.document import MAX_BYTES
from autoscaler.manifests.yaml_builder import plain_scalar
from tests.support.manifests import (
    AGONES_KIND,
    autoscaler,
    buffer,
    chain,
    counter,
    fleet,
    schedule,
    server,
    servers,
)

SCALER = """\
apiVersion: fleetscale.dev/v1
kind: FleetAutoscaler
metadata:
  name: scaler
spec:
  fleetName: game
  policy:
    type: Buffer
    buffer:
      bufferSize: 2
      maxReplicas: 10
"""
OBJECTS = [yaml.safe_load(SCALER), fleet(4, status={"replicas": 4}), *servers(3), server("busy", "Allocated")]
CLEAN = yaml.safe_dump_all(OBJECTS)
AS_LIST = {"apiVersion": "v1", "items": OBJECTS, "kind": "List"}
ANCHORED = SCALER.replace("  name: scaler", "  annotations: &limits {maxReplicas: 10, bufferSize: 9}\n  name: scaler")
SAVED_FORMS = {
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "boms of joined files": "\ufeff" + CLEAN.replace("---\n", "\ufeff---\n\ufeff"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "powershell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "empty documents": "---\n---\n# nothing\n---\n" + CLEAN + "---\n...\n---",
    "directive": "%YAML 1.1\n---\n" + CLEAN,
    "unrelated kinds": CLEAN
    + "---\napiVersion: v1\nkind: ConfigMap\ndata:\n  a: |\n    ---\n    {{ x }}\n---\nreplicas: 3\n",
    "another platform's kinds": CLEAN + "---\n{apiVersion: game.kruise.io/v1alpha1, kind: GameServer, status: 5}",
    "anchors": ANCHORED.replace("maxReplicas: 10\n", "<<: *limits\n") + "---\n" + yaml.safe_dump_all(OBJECTS[1:]),
    "nulls": CLEAN.replace("  fleetName: game\n", "  fleetName: game\n  sync:\n"),
    "explicit namespace": CLEAN.replace("\nmetadata:\n", "\nmetadata:\n  namespace: default\n"),
    "list": yaml.safe_dump(AS_LIST),
    "flow style": yaml.safe_dump(AS_LIST, default_flow_style=True),
    "json": json.dumps(AS_LIST, indent="\t"),
    "json from powershell": json.dumps(AS_LIST).encode("utf-16"),
    "json array": json.dumps(OBJECTS),
    "json lines": "\n".join(map(json.dumps, OBJECTS)),
    "json between separators": "\n---\n".join(map(json.dumps, OBJECTS)),
    "json with an emoji": json.dumps([*OBJECTS, {"kind": "ConfigMap", "data": {"a": "\U0001f3ae"}}]),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_same_result(write, form):
    report = what_if(load_files(write(SAVED_FORMS[form])))
    assert report == what_if(load_files(write(CLEAN)))
    assert (report.ok, report.decisions[0].desired_replicas, report.decisions[0].remove) == (True, 3, ["ready-n1-000"])


def errors_in(path):
    try:
        return [error for row in validate(load_files(path)).results for error in row.errors]
    except InputError as error:
        return error.problems


BUFFER = "spec.policy.buffer"


@pytest.mark.parametrize(
    ("old", "new", "line", "field", "says"),
    [
        ("bufferSize", "bufersize", 10, f"{BUFFER}.bufersize", "did you mean bufferSize?"),
        ("type: Buffer", "type: buffer", 8, "spec.policy.type", "did you mean Buffer?"),
        ("Size: 2", 'Size: "5"', 10, f"{BUFFER}.bufferSize", 'not quoted (5, not "5")'),
        ("Replicas: 10", 'Replicas: "10"', 11, f"{BUFFER}.maxReplicas", "remove the quotes"),
        ("Replicas: 10", "Replicas: yes", 11, f"{BUFFER}.maxReplicas", "must be a whole number, not true"),
        ("Size: 2", "Size: 2.5", 10, f"{BUFFER}.bufferSize", "a whole number or a percentage"),
        ("Size: 2", "Size: 20", 11, f"{BUFFER}.maxReplicas", "must be at least bufferSize"),
        ("      maxReplicas: 10\n", "", 9, f"{BUFFER}.maxReplicas", "is required"),
        ("Size: 2\n", "Size: 2\n      bufferSize: 3\n", 11, f"{BUFFER}.bufferSize", "duplicate key"),
        ("10\n", "10\n    minBuffer: 1\n", 12, "spec.policy.minBuffer", "belongs inside buffer"),
        ("10\n", "10\n    sync: {}\n", 12, "spec.policy.sync", "belongs beside policy"),
        ("fleetName: game", "fleetName: 123", 6, "spec.fleetName", "put it in quotes"),
        ("fleetName: game", "fleetName: My_Game", 6, "spec.fleetName", "not a valid name"),
        ("Size: 2", "Size: {{ .Values.size }}", 10, "", "unrendered Helm template"),
        ("Size: 2", 'Size: "{{ .Values.size }}"', 10, f"{BUFFER}.bufferSize", "unrendered Helm template"),
        ("game", '"{{ .Release.Name }}"', 6, "spec.fleetName", "unrendered Helm template"),
        ("apiVersion", "{{- if .Values.on }}\napiVersion", 1, "", "unrendered Helm template"),
        ("fleetscale.dev/v1", "stable.agones.dev/v1alpha1", 1, "apiVersion", "is retired; use fleetscale.dev/v1"),
        ("fleetscale.dev/v1", "agones.dev/v1", 1, "apiVersion", "or autoscaling.agones.dev/v1"),
        ("kind: FleetAutoscaler", "kind: FleetAutoScaler", 2, "kind", "must be FleetAutoscaler"),
        ("  fleetName", "\tfleetName", 6, "", "indented with a tab"),
        ("  fleetName", "\xa0 fleetName", 6, "", "non-breaking space"),
        ("fleetName: ", "fleetName:\xa0", 6, "", "non-breaking space"),
        ("apiVersion", "```yaml\napiVersion", 1, "", "Markdown code fence"),
        ("kind: FleetAutoscaler", "kind: Scaler", 2, "kind", "must be FleetAutoscaler"),
        ("Size: 2", "Size: *size", 10, "", "*size has no complete anchor"),
        ("Size: 2", "Size: \x00", 10, "", "not valid YAML"),
        ("type: Buffer", "type: Buffer: x", 8, "", "not valid YAML"),
    ],
)
def test_an_error_names_the_file_the_line_the_field_and_the_cause(write, old, new, line, field, says):
    path = write("# first\n---\n" + SCALER.replace(old, new))
    (error,) = errors_in(path)
    assert (error.file, error.line, error.field) == (path, line + 2, field)
    assert says in error.message


def test_json_errors_have_lines_too(write):
    text = json.dumps(
        {"kind": "List", "items": [*servers(2), autoscaler(buffer(-1)) | {"status": "\U0001f3ae"}]}, indent=2
    )
    text = text.replace('"type": "Buffer",', '"type": "Buffer", "type": "Buffer",')
    duplicate, too_small = errors_in(write(text, "dump.json"))
    assert "duplicate key" in duplicate.message
    assert '"type"' in text.splitlines()[duplicate.line - 1]
    assert '"bufferSize"' in text.splitlines()[too_small.line - 1]


def test_a_server_that_cannot_be_read_is_an_error_at_its_field(write):
    odd = server("odd", capacity=10)
    odd["status"]["counters"]["players"]["count"] = -1
    for text in (json.dumps([odd], indent=1), yaml.safe_dump(odd)):
        (error,) = errors_in(write(text))
        assert error.field.startswith("status.counters")
        assert "counters" in text.splitlines()[error.line - 1]


def test_two_objects_with_no_separator_are_named_as_that(write):
    for second in (SCALER, "apiVersion: v1\nkind: ConfigMap\n"):
        assert any("put a line with --- between them" in error.message for error in errors_in(write(SCALER + second)))


def test_a_second_list_does_not_silently_hide_the_first(write):
    for text in (yaml.safe_dump(AS_LIST) * 2, json.dumps(AS_LIST)[:-1] + ', "items": []}'):
        assert any('duplicate key "items"' in error.message for error in errors_in(write(text)))


def test_one_broken_document_does_not_hide_the_others(write):
    report = what_if(load_files(write("kind: [\n---\n" + CLEAN + "---\njust text\n")))
    assert [row.desired_replicas for row in report.decisions] == [3]
    assert len(report.errors) == 2


def laughs():
    return "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))


def deep_aliases():
    return "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (laughs(), "aliases expand to more than the limit of 2,000,000"),
        (deep_aliases(), "deeper than the limit of 100"),
        ("a: &a [*a]", "no complete anchor"),
        ("a: " + "[" * 100_000, "deeper than the limit of 100"),
        ('{"a":' * 100_000 + "1" + "}" * 100_000, "deeper than the limit of 100"),
        ('{"a":' * 200 + "1" + "}" * 200, "deeper than the limit of 100"),
        (json.dumps(AS_LIST, indent=2)[:-200], "cut short"),
        ("# caf\xe9\n".encode("cp1252") + SCALER.encode(), "save it as UTF-8"),
        (b"\x89PNG\r\n\x1a\n\x00", "not UTF-8 or UTF-16 text"),
        ("", "the input is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_input_that_cannot_be_read_at_all_is_refused(write, content, says):
    with pytest.raises(InputError, match=says):
        load_files(write(content))


def test_a_file_beyond_the_size_limit_is_refused_unread(write):
    os.truncate(path := write(""), MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 1,024 MiB"):
        load_files(path)


def test_a_folder_is_read_with_its_subfolders_but_not_hidden_ones(write, tmp_path):
    write(SCALER, "a.yml")
    write(json.dumps(OBJECTS[1:]), "more/b.JSON")
    write("[", ".git/c.yaml")
    write("[", "README.md")
    report = what_if(load_files(tmp_path))
    assert (report.ok, report.decisions[0].desired_replicas) == (True, 3)


@pytest.mark.parametrize(
    ("text", "value"),
    [("no", False), ("010", 8), ("0x1F", 31), ("1_000", 1000), ("5.0", 5), ("1e3", 1000), ("-.5", -0.5), ("~", None)]
    + [(text, text) for text in ("1:30", "2026-01-01", "20%", "1.2.3", "-", "nO", "1e999")],
)
def test_plain_values_are_typed_as_kubectl_types_them(text, value):
    assert (plain_scalar(text), type(plain_scalar(text))) == (value, type(value))


def warnings_in(path):
    (row,) = validate(load_files(path)).results
    assert row.valid
    return row.warnings


@pytest.mark.parametrize(
    ("objects", "says"),
    [
        ([autoscaler(buffer(2)), fleet(3)], "spec.replicas: each apply of this Fleet resets"),
        ([autoscaler(counter(0) | buffer(2))], "spec.policy.counter: this block is unused"),
        ([autoscaler(buffer(2, minBuffer=3))], "minBuffer: has no effect"),
        ([autoscaler(buffer(2), api_version=AGONES_KIND, maxReplicas=3)], "spec.maxReplicas: Agones does not have"),
        ([autoscaler(buffer(2)), fleet(namespace="prod")], "there is one in namespace prod"),
        ([autoscaler(buffer(2)), fleet(name="games")], "did you mean games?"),
        ([autoscaler(buffer(2)), fleet(priorites=[])], "did you mean priorities?"),
        ([autoscaler(chain(a=buffer(1), b=buffer(2)))], "spec.policy.chain[1]: this entry can never be reached"),
        ([autoscaler(schedule(buffer(1), "0 0 30 2 *", "1h"))], "never comes"),
        ([autoscaler(schedule(buffer(1), "0 9 * * *"))], "no effect without a duration"),
        ([autoscaler(schedule(buffer(1), "@every 1h", "2h"))], "@every has no start"),
        ([autoscaler(counter(2)), fleet()], 'has no counter "players"'),
    ],
)
def test_likely_mistakes_are_warnings(write, objects, says):
    (warning,) = warnings_in(write(objects))
    assert says in warning
    assert "input.yaml:" in warning


def test_replicas_in_a_dump_or_under_advice_is_no_mistake(write):
    assert warnings_in(write([autoscaler(buffer(2)), fleet(3, status={})])) == []
    assert warnings_in(write([autoscaler(buffer(2), mode="Advise"), fleet(3)])) == []
