"""Reading which way a facing switch is set."""
