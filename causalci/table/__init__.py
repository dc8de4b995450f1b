"""Column types, missing values and validation."""
