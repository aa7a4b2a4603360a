"""Training trees for the game."""
