"""A chain's likelihood over its sweeps, and the rule that says when it has levelled off."""

from dataclasses import dataclass, field

CHECK_EVERY = 25
_CHECKS_COMPARED = 2
_LEAST_RISE = 0.01
"""In nats a token, which is about 1% of perplexity."""


@dataclass
class Trace:
    alpha: float
    beta: float
    sweeps: list[int] = field(default_factory=list)
    log_likelihoods: list[float] = field(default_factory=list)
    level_at: int | None = None
    """The first check at which the chain was on a plateau."""

    def record(self, sweep: int, log_likelihood: float) -> None:
        """A plateau: the mean of the last two checks is under 0.01 above that of the two before."""
        self.sweeps.append(sweep)
        self.log_likelihoods.append(log_likelihood)
        n, values = _CHECKS_COMPARED, self.log_likelihoods
        is_check = sweep % CHECK_EVERY == 0 and len(values) >= 2 * n
        if (
            self.level_at is None
            and is_check
            and sum(values[-n:]) - sum(values[-2 * n : -n]) < n * _LEAST_RISE
        ):
            self.level_at = sweep
