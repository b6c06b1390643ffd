"""A result for people and other programs: words, sound, a page, plots and exports."""
