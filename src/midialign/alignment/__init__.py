"""The aligners, the table of them, and the constraints that users give."""
