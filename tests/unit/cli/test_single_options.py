"""An option that takes one value is refused if it is given twice, by every command."""

import pytest
from typer.main import get_command

from autoscaler.cli.app import make_app


def commands(command, words=()):
    inner = getattr(command, "commands", None)
    if inner is None:
        yield words, command
    for name, subcommand in (inner or {}).items():
        yield from commands(subcommand, (*words, name))


COMMANDS = dict(commands(get_command(make_app())))


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_each_option_with_one_value_is_refused_the_second_time(words):
    command = COMMANDS[words]
    options = [option for option in command.params if option.param_type_name == "option" and not option.multiple]

    for option in options:
        first, last = option.opts[0], option.opts[-1]
        twice = [first, *option.secondary_opts[:1]] if option.is_flag else [first, "1", last, "2"]
        if len(twice) > 1:
            with pytest.raises(Exception, match=f"{first}.* is given 2 times"):
                command.make_context(words[-1], twice)


def test_the_refusal_is_an_error_of_usage(cli):
    result = cli("why", "game", "--controller=games/a", "--controller", "games/b")

    assert result.exit_code == 2
    assert "--controller is given 2 times, and takes one value" in result.stderr


def test_repeatable_options_and_values_that_look_like_options_pass(cli):
    files = "-f", "examples/counter.yaml", "-f", "examples/list.yaml"

    assert cli("what-if", *files, "--call", "--call").exit_code == 0
    assert "is given" not in cli("what-if", *files, "--context", "--context").stderr
