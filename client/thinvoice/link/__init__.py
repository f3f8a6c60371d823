"""Getting packets to a server and results back, over a link that breaks."""
