"""The aligners, and the result that they share."""
