"""The graph type, with its formats and drawings beside it."""
