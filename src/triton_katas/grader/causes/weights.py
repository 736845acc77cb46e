"""How much each clue counts in the order of the repairs. It never decides which one is reported.

The weights are a conditional logit, fitted so that the edit which undoes a mutant comes early among
that mutant's edits. The mutants had seeds 2, 4 and 5; `nox -s mutants` uses seed 0.
"""

from collections.abc import Mapping

HOPELESS = -3.5  # no search gets as far as an edit with a lower score
WEIGHTS: dict[str, float] = {
    "a common mistake": 2.5,  # set by hand: people make these far more often than mutants do
    "a float constant": -0.3,
    "a wrong value, and a float": 0.6,
    "a wrong value, and a mask": -0.2,
    "a wrong value, and a pointer": 0.4,
    "a wrong value, and an index": -0.1,
    "a wrong value, and neither": -0.7,
    "at the error": 3.7,
    "axis": 0.9,
    "beside the way": -3.6,
    "constant": 3.6,
    "constant to name": -0.3,
    "equal where it passed": 2.2,
    "feeding a launch": -0.3,
    "in a refusal": -4.5,
    "in another kernel": -1.9,
    "in the access": 2.8,
    "kin": 1.8,
    "kin, for a value": 1.6,
    "misfit": -1.1,
    "new is familiar": 2.9,
    "new is fresh": 2.3,
    "new is in the statement": 0.5,
    "new is never read": 3.8,
    "new is read often": 0.3,
    "new suits its neighbours": 2.6,
    "odds": 1.2,
    "old is an item twice": 4.1,
    "old is familiar": -2.8,
    "old is fresh": -1.6,
    "old is in it twice": -1.6,
    "old is read often": -0.7,
    "old is read only here": -5.4,
    "old suits its neighbours": -1.7,
    "on the host, for a value": -3.0,
    "on the host, for an address": -2.7,
    "on the host, for an error": -3.1,
    "on the way to a value": 1.2,
    "on the way to an address": 1.1,
    "on the way to an error": 0.7,
    "operator": 3.4,
    "operator on floats": 0.6,
    "other kind": -0.7,
    "other kind, and an error": 1.0,
    "other rank": 0.1,
    "passed on": 0.8,
    "ran only when it failed": 0.8,
    "rename": 3.7,
    "rename a target": -2.2,
    "repeated": -1.0,  # likewise
    "swap": 0.8,
    "swap in a launch": 4.7,
    "term": -5.4,
    "term after a name": 1.7,
    "term is a neighbour": 1.0,
    "term is fresh": 1.4,
    "term is never read": 4.3,
    "term is of the same kind": -0.4,
    "term is read often": -0.3,
    "term suits its neighbours": 1.9,
    "typing": 0.8,
    "unequal where it passed": 1.0,
}


def score(clues: Mapping[str, float]) -> float:
    """Return the logarithm of the odds of an edit with these clues."""
    return sum([WEIGHTS.get(name, 0) * value for name, value in clues.items()])
