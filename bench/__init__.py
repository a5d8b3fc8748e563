"""Benchmarks of lakeweir against other engines."""
