"""Finding the MIDI file for a recording. An index proposes, a screen ranks, and the aligner verifies."""
