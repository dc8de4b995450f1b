"""Causal orders from regression residuals, and the parents of each variable in an order."""
