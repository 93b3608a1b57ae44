"""The torch parts that the three networks share."""
