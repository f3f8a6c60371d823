"""The recogniser as a gRPC service.

supervisor   loads the models, then forks the workers and replaces those that die
worker       one process: a gRPC server and a scheduler on one event loop
recognizer   the three calls
scheduler    decodes the streams of a worker in batches, live ones first; `admission` refuses the excess
languages    compiled grammars, cached by hash; `compilers` makes them in other processes
"""
