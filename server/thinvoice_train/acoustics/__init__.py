"""Estimating acoustic models. All of it is accumulate, sum, update."""
