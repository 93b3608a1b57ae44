"""Railway track, with mask classification."""
