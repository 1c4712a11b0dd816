"""Learning from a person after any method has decided: what to ask, and what follows."""
