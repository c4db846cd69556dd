"""Medians over distinct inputs, and the choice of a peer's fastest setting."""

from collections.abc import Callable, Iterable, Sequence
from statistics import median
from time import perf_counter
from typing import NamedTuple

ROUNDS = 3  # for work that has only one input, such as a batch or a load
LONG_SECONDS = 1  # work that takes longer is steady enough to be timed once
TRIAL_INPUTS = 3
NEAR_THE_LEAD = 1.4  # a few queries can misrank peers that prune


class Timed(NamedTuple):
    seconds: float  # the median
    answers: list
    slowest: float


class Peer(NamedTuple):
    """One setting of one rival, ready to be called on an input.

    `scale` is how many times more work the whole job is than what `call` does. Where the work
    for an item does not depend on the others, `trial` may be the same peer on a part.
    """

    name: str
    call: Callable
    scale: float = 1.0
    trial: "Peer | None" = None


def timed(call: Callable, inputs: Sequence, benchmark=None) -> Timed:
    """Time one call for each input, as pytest-benchmark's rounds if `benchmark` is given."""
    seconds, answers = [], []

    def next_round() -> None:
        argument = inputs[len(answers)]
        start = perf_counter()
        answer = call(argument)
        seconds.append(perf_counter() - start)
        answers.append(answer)

    if benchmark is not None:
        benchmark.pedantic(next_round, rounds=len(inputs))
    while len(answers) < len(inputs):
        next_round()
    return Timed(median(seconds), answers, max(seconds))


def timed_warm(call: Callable, inputs: Sequence, benchmark=None, *, warm_up=None) -> Timed:
    """Time `inputs` after calls that load kernels and build caches.

    Queries need others as `warm_up`, since one that was asked before finds its candidates in
    the processor's caches. A job such as reading a file warms up on its own input.
    """
    if warm_up is None:
        warm_up = _distinct(inputs)
        if timed(call, warm_up).seconds > LONG_SECONDS:
            inputs = warm_up
    else:
        timed(call, warm_up)
    return timed(call, inputs, benchmark)


def timed_fastest(peers: Iterable[Peer], inputs: Sequence) -> tuple[Peer, Timed]:
    """Try every peer on a few inputs, then time those near the lead on all of them."""
    peers = list(peers)
    if len(peers) > 1:
        few = _distinct(inputs[:TRIAL_INPUTS])
        trials = [_timed_peer(peer.trial or peer, few).seconds for peer in peers]
        cut_off = NEAR_THE_LEAD * min(trials)
        peers = [peer for peer, seconds in zip(peers, trials, strict=True) if seconds <= cut_off]
    finals = [(peer, _timed_peer(peer, inputs)) for peer in peers]
    return min(finals, key=lambda final: final[1].seconds)


def _timed_peer(peer: Peer, inputs: Sequence) -> Timed:
    peer.call(inputs[-1])  # one call warms a peer, whose data is already in memory
    seconds, answers, slowest = timed(peer.call, inputs)
    return Timed(seconds * peer.scale, answers, slowest * peer.scale)


def _distinct(inputs: Sequence) -> list:
    return list({id(argument): argument for argument in list(inputs)}.values())
