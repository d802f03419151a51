"""`what-if --at` says that it moves only the clock."""

from tests.support.manifests import AGONES_KIND, SET_REF, autoscaler, buffer, fleet, game_set

PAST, FUTURE = "2020-01-01T17:00:00Z", "2999-01-01T17:00:00Z"


def notes(result, rows="decisions"):
    return [[each for each in row["warnings"] if each.startswith("Only the clock")] for row in result.json[rows]]


def test_a_past_time_points_to_the_record(cli, write):
    path = write([autoscaler(buffer(2), namespace="games"), fleet(2, namespace="games")])
    ((note,),) = notes(cli("what-if", "-f", path, "--at", "2020-01-01T18:00:00+01:00", "-o", "json"))
    assert "servers and settings in the input" in note
    assert f"`fleetscale why scaler --at {PAST} -n games`" in note
    assert note in cli("what-if", "-f", path, "--at", PAST).stdout
    assert notes(cli("what-if", "-f", path, "-o", "json")) == [[]]


def test_there_is_no_record_of_the_future_or_of_an_agones_autoscaler(cli, write):
    for scaler, at in ((autoscaler(buffer(2)), FUTURE), (autoscaler(buffer(2), api_version=AGONES_KIND), PAST)):
        ((note,),) = notes(cli("what-if", "-f", write([scaler, fleet(2)]), "--at", at, "-o", "json"))
        assert note.endswith("not those of that time.")


def test_a_set_gets_the_note_unless_its_autoscaler_has_it(cli, write):
    path = write([autoscaler(buffer(2), scaleTargetRef=SET_REF), game_set(2), game_set(2, "alone")])
    assert [len(each) for each in notes(cli("what-if", "-f", path, "--at", PAST, "-o", "json"), "sets")] == [0, 1]
