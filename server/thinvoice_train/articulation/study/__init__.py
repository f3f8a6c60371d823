"""The paper's comparisons, and those that its last section asks for. Nothing here is served."""
