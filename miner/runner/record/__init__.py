"""`--record`: adds to a scenario the look-ups that its recordings lacked."""
