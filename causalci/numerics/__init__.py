"""Numerical building blocks that the tests and searches share."""
