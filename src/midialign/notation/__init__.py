"""MusicXML, MEI and Humdrum kern, read by Verovio into the same Score as a MIDI file."""
