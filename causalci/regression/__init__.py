"""The adaptive regression, and the prewhitening that tests build on it."""
