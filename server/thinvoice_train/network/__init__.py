"""Training the time-delay network. Of all training, only `time_delay` and `descent` need PyTorch."""
