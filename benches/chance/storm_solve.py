"""Builds a PRISM file that csmv has written, and checks its first property with the sound methods of stormpy 2.

Prints the states, the value, and the seconds for building and checking.
"""

import sys
import time
from pathlib import Path

import stormpy


def main(path: str) -> None:
    comment: str = next(line for line in Path(path).read_text().splitlines() if line.startswith("// "))
    started: float = time.perf_counter()
    program = stormpy.parse_prism_program(path)
    properties = stormpy.parse_properties(comment.removeprefix("// "), program)
    model = stormpy.build_model(program, properties)
    environment = stormpy.Environment()
    environment.solver().force_soundness = True
    result = stormpy.model_checking(model, properties[0], only_initial_states=True, environment=environment)
    print(model.nr_states, repr(result.get_value(model.initial_states[0])), time.perf_counter() - started)


main(sys.argv[1])
