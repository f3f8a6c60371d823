"""Times the scoring of BTBN(2) mixtures beside a plain loop and beside diagonal Gaussians.

python -m tests.bench.scoring
NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES= python -m tests.bench.scoring   # the AVX2 path
"""

import os
import time

for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # these would hold the Gaussians back
    os.environ.pop(name, None)
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np  # noqa: E402

from thinvoice_server.acoustics import btbn_kernels, lanes  # noqa: E402
from thinvoice_server.acoustics.btbn import BtbnMixtures  # noqa: E402
from thinvoice_server.acoustics.quantiser import Quantiser  # noqa: E402

COMPONENTS, PER_STATE, VARIABLES, FRAMES = 16_384, 8, 39, 512


def nanoseconds(work, repeats=7):
    """For a component and frame, at best."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return 1e9 * min(times) / COMPONENTS / FRAMES


def main():
    random = np.random.default_rng(0)
    x = random.integers(-999, 999, (FRAMES, VARIABLES)).astype(np.int16)
    arrays = (
        random.integers(0, VARIABLES, (COMPONENTS, VARIABLES, 2)).astype(np.uint8),
        random.integers(0, 80, (COMPONENTS, VARIABLES, 64)).astype(np.uint8),
        random.integers(0, 50, COMPONENTS).astype(np.int16),
        np.arange(0, COMPONENTS + 1, PER_STATE, dtype=np.int32),
    )
    mixtures = BtbnMixtures(Quantiser.fit(x, 4), *arrays)
    states = np.arange(COMPONENTS // PER_STATE, dtype=np.int32)
    moments = random.random((FRAMES, 2 * VARIABLES + 1), np.float32)
    coefficients = random.random((2 * VARIABLES + 1, COMPONENTS), np.float32)
    products = np.empty((FRAMES, COMPONENTS), np.float32)

    shuffled = nanoseconds(lambda: mixtures.costs(x, states))
    plain = nanoseconds(lambda: btbn_kernels.score_plain(mixtures.quantiser(x), 4, *arrays, states), 3)
    gaussians = nanoseconds(lambda: np.matmul(moments, coefficients, out=products))
    print(f"ns a component and frame: {COMPONENTS:,} components of {VARIABLES} variables, {FRAMES} frames")
    print(f"{shuffled:6.2f}  BTBN(2) by {lanes.SHUFFLE} shuffles, with the sums over mixtures")
    print(f"{plain:6.2f}  BTBN(2) by a plain loop, {plain / shuffled:.0f} times as long")
    print(
        f"{gaussians:6.2f}  diagonal Gaussians by sgemm, no sums; BTBN takes {shuffled / gaussians:.1f} times it"
    )


if __name__ == "__main__":
    main()
