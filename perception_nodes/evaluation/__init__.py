"""Bags, scoring and the report."""
