"""Bags, video and progress, for the command line. No node loads this."""
