"""The queue of queues.cxl in SimPy 4. Prints the customers served and the seconds that took."""

import random
import sys
import time
from collections.abc import Generator

import simpy

Process = Generator[simpy.Event, None, None]


def serve_until(end: float) -> int:
    world = simpy.Environment()
    server = simpy.Resource(world)
    dice = random.Random(1)
    served = 0

    def customer() -> Process:
        nonlocal served
        with server.request() as turn:
            yield turn
            yield world.timeout(dice.expovariate(1.0))
        served += 1

    def door() -> Process:
        while True:
            yield world.timeout(dice.expovariate(0.8))
            world.process(customer())

    world.process(door())
    world.run(until=end)
    return served


if __name__ == "__main__":
    started = time.perf_counter()
    customers = serve_until(float(sys.argv[1]))
    print(customers, time.perf_counter() - started)
