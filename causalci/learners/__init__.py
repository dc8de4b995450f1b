"""Learners, metrics and features for the tests that ask whether x helps to predict y."""
