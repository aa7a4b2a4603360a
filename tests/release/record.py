"""Records the answers of the first release, and the pickles that it makes.

Build commit e9d3983 in a folder RELEASE, and run this from the repository's root:

    PYTHONPATH=RELEASE/python:tests python -m release.record

A pickle that is already there is kept.
"""

import json
import pickle
import sys
import time
import warnings
from pathlib import Path

import glim_rs
from release import pickled
from release.answers import FOLDER, plain
from release.cases import CASES


def case_answer(name):
    return CASES[name][0]()


def pickle_answer(name):
    with pickled.sandbox():
        if not pickled.path_of(name).exists():
            pickled.path_of(name).write_bytes(pickle.dumps(pickled.make(name), protocol=4))
        return pickled.observe(name, pickled.unpickled(name))


def section(answer, names):
    """One line a case, so that a diff shows which ones changed."""
    lines = []
    for name in names:
        started = time.process_time()
        text = json.dumps(plain(answer(name)), separators=(",", ":"), allow_nan=False)
        lines.append(f'"{name}":{text}')
        print(f"{time.process_time() - started:6.2f} s  {len(text):6} bytes  {name}")
    return "{\n" + ",\n".join(lines) + "\n}"


def main():
    if Path(glim_rs.__file__).resolve().is_relative_to(FOLDER.resolve().parents[1] / "python"):
        sys.exit("This is the checkout's own glim_rs. Put the release first on PYTHONPATH.")
    warnings.simplefilter("ignore", glim_rs.GlimWarning)
    cases = section(case_answer, CASES)
    pickles = section(pickle_answer, pickled.ESTIMATORS + pickled.OTHERS)
    (FOLDER / "answers.json").write_text(f'{{"cases":{cases},\n"pickles":{pickles}}}\n')


if __name__ == "__main__":
    main()
