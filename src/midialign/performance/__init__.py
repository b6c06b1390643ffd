"""Each note as it was played, from a time map and the recording."""
