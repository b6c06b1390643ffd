"""One recording against another. Each is transcribed, and the default aligner lays it on the other."""
