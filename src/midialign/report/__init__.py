"""An alignment for people: words, plots and the page."""
