"""The manual's commands and examples run as written, and print what it says they print."""

import doctest
import importlib
import re
import runpy
import shlex
import shutil
import string
from pathlib import Path

import polars as pl
import pytest
import typer

import glim_rs
from glim_rs import datasets, read_game
from glim_rs.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REAL_DATA = [name for name in datasets.names() if name != "loans"]
ONLY_PARSED = {
    r"data fetch": "it needs the network",
    r"--scheduler": "it needs a cluster; tests/shards starts its own",
    r"--model (?!.*--dry-run)|LanguageModel\(": "it needs a language model; see tests/llm",
    r"^reproduce": "it takes minutes; tests/experiments runs --quick",
    r"^bench": "it takes minutes; tests/bench runs it on a few rows",
}
NUMBER = r"\d[\d,]*(?:\.\d+)?"

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")


@pytest.fixture
def user_files(tmp_path, monkeypatch):
    """The files that the pages take a reader to have, in the current folder."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "data", "data")
    shutil.copytree(ROOT / "data" / "samples", ".", dirs_exist_ok=True)
    table = pl.read_csv("loans.csv")
    table.write_parquet("loans/part-0.parquet", mkdir=True)
    # A reader's process is new, while this one may have outgrown a page's --memory.
    monkeypatch.setattr("glim_rs.shards.budget._resident", lambda peak: 0)


def commands_in(script, variables):
    """The arguments of each `glim-rs` command, and the file that `>` sends its output to."""
    script = script.replace("\\\n", "").replace("make demo", "glim-rs run")
    for name, value in re.findall(r'^(\w+)=("[^"]*"|\S+)', script, re.M):
        variables[name] = value.strip('"')
    for line in re.findall(r"^glim-rs (.*)", script, re.M):
        words = shlex.split(string.Template(line).substitute(variables), comments=True)
        yield (words[:-2], words[-1]) if ">" in words else (words, None)


def parse(arguments):
    """Raises unless the real command line would take these."""
    command = typer.main.get_command(app)
    while arguments and arguments[0] in getattr(command, "commands", {}):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    assert not (arguments and hasattr(command, "commands")), f"no such command: {arguments}"
    command.make_context("glim-rs", [*arguments])


def is_only_parsed(text):
    return any(re.search(pattern, text) for pattern in ONLY_PARSED)


def assert_quoted(quote, printed):
    """The same words, and nearly the same figures, as the libraries' versions move them."""
    untimed = (re.sub(r" (time|[\d.]+s)$", "", text, flags=re.M) for text in (quote, printed))
    quote, printed = (" ".join(text.split()) for text in untimed)
    found = re.search(f"({NUMBER})".join(map(re.escape, re.split(NUMBER, quote))), printed)
    assert found, f"{quote}\nis not in\n{printed}"
    for quoted, real in zip(re.findall(NUMBER, quote), found.groups(), strict=True):
        quoted, real = (float(text.replace(",", "")) for text in (quoted, real))
        assert real == pytest.approx(quoted, rel=0.03, abs=2 if quoted > 1 else 0.05), found[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_as_written(page, user_files, cli, capsys, real_data, request):
    """Blocks run in order, in one folder. A text block quotes the last command's output."""
    scope, variables, printed, needed = {}, {}, "", []
    if page.name not in ("tutorial.md", "fraud.md"):
        # Only the tutorials quote what a scorecard achieves.
        request.getfixturevalue("few_steps")
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        if kind == "python" and is_only_parsed(block):
            compile(block, page.name, "exec")
            exec("\n".join(re.findall(r"^from .*", block, re.M)), {})
        elif kind == "python":
            exec(block, scope)
            printed = capsys.readouterr().out
            for promised in re.findall(r"^print\(.*\)  # (.*)$", block, re.M):
                assert promised in printed
        elif kind == "toml":
            Path("game.toml").write_text(block, "utf-8")
            assert read_game("game.toml").features
        elif kind == "text":
            for quote in block.split("\n\n"):
                assert_quoted(quote, printed)
        elif kind == "sh":
            for arguments, target in commands_in(block, variables):
                parse(arguments)
                if is_only_parsed(" ".join(arguments)):
                    continue
                if {*arguments} & {*REAL_DATA}:
                    needed.append(arguments)
                    continue
                status, printed, errors = cli(*arguments)
                assert status == 0, errors
                if target:
                    Path(target).write_text(printed, "utf-8")
    # These come last, so that a page's other blocks run even without the data.
    for arguments in needed:
        real_data(next(word for word in arguments if word in REAL_DATA))
        status, _, errors = cli(*arguments)
        assert status == 0, errors


def test_every_public_name_has_an_example_that_runs(user_files):
    scope, runner = {}, doctest.DocTestRunner()
    exec(re.search("```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text(), re.S)[1], scope)
    others = (importlib.import_module(f"glim_rs.{m}") for m in {*dir(glim_rs)} - {*glim_rs.__all__})
    public = {getattr(module, name) for module in (glim_rs, *others) for name in module.__all__}
    for own in filter(callable, public):
        test = doctest.DocTestParser().get_doctest(own.__doc__, scope, own.__name__, None, 0)
        assert test.examples, own.__name__
        runner.run(test)
    assert runner.failures == 0


def test_the_samples_are_what_their_script_writes(tmp_path):
    samples = ROOT / "data" / "samples"
    runpy.run_path(str(samples / "generate.py"))["generate"](tmp_path)
    for name in ("loans.csv", "test.csv", "new.csv", "payments.csv"):
        assert (tmp_path / name).read_text() == (samples / name).read_text()


@pytest.mark.parametrize(
    ("name", "loser", "winner"),
    [
        ("harden_lightgbm", "naive", "hardened"),
        ("own_behavior", "nobody", "rumor"),
        ("compare_solvers", "naive", "attention"),
    ],
)
@pytest.mark.usefixtures("few_steps")
def test_an_example_shows_what_it_is_meant_to(name, loser, winner, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    after = dict(re.findall(r"^(\w+) .*?([\d.]+)%(?: after)?$", capsys.readouterr().out, re.M))
    assert float(after[winner]) > float(after[loser]) + 3
