"""Timing the detectors and their yardstick."""
