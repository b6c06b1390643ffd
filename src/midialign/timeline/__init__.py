"""The time map, and the notes, beats and bars that it places."""
