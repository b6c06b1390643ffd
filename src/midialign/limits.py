"""The largest inputs that are accepted. Each is well above what real music needs."""

MAX_SECONDS = 4 * 3600  # of a recording, and of the music in a MIDI file
MAX_MIDI_EVENTS = 2_000_000
MAX_MIDI_BYTES = 64 << 20
MAX_MIDI_TRACKS = 4096
MAX_NOTATION_BYTES = 64 << 20  # unpacked; a symphony has about 25 MB
MAX_NOTATION_DEPTH = 60  # of XML elements
MAX_BEATS = 200_000
MAX_SOUNDFONT_REGIONS = 500_000
MAX_PAPER_SECONDS = 20 * 60  # of each side, for the paper's method, whose matrices then take 3.3 GB
MAX_TABLE_BYTES = 512 << 20  # over a million pairs with long paths
MAX_DOCUMENT_BYTES = 256 << 20  # of a JSON file
