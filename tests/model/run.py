"""Run many random histories, and go on past those that fail.

python -m tests.model.run 1000 6000 > results.jsonl    # a line for each seed
python -m tests.model.run 1234                         # tell the story of one
"""

import argparse
import json
import sys
import time
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.model.histories.history import History
from tests.model.histories.steps import run

STEPS = 5


def result_of(seed, steps, begin=History):
    with TemporaryDirectory() as folder:
        history, failure, start = begin(seed, Path(folder)), None, time.process_time()
        try:
            run(history, steps)
            history.note("the end")
        except Exception as error:
            is_ours = isinstance(error, AssertionError)
            failure = str(error) if is_ours else traceback.format_exc()
    return {
        "seed": seed,
        "failure": failure,
        "seconds": round(time.process_time() - start, 2),
        "features": sorted(history.features),
        "story": history.story if failure else [],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int, nargs="?", help="the seed after the last")
    parser.add_argument("--steps", type=int, default=STEPS)
    given, failures = parser.parse_args(), 0
    for seed in range(given.first, given.end or given.first + 1):
        result = result_of(seed, given.steps)
        failures += bool(result["failure"])
        told = "\n".join([*result["story"], result["failure"] or "The star agrees with the model."])
        print(json.dumps(result) if given.end else told, flush=True)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
