"""Prints OpenSpiel's rounds of random play per second: `random_play.py GAME SECONDS`.

Each round runs in OpenSpiel's own C++ loop.
"""

import sys
import time

import pyspiel  # type: ignore[import-not-found]

HOLDEM: dict[str, str | int] = {
    "betting": "nolimit",
    "bettingAbstraction": "fullgame",
    "numPlayers": 6,
    "stack": "1000 1000 1000 1000 1000 1000",
    "blind": "5 10 0 0 0 0",
    "numRounds": 4,
    "firstPlayer": "3 1 1 1",
    "numSuits": 4,
    "numRanks": 13,
    "numHoleCards": 2,
    "numBoardCards": "0 3 1 1",
}
GAMES = {"blackjack": ("blackjack", {}), "holdem": ("universal_poker", HOLDEM)}


def measure_round_rate(name: str, seconds: float) -> float:
    game = pyspiel.load_game(*GAMES[name])
    bots = [pyspiel.make_uniform_random_bot(seat, seat) for seat in range(game.num_players())]
    rounds, started = 0, time.perf_counter()
    while time.perf_counter() - started < seconds:
        for seed in range(rounds, rounds + 1000):
            pyspiel.evaluate_bots(game.new_initial_state(), bots, seed)
        rounds += 1000
    return rounds / (time.perf_counter() - started)


if __name__ == "__main__":
    print(measure_round_rate(sys.argv[1], float(sys.argv[2])))
