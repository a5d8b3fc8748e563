"""Tests of lakeweir against other engines and real servers."""
