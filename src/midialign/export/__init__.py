"""An alignment as files for other programs."""
