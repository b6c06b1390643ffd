"""MIDI files: bytes to events and back, notes and bars, and retiming."""
