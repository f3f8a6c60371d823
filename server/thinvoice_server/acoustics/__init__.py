"""From decoded features to the cost of each HMM state in each frame."""
