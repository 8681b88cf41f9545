"""Elements of a report as terminal text, HTML, Word and CSV."""
