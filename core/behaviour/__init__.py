"""Hidden Markov models of behaviour."""
