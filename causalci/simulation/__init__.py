"""Seeded problems with known answers."""
