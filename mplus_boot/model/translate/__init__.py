"""From an input's statements to its parameter table, with Mplus's defaults."""
