"""From the best maximum to a solution: refined, its classes aligned, with its information."""
