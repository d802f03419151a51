import io
import sys

from autoscaler.cli.output.simulation_tables import show_simulation
from autoscaler.simulation.results import Run, Saving, Series, SimulationReport
from crds.parsing.problems import Problem

COUNT = 720


def run(name, missed_at=None, **fields):
    missed = [(missed_at or {}).get(index, 0) for index in range(COUNT)]
    series = None if "error" in fields else Series([120.0] * COUNT, [0.0] * COUNT, missed)
    return Run("fleetscale.dev/v1", "FleetAutoscaler", "default", name, missed=sum(missed), series=series, **fields)


def report(*runs, **fields):
    return SimulationReport(list(runs), times=[60.0 * n for n in range(COUNT)], demand=[100.0] * COUNT, **fields)


def shown(capsys, report):
    show_simulation(report)
    return capsys.readouterr().out.splitlines()


def test_the_table_compares_runs_within_100_columns(capsys):
    figures = {"requests": 200_000, "idle_server_hours": 2.5, "server_hours": 14_400, "node_hours": 900}
    bill = {"floor_node_hours": 750, "cost": 310.5, "cost_per_month": 3148.1, "saving": Saving(-0.05, -9, -150)}
    runs = report(run("buffer-20", {3: 50}, policy="Buffer", created=7, **figures, **bill), baseline="today")
    lines = shown(capsys, runs)
    assert [" ".join(each.split()) for each in lines[:5]] == [
        "NAME POLICY SUCCESS NODE-H FLOOR OVER A MONTH SAVES vs today",
        "buffer-20 Buffer 99.97% 900 750 20.0% 3,148 -150 (-5.0%)",
        "",
        "NAME POLICY REQUESTS MISSED IDLE-H SERVER-H CREATED REMOVED COST",
        "buffer-20 Buffer 200,000 50 2.5 14,400 7 0 310.50",
    ]
    assert max(map(len, lines)) <= 100


def test_there_is_no_cost_without_a_price(capsys):
    assert [line for line in shown(capsys, report(run("a"))) if "COST" in line or "MONTH" in line] == []


def test_one_miss_shows_beside_a_flood(capsys):
    lines = shown(capsys, report(run("a", {0: 50_000, 1: 50_000, COUNT - 1: 1}), run("b")))
    assert [line.split(maxsplit=2)[1:] for line in lines if line.startswith("  missed")] == [
        ["█" + "·" * 58 + "▁", "0 to 100,000 each, 100,001 in all"],
        ["·" * 60, "0 to 0 each, 0 in all"],
    ]
    assert sum(line.startswith("  demand") for line in lines) == 1


def test_failed_runs_have_errors_and_no_chart(capsys):
    show_simulation(report(run("a", error="no such fleet", warnings=["odd"]), notes=["Hi."], errors=[Problem("bad")]))
    out, err = capsys.readouterr()
    assert out.splitlines()[2:] == ["", "  Note     Hi.", "  Warning  a: odd", "  Error    a: no such fleet"]
    assert err == "error: bad\n"


def test_a_name_cannot_move_the_cursor_or_forge_a_line(capsys):
    lines = shown(capsys, report(run("a\x1b[2J\nforged", warnings=["\r"])))
    assert all(line.isprintable() and not line.startswith("forged") for line in lines)


def test_an_empty_report_says_so(capsys):
    assert shown(capsys, SimulationReport([])) == ["Nothing was simulated."]


def test_output_without_block_characters_gets_ascii(monkeypatch):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, encoding="cp1252"))
    show_simulation(report(run("a", {0: 1})))
    assert b"missed   @___" in written.getvalue()
