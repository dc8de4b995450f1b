"""How far to believe a graph or a test."""
