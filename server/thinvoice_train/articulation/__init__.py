"""Training the articulatory network of Frankel, Wester and King."""

from thinvoice_train.articulation.training import train_articulation

__all__ = ["train_articulation"]
