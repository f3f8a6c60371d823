"""The unit of all scores.

A *cost* is minus a log probability, counted in whole sixteenths of a nat. Integer sums do not depend on
their order, so a result does not depend on the batch, the replica or the vector path.
"""

COST_PER_NAT = 16
