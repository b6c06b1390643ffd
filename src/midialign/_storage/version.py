"""The version of midialign, which stamps what it stores."""

VERSION = "0.2.0"
