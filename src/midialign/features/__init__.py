"""What the aligners compare: features of a recording, and the same features of a score."""
