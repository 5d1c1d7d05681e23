"""Network files: choosing a format, reading, and writing with nothing lost unreported."""
