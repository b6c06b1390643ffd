"""Sound: decoding, writing and synthesis."""
